"""Bounds on the gradients of all variants, from the few residuals that a pass has multiplied."""

from dataclasses import dataclass

import numpy as np

from gwsel.kernels import screening
from gwsel.solvers.problem import Problem, Training


@dataclass(frozen=True)
class Known:
    """Two `vectors` (2, n) whose `products` (2, p) with all variants are sketched: the last residual that
    was multiplied, and its change since the one before. Residuals along a path lie close to their plane.
    """

    vectors: np.ndarray
    products: np.ndarray

    @classmethod
    def nothing(cls, training: Training) -> "Known":
        return cls(
            np.zeros((2, training.matrix.n_samples)), np.zeros((2, training.matrix.n_variants), np.float32)
        )


class Gradients:
    """Xᵀ(residual), as far as it is known: the residual is `shares` of the known vectors plus a `remainder`.

    By Cauchy–Schwarz, the remainder moves no variant's gradient by more than the product of their norms.
    """

    def __init__(self, problem: Problem, known: Known, residual: np.ndarray) -> None:
        self.problem, self.known, self.residual = problem, known, residual
        weighted = known.vectors * problem.training.inverse_weights
        (aa, ab), (_, bb) = weighted @ known.vectors.T
        a, b = weighted @ residual
        determinant = aa * bb - ab * ab
        if determinant > 1e-6 * aa * bb:
            self.shares = np.array([a * bb - b * ab, b * aa - a * ab]) / determinant
        else:
            self.shares = np.array([a / aa if aa else 0.0, 0.0])
        self.explained = self.shares @ known.vectors
        self.remainder = residual - self.explained

    def refined(self, rounded: np.ndarray, products: np.ndarray, moved: bool) -> "Gradients":
        """After a sketch of the remainder. `moved` says that the residual is of another λ than the known one."""
        mix = np.array([self.shares, self.shares - [1, 0] if moved else [0, 1]], np.float32)
        vectors, combined = mix @ self.known.vectors, mix @ self.known.products
        for row in range(2 if moved else 1):
            vectors[row] += rounded
            combined[row] += products
        return Gradients(self.problem, Known(vectors, combined), self.residual)

    def estimates(self, variants: np.ndarray) -> np.ndarray:
        return self.shares @ self.known.products[:, variants]

    def suspects(self, lam: float, skipped: np.ndarray) -> np.ndarray:
        """The variants, other than `skipped`, that cannot be proved to stay out at `lam`."""
        distance = np.sqrt(self.remainder * self.problem.training.inverse_weights @ self.remainder)
        return self._screen(distance, np.abs(self.explained).max(), lam, skipped)

    def likely(self, lam: float, skipped: np.ndarray) -> np.ndarray:
        """The variants, other than `skipped`, whose estimate passes the threshold at `lam`."""
        return self._screen(0.0, 0.0, lam, skipped)

    def _screen(self, distance: float, peak: float, lam: float, skipped: np.ndarray) -> np.ndarray:
        training = self.problem.training
        errors = (training.norms, float(distance), training.matrix.sketch_error, float(peak))
        return screening.screen(
            self.known.products, self.shares, errors, self.problem.thresholds, float(lam), skipped
        )
