"""Bounds on the gradients of all variants, from the few residuals that a pass has multiplied."""

from dataclasses import dataclass

import numpy as np

from gwsel.kernels import screening
from gwsel.solvers.problem import Problem, Training

_ALONE = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Known:
    """Two `vectors` (2, n) whose `products` (2, p) with all variants are sketched: the last residual that
    was multiplied, and its change since the one before. Residuals along a path lie close to their plane.
    """

    vectors: np.ndarray
    products: np.ndarray
    is_nothing: bool = False

    @classmethod
    def nothing(cls, training: Training) -> "Known":
        return cls(
            np.zeros((2, training.matrix.n_samples)),
            np.zeros((2, training.matrix.n_variants), np.float32),
            True,
        )


class Gradients:
    """Xᵀ(residual), as far as it is known: the residual is `shares` of the known vectors plus a `remainder`.

    By Cauchy–Schwarz, the remainder moves no variant's gradient by more than the product of their norms.
    """

    def __init__(self, problem: Problem, known: Known, residual: np.ndarray) -> None:
        self.problem, self.known, self.residual = problem, known, residual
        metric = problem.training.inverse_weights
        self.shares, self.remainder, self._distance, self._peak = screening.project(
            known.vectors, residual, metric
        )

    def refined(self, rounded: np.ndarray, products: np.ndarray, moved: bool) -> "Gradients":
        """After a sketch of the remainder. `moved` says that the residual is of another λ than the known one."""
        vectors = screening.advance_pair(self.known.vectors, self.shares, rounded, moved)
        combined = screening.advance_pair(self.known.products, self.shares, products, moved)
        return Gradients(self.problem, Known(vectors, combined), self.residual)

    def estimates(self, variants: np.ndarray) -> np.ndarray:
        return self.shares @ self.known.products.take(variants, axis=1)

    def suspects(self, lam: float, skipped: np.ndarray) -> np.ndarray:
        """The variants, other than `skipped`, that cannot be proved to stay out at `lam`."""
        return self._screen(self._distance, self._peak, lam, skipped)

    def likely(self, lam: float, skipped: np.ndarray) -> np.ndarray:
        """The variants, other than `skipped`, whose estimate passes the threshold at `lam`."""
        return self._screen(0.0, 0.0, lam, skipped)

    def _screen(self, distance: float, peak: float, lam: float, skipped: np.ndarray) -> np.ndarray:
        training, labels = self.problem.training, self.problem.labels
        errors = (training.norms, float(distance), training.matrix.sketch_error, float(peak))
        limits = (self.problem.thresholds, float(lam), _ALONE if labels is None else labels)
        return screening.screen(self.known.products, self.shares, errors, *limits, skipped)
