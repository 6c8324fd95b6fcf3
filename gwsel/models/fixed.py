"""The unpenalised part of a model: intercept and covariates, kept at their optimum while the variants move."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gwsel import kernels
from gwsel.caching import cached_property
from gwsel.errors import ConvergenceError
from gwsel.models.families import Family

_MAX_NEWTON_STEPS = 200
_RANK_TOLERANCE = 1e-14
_ORTHONORMAL, ROUNDING = 1e-9, 1e-13
# A fit that has less than this share of the variance along some direction would lose digits on a shared basis.
_LEAST_SHARE = 1e-2
# From this rank on, reading and copying a basis is a large part of a fit's time.
_WORTH_SHARING = 48
# From this many vectors on, BLAS gives their Hessian about as fast as the kernel does, or faster.
_WORTH_BLAS = 48


def positive_part(
    gram: np.ndarray, tolerance: float = _RANK_TOLERANCE, unit: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues above that share of the largest or of `unit`, and their vectors as columns."""
    values, vectors = np.linalg.eigh(gram)
    first = np.searchsorted(values, tolerance * values.max(initial=unit), side="right")
    return values[first:], vectors[:, first:]


def inverse_root(gram: np.ndarray, tolerance: float = _RANK_TOLERANCE, unit: float = 0.0) -> np.ndarray:
    """R with Rᵀ·gram·R = I, over its `positive_part`."""
    values, vectors = positive_part(gram, tolerance, unit)
    return vectors / np.sqrt(values)


def hessian_of(family: Family, eta: np.ndarray, curvature: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(k, k): of the effects of `vectors` (k, n).

    The kernel knows only a diagonal `bend`. A quadratic loss is measured once, which would not repay its compiling.
    """
    if family.is_quadratic or type(family).bend is not Family.bend or len(vectors) >= _WORTH_BLAS:
        return np.dot(family.bend(eta, curvature, vectors), vectors.T)
    return kernels.hessian.weighted_gram(np.ascontiguousarray(vectors), np.ascontiguousarray(curvature))


@dataclass(frozen=True)
class Predictor:
    """The linear predictor `eta` (n,) of all samples, with `gamma` on the basis, and the family's values there."""

    eta: np.ndarray
    gamma: np.ndarray
    loss: float
    residual: np.ndarray

    @property
    def rounding(self) -> float:
        """A rise of the loss by this much may be rounding: of its sum, or of a large intercept."""
        size = abs(self.loss)
        return ROUNDING * (size + 0.01 * size**0.5 * (abs(self.gamma[0]) if len(self.gamma) else 0))


@dataclass(frozen=True)
class Curvature:
    """At `eta`: the family's curvature `weights` (n,), and the Hessian of `gamma` with its inverse."""

    eta: np.ndarray
    weights: np.ndarray
    hessian: np.ndarray
    inverse: np.ndarray
    is_identity: bool = False


def _inverted(eta: np.ndarray, weights: np.ndarray, hessian: np.ndarray) -> Curvature:
    if np.abs(error := hessian - np.eye(len(hessian))).max(initial=0) < _ORTHONORMAL:
        return Curvature(eta, weights, hessian, hessian - 2 * error, True)
    root = inverse_root(hessian, 1e-15)
    return Curvature(eta, weights, hessian, root @ root.T)


@dataclass(frozen=True, eq=False)
class _Rows:
    """Vectors (k, n) that many fits may share."""

    values: np.ndarray

    @cached_property
    def _short(self) -> np.ndarray:
        return self.values.astype(np.float32)

    def held_in(self, dtype: type) -> np.ndarray:
        return self._short if dtype is np.float32 else self.values


@dataclass(frozen=True, eq=False)
class Span:
    """A basis (rank, n) in factors: `mixing` (k, k) times the `rows` (k, n) of another fit, and then `further` ones.

    Its products read the shared rows. In float32 they read half as much, and are right to about seven digits.
    """

    rows: _Rows
    mixing: np.ndarray | None = None
    further: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows.values) + (0 if self.further is None else len(self.further))

    @cached_property
    def dense(self) -> np.ndarray:
        first = self.rows.values if self.mixing is None else self.mixing @ self.rows.values
        return first if self.further is None else np.vstack([first, self.further])

    def products(self, vectors: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(..., n) → (..., rank)."""
        # Unlike `@`, `dot` leaves the GIL even if its result is small.
        first = np.dot(vectors.astype(dtype, copy=False), self.rows.held_in(dtype).T)
        first = first if self.mixing is None else first @ self.mixing.T
        return first if self.further is None else np.concatenate([first, vectors @ self.further.T], axis=-1)

    def combine(self, coefficients: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(..., rank) → (..., n)."""
        count = len(self.rows.values)
        first = coefficients[..., :count] if self.mixing is None else coefficients[..., :count] @ self.mixing
        total = first.astype(dtype, copy=False) @ self.rows.held_in(dtype)
        return total if self.further is None else total + coefficients[..., count:] @ self.further


class FixedEffects:
    """`basis` (rank, n) spans the intercept and covariates and is orthonormal over the fit's samples.

    A covariate that is constant or redundant among those samples drops out of it. `span` is the same in less memory.
    """

    def __init__(self, covariates: np.ndarray, family: Family) -> None:
        self._centres, self._to_covariates = np.zeros(0), np.zeros((0, 0))
        self._adopt(np.ones((int(family.has_intercept), len(family.weights))), family)
        self._extend(covariates)

    @property
    def basis(self) -> np.ndarray:
        return self.span.dense

    @classmethod
    def for_folds(cls, covariates: np.ndarray, everyone: Family) -> Callable[[Family], "FixedEffects"]:
        """What makes those of each family that leaves out or repeats some of the samples of `everyone`.

        With many covariates, the fits of least squares share one basis.
        """
        may_share = everyone.is_quadratic and everyone.has_intercept and covariates.shape[1] >= _WORTH_SHARING
        if may_share and (whole := cls(covariates, everyone)).is_orthonormal:
            return partial(whole._reweighted, covariates)
        return partial(cls, covariates)

    def _reweighted(self, covariates: np.ndarray, family: Family) -> "FixedEffects":
        """The Hessian is that of all samples, less the part of those whose weights fall short."""
        weights = self.family.weights
        known = self.curvature(np.zeros(len(weights)))
        level = (family.weights[weights > 0] / weights[weights > 0]).max()
        short = np.flatnonzero(family.weights < (1 - 1e-14) * level * weights)
        rooted = self.basis[:, short] * np.sqrt((level * weights - family.weights)[short])
        hessian = level * known.hessian - rooted @ rooted.T
        if np.linalg.eigvalsh(hessian)[0] < _LEAST_SHARE * level:
            return FixedEffects(covariates, family)
        # It is triangular, so the intercept stays first.
        mixing, other = np.tril(np.linalg.inv(np.linalg.cholesky(hessian))), copy(self)
        other.span, other.family = Span(self.span.rows, mixing), family
        other._centres = family.weights @ covariates
        other._to_covariates = self._to_covariates @ mixing[1:, 1:].T
        other._constant = _inverted(known.eta, family.curvature(known.eta), mixing @ hessian @ mixing.T)
        return other

    def beside(self, covariates: np.ndarray) -> "FixedEffects":
        """With further covariates (n, c). For a few beside many, that takes far less than to start again."""
        other = copy(self)
        other._extend(covariates)
        return other

    def over(self, basis: np.ndarray, family: Family) -> "FixedEffects":
        """The same effects for other samples, in which the basis has these values."""
        other = copy(self)
        other._adopt(basis, family)
        return other

    def for_trait(self, family: Family) -> "FixedEffects":
        """For the least squares of another trait with the same weights, which has the same curvature."""
        other = copy(self)
        other.family = family
        return other

    def _adopt(self, basis: np.ndarray, family: Family) -> None:
        self.span, self.family = Span(_Rows(basis)), family
        self._constant = self._measure(np.broadcast_to(0.0, basis.shape[1])) if family.is_quadratic else None

    def _extend(self, covariates: np.ndarray) -> None:
        weights, earlier, first = self.family.weights, self.span, int(self.family.has_intercept)
        centres = weights @ covariates
        centred = np.subtract(covariates, centres, order="F")
        loadings = np.zeros((0, len(centres)))
        if len(earlier) > first:
            along = earlier.products(centred.T * weights)
            centred -= earlier.combine(along).T
            loadings = along.T[first:]
        rooted = centred * np.sqrt(weights)[:, None]
        gram = rooted.T @ rooted
        del rooted
        spread = np.sqrt(gram.diagonal() + np.vecdot(loadings.T, loadings.T))
        spread[spread <= 1e-12 * np.abs(centres)] = np.inf
        tolerance = _RANK_TOLERANCE * (len(loadings) + len(spread))
        rotation = inverse_root(gram / spread / spread[:, None], tolerance, unit=1.0) / spread[:, None]
        old, self._centres = self._to_covariates, np.append(self._centres, centres)
        below = np.zeros((len(spread), old.shape[1]))
        self._to_covariates = np.block([[old, -old @ loadings @ rotation], [below, rotation]])
        # Each vector must lie together in memory: BLAS is several times slower on a few interleaved ones.
        if self.is_orthonormal and len(earlier) >= _WORTH_SHARING and earlier.further is None:
            self.span = replace(earlier, further=(added := rotation.T @ centred.T))
        else:
            basis = np.empty((len(earlier) + rotation.shape[1], len(weights)))
            basis[: len(earlier)] = earlier.dense
            added = np.matmul(rotation.T, centred.T, out=basis[len(earlier) :])
            self.span = Span(_Rows(basis))
        if known := self._constant:
            border = self.span.products(self.family.bend(known.eta, known.weights, added))
            hessian = np.block([[known.hessian, border[:, : len(earlier)].T], [border]])
            self._constant = _inverted(known.eta, known.weights, hessian)

    @property
    def is_orthonormal(self) -> bool:
        """Whether the loss is quadratic, and rounding has not spoilt the basis."""
        return self._constant is not None and self._constant.is_identity

    def axes(self) -> np.ndarray:
        """(n, c): the covariates, uncorrelated and standardised over all samples alike."""
        own, weights = self.basis[int(self.family.has_intercept) :].T, self.family.weights
        if not np.ptp(weights):
            return own
        own = own - own.mean(axis=0)
        return own @ inverse_root(own.T @ own / len(own))

    def coefficients(self, gamma: np.ndarray) -> tuple[float, np.ndarray]:
        """The intercept, and the covariates' effects in their own units."""
        effects = self._to_covariates @ gamma[int(self.family.has_intercept) :]
        return (gamma[0] - self._centres @ effects if self.family.has_intercept else 0.0), effects

    def gamma_of(self, eta: np.ndarray) -> np.ndarray:
        """The `gamma` that comes closest to `eta` (..., n) over the fit's samples."""
        return self.span.products(self.family.weights * eta)

    def _measure(self, eta: np.ndarray) -> Curvature:
        weights = self.family.curvature(eta)
        return _inverted(eta, weights, hessian_of(self.family, eta, weights, self.basis))

    def curvature(self, eta: np.ndarray) -> Curvature:
        return self._constant or self._measure(eta)

    def at(self, eta: np.ndarray, gamma: np.ndarray) -> Predictor:
        return Predictor(eta, gamma, *self.family.evaluate(eta))

    def compensate(
        self, change: np.ndarray, curvature: Curvature, dtype: type = np.float64
    ) -> tuple[np.ndarray, np.ndarray]:
        """The changes of `eta` and `gamma` when the variants add `change` (n,) and `gamma` gives way.

        A `change` that is right to `dtype` needs no more, unless an inverse would magnify the rounding.
        """
        dtype = dtype if self.is_orthonormal and len(self.span) >= _WORTH_SHARING else np.float64
        (bent,) = self.family.bend(curvature.eta, curvature.weights, change[None])
        shift = -(curvature.inverse @ self.span.products(bent, dtype))
        return change + self.span.combine(shift, dtype), shift

    def settle(self, predictor: Predictor, tolerance: float, curvature: Curvature | None = None) -> Predictor:
        """Newton steps on `gamma` until the norm of its gradient is within `tolerance`."""
        previous = np.inf
        for _ in range(_MAX_NEWTON_STEPS):
            gradient = self.span.products(predictor.residual)
            size = np.sqrt(gradient @ gradient)
            # Below this, the gradient is the rounding of `eta`.
            if size <= tolerance or size <= ROUNDING * np.abs(predictor.gamma).max():
                return predictor
            # A long step on an earlier curvature can land where the loss is flat, and never come back.
            if curvature is None or size > previous / 10 or np.abs(curvature.inverse @ gradient).max() > 1:
                curvature = self.curvature(predictor.eta)
            previous, step = size, curvature.inverse @ gradient
            while True:
                trial = self.at(predictor.eta + self.span.combine(step), predictor.gamma + step)
                if not trial.loss > predictor.loss + predictor.rounding or self.family.is_quadratic:
                    break
                step = step / 2
            if self.is_orthonormal and _ORTHONORMAL * size <= tolerance:
                return trial
            predictor = trial
        raise ConvergenceError("the covariates' effects did not converge")
