"""Least squares and maximum likelihood over terms that come and go."""

from abc import ABC, abstractmethod
from collections import deque
from functools import partial

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.genotypes.matrix import Columns, Matrix
from gwsel.models.adjustment import chunks, whole_gram
from gwsel.models.fixed import ROUNDING, FixedEffects, Predictor
from gwsel.models.problem import Solution, Training

# Those whose loss is a sum over samples and a likelihood.
REFIT_FAMILIES = ("gaussian", "binomial")
LARGEST_REFIT = 5000
# A term that the others explain but for this share of its sum of squares adds nothing.
ALIASED = 1e-9
# How closely the linear predictor is fitted, in units of the trait.
_TOLERANCE = 1e-8
_LAST_DIGIT = 2e-15
_MAX_ITERATIONS = 2000
_MEMORY = 12


class Regression(ABC):
    """The q fixed effects and k terms of one fit, with the penalty `ridge` · |beta|² / 2 on the terms.

    With the Hessian H (q + k, q + k) of all coefficients at `curvature` (n,), H⁻¹ is `root`ᵀ `root`. A term
    comes or goes in O(k²). No array is changed in place, so a shallow copy can try a move.
    """

    # Those of the terms.
    columns: Columns

    def __init__(self, fixed: FixedEffects, null: Predictor) -> None:
        self.fixed, self.family, self.n_fixed = fixed, fixed.family, len(fixed.span)
        self.predictor, self.beta, self.ridge = null, np.zeros(0), 0.0
        self.refresh()

    @abstractmethod
    def _with_terms(self, vectors: np.ndarray) -> np.ndarray:
        """(c, n) → (k, c)."""

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        """(q + k,) → (n,)."""
        gamma, beta = coefficients[: self.n_fixed], coefficients[self.n_fixed :]
        return gamma @ self.fixed.basis + self.columns.dot(beta)

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """(c, n) → (q + k, c): with the fixed effects and the terms."""
        return np.vstack([self.fixed.basis @ vectors.T, self._with_terms(vectors)])

    @abstractmethod
    def gram(self, weights: np.ndarray) -> np.ndarray:
        """(q + k, q + k): the products of the fixed effects and the terms, weighted by `weights` (n,)."""

    def refresh(self) -> None:
        """Measure the Hessian at the present model."""
        self.curvature = self.family.curvature(self.predictor.eta)
        hessian = self.gram(self.curvature)
        hessian[self.n_fixed :, self.n_fixed :] += self.ridge * np.eye(len(self.beta))
        scales = np.maximum(hessian.diagonal(), 1e-100) ** -0.5
        values, vectors = np.linalg.eigh(hessian * scales * scales[:, None])
        self.root = vectors.T * scales / np.sqrt(np.maximum(values, 1e-14))[:, None]

    def _border(self, rows: np.ndarray) -> np.ndarray:
        """Extend `root` by those of `rows` (c, n) that earlier terms do not explain, and say which (c,)."""
        weighted = rows * self.curvature
        own, loadings = weighted @ rows.T, self.root @ self.products(weighted)
        left = own + self.ridge * np.eye(len(rows)) - loadings.T @ loadings
        factor, kept = np.zeros_like(left), np.zeros(len(rows), bool)
        for row in range(len(rows)):
            column = left[row:, row] - factor[row:, :row] @ factor[row, :row]
            if column[0] > (0 if self.ridge else ALIASED * own[row, row]):
                factor[row:, row], kept[row] = column / np.sqrt(column[0]), True
        inverse = np.linalg.inv(factor[np.ix_(kept, kept)])
        below = -inverse @ loadings[:, kept].T @ self.root
        self.root = np.block([[self.root, np.zeros(below.T.shape)], [below, inverse]])
        self.beta = np.append(self.beta, np.zeros(len(inverse)))
        return kept

    def _gradient(self) -> np.ndarray:
        """Downhill, in the coordinates in which the measured Hessian is the identity."""
        gradient = self.products(self.predictor.residual[None])[:, 0]
        gradient[self.n_fixed :] -= self.ridge * self.beta
        return self.root @ gradient

    def solve(self) -> None:
        """L-BFGS from the measured Hessian, which for least squares is one exact step."""
        pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
        # Under a weak penalty the residual is small itself, and must be as much more exact.
        share = np.clip(100 * self.ridge or 1, 1e-6, 1)
        gradient, least = self._gradient(), _TOLERANCE * share * self.family.scale
        for _ in range(_MAX_ITERATIONS):
            if np.linalg.norm(gradient) <= max(least, _LAST_DIGIT * np.linalg.norm(self.predictor.gamma)):
                return
            direction = _quasi_newton(gradient, pairs)
            step = direction * self._move(direction @ self.root, gradient @ direction)
            before, gradient = gradient, self._gradient()
            if step @ (before - gradient) > 0:
                pairs.append((step, before - gradient))
        raise ConvergenceError(f"a fit of {len(self.beta):,} terms did not converge")

    def _move(self, step: np.ndarray, promised: float) -> float:
        """Take as much of `step` (q + k,) as lowers the objective, and say how much."""
        origin, change, length = self.predictor, self.combine(step), 1.0
        shift, step = step[: self.n_fixed], step[self.n_fixed :]
        while True:
            trial = self.fixed.at(origin.eta + length * change, origin.gamma + length * shift)
            rise = trial.loss - origin.loss + self.ridge * length * step @ (self.beta + length * step / 2)
            if self.family.is_quadratic or rise <= ROUNDING * (origin.loss + 1) - 1e-4 * length * promised:
                self.predictor, self.beta = trial, self.beta + length * step
                return length
            length /= 2


def _quasi_newton(gradient: np.ndarray, pairs: deque[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The two-loop recursion over earlier steps and how far the gradient fell along each."""
    direction, shares = gradient, []
    for step, fall in reversed(pairs):
        shares.append(step @ direction / (step @ fall))
        direction = direction - shares[-1] * fall
    if pairs:
        step, fall = pairs[-1]
        direction = direction * (step @ fall / (fall @ fall))
    for (step, fall), share in zip(pairs, reversed(shares), strict=True):
        direction = direction + (share - fall @ direction / (step @ fall)) * step
    return direction


class Refit(Regression):
    """The unpenalised fit of `variants`, which are in the order in which they came, and stay packed."""

    def __init__(self, training: Training, start: Predictor | None = None) -> None:
        self.training = training
        self._hold(np.zeros(0, np.int64))
        super().__init__(training.fixed, start or training.null)

    def _hold(self, variants: np.ndarray) -> None:
        self.variants, self.columns = variants, self.training.matrix.gather(variants, np.float64)

    def _with_terms(self, vectors: np.ndarray) -> np.ndarray:
        if not len(self.variants):
            return np.zeros((0, len(vectors)))
        if len(vectors) == 1:
            return self.columns.tdot(vectors[0])[:, None]
        return self.training.matrix.take(self.variants).tdot(vectors, dtype=np.float64).T

    def gram(self, weights: np.ndarray) -> np.ndarray:
        corner, border = np.split(self.products(self.fixed.basis * weights), [self.n_fixed])
        inner = whole_gram(self.training.matrix, self.variants, partial(np.multiply, weights), np.float64)
        return np.block([[corner, border.T], [border, inner]])

    def add(self, variants: np.ndarray) -> None:
        """Take in, at an effect of 0, each that varies and that the earlier ones do not explain."""
        matrix, variants = self.training.matrix, variants[self.training.deviations[variants] > 0]
        for span in chunks(len(variants), matrix.n_samples):
            kept = self._border(matrix.decode(variants[span]))
            self._hold(np.append(self.variants, variants[span][kept]))

    def drop(self, place: int) -> np.ndarray:
        """Remove `variants[place]`. Returns what it alone added to the model (n,), of length 1."""
        column = self.n_fixed + place
        size = np.linalg.norm(self.root[:, column])
        mirror = self.root[:, column] / size
        unique = self.combine(mirror @ self.root)
        shift = self.beta[place] / size * (mirror @ self.root)
        # The others make up for it, exactly so in least squares.
        eta = self.predictor.eta - self.beta[place] / size * unique
        self.predictor = self.fixed.at(eta, self.predictor.gamma - shift[: self.n_fixed])
        self.beta = np.delete(self.beta - shift[self.n_fixed :], place)
        # A reflection gathers the variant's column of `root` in the last row.
        mirror[-1] += np.copysign(1, mirror[-1])
        reflected = self.root - np.outer(mirror, mirror @ self.root) / abs(mirror[-1])
        self.root = np.delete(reflected[:-1], column, axis=1)
        self._hold(np.delete(self.variants, place))
        if not self.family.is_quadratic and self.predictor.loss > self.training.null.loss:
            self.predictor, self.beta = self.training.null, 0 * self.beta
        return unique

    def restart(self) -> None:
        """Go back to effects of 0, and measure the Hessian there."""
        self.predictor, self.beta = self.training.null, 0 * self.beta
        self.refresh()

    def variances(self) -> np.ndarray:
        """(k,): the variants' part of the diagonal of H⁻¹."""
        return np.einsum("ij,ij->j", self.root, self.root)[self.n_fixed :]

    def solution(self) -> Solution:
        order = np.argsort(self.variants)
        return Solution(np.nan, self.variants[order], self.beta[order], self.predictor, np.nan)


def refit(training: Training, variants: np.ndarray) -> Refit:
    fit = Refit(training)
    fit.add(variants)
    fit.solve()
    return fit


def joint_fit(matrix: Matrix, fixed: FixedEffects, start: Predictor, ridge: float) -> Refit:
    """The fit of all the variants of a `matrix`, which must vary. Their `start` may have an offset."""
    ones = np.ones(matrix.n_variants)
    fit = Refit(Training(matrix, fixed.family, fixed, ones, ones), start)
    fit.ridge = ridge
    fit.add(np.arange(matrix.n_variants))
    fit.solve()
    return fit


def refit_bytes(size: int, n_samples: int) -> int:
    """What work on one `Refit` takes: copies of its Hessian, and of a chunk of its variants."""
    return 48 * size**2 + 32 * n_samples * chunks(max(size, 1), n_samples)[0].stop
