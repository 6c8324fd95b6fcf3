"""The unpenalised part of a model: intercept and covariates, kept at their optimum while the variants move."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.models.families import Family

_MAX_NEWTON_STEPS = 200
_RANK_TOLERANCE = 1e-14
_ORTHONORMAL, ROUNDING = 1e-9, 1e-13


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


class FixedEffects:
    """`basis` (rank, n) spans the intercept and covariates and is orthonormal over the fit's samples.

    A covariate that is constant or redundant among those samples drops out of it.
    """

    def __init__(self, covariates: np.ndarray, family: Family) -> None:
        self._centres, self._to_covariates = np.zeros(0), np.zeros((0, 0))
        self._adopt(np.ones((int(family.has_intercept), len(family.weights))), family)
        self._extend(covariates)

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
        self.basis, self.family = basis, family
        self._constant = self._measure(np.broadcast_to(0.0, basis.shape[1])) if family.is_quadratic else None

    def _extend(self, covariates: np.ndarray) -> None:
        weights, earlier = self.family.weights, self.basis[int(self.family.has_intercept) :]
        centres = weights @ covariates
        centred = np.subtract(covariates, centres, order="F")
        loadings = earlier @ (centred * weights[:, None]) if len(earlier) else np.zeros((0, len(centres)))
        if len(earlier):
            centred -= earlier.T @ loadings
        rooted = centred * np.sqrt(weights)[:, None]
        gram = rooted.T @ rooted
        del rooted
        spread = np.sqrt(gram.diagonal() + np.vecdot(loadings.T, loadings.T))
        spread[spread <= 1e-12 * np.abs(centres)] = np.inf
        tolerance = _RANK_TOLERANCE * (len(earlier) + len(spread))
        rotation = inverse_root(gram / spread / spread[:, None], tolerance, unit=1.0) / spread[:, None]
        old, self._centres = self._to_covariates, np.append(self._centres, centres)
        below = np.zeros((len(spread), old.shape[1]))
        self._to_covariates = np.block([[old, -old @ loadings @ rotation], [below, rotation]])
        # Each vector must lie together in memory: BLAS is several times slower on a few interleaved ones.
        basis = np.empty((len(self.basis) + rotation.shape[1], len(weights)))
        basis[: len(self.basis)] = self.basis
        np.matmul(rotation.T, centred.T, out=basis[len(self.basis) :])
        known, self.basis = self._constant, basis
        self._constant = known and self._measure(np.broadcast_to(0.0, len(weights)), known)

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
        """The `gamma` that comes closest to `eta` (n,) over the fit's samples."""
        return self.basis @ (self.family.weights * eta)

    def _measure(self, eta: np.ndarray, known: Curvature | None = None) -> Curvature:
        """The first vectors of the basis may have a `known` curvature there."""
        weights, hessian = self.family.curvature(eta), np.zeros((len(self.basis),) * 2)
        first = 0 if known is None else len(known.hessian)
        hessian[:first, :first] = 0 if known is None else known.hessian
        hessian[first:] = self.family.bend(eta, weights, self.basis[first:]) @ self.basis.T
        hessian[:first, first:] = hessian[first:, :first].T
        if np.abs(error := hessian - np.eye(len(hessian))).max(initial=0) < _ORTHONORMAL:
            return Curvature(eta, weights, hessian, hessian - 2 * error, True)
        root = inverse_root(hessian, 1e-15)
        return Curvature(eta, weights, hessian, root @ root.T)

    def curvature(self, eta: np.ndarray) -> Curvature:
        return self._constant or self._measure(eta)

    def at(self, eta: np.ndarray, gamma: np.ndarray) -> Predictor:
        return Predictor(eta, gamma, *self.family.evaluate(eta))

    def compensate(self, change: np.ndarray, curvature: Curvature) -> tuple[np.ndarray, np.ndarray]:
        """The changes of `eta` and `gamma` when the variants add `change` (n,) and `gamma` gives way."""
        (bent,) = self.family.bend(curvature.eta, curvature.weights, change[None])
        shift = -(curvature.inverse @ np.dot(self.basis, bent))
        return change + shift @ self.basis, shift

    def settle(self, predictor: Predictor, tolerance: float, curvature: Curvature | None = None) -> Predictor:
        """Newton steps on `gamma` until the norm of its gradient is within `tolerance`."""
        previous = np.inf
        for _ in range(_MAX_NEWTON_STEPS):
            # Unlike `@`, `dot` leaves the GIL even if its result is small.
            gradient = np.dot(self.basis, predictor.residual)
            size = np.sqrt(gradient @ gradient)
            # Below this, the gradient is the rounding of `eta`.
            if size <= tolerance or size <= ROUNDING * np.abs(predictor.gamma).max():
                return predictor
            # A long step on an earlier curvature can land where the loss is flat, and never come back.
            if curvature is None or size > previous / 10 or np.abs(curvature.inverse @ gradient).max() > 1:
                curvature = self.curvature(predictor.eta)
            previous, step = size, curvature.inverse @ gradient
            while True:
                trial = self.at(predictor.eta + step @ self.basis, predictor.gamma + step)
                if not trial.loss > predictor.loss + predictor.rounding or self.family.is_quadratic:
                    break
                step = step / 2
            if self.is_orthonormal and _ORTHONORMAL * size <= tolerance:
                return trial
            predictor = trial
        raise ConvergenceError("the covariates' effects did not converge")
