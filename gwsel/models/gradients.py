"""Bounds on the gradients of all variants, from the few residuals that a pass has multiplied."""

from dataclasses import dataclass

import numpy as np

from gwsel.kernels import screening
from gwsel.models.problem import Problem, Training

_ALONE = np.zeros(0, np.int32)
# A variant that has nothing to do with a vector seldom has a correlation of this many standard errors with it.
_BY_CHANCE = 3.0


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

    def advanced(self, shares: np.ndarray, rounded: np.ndarray, products: np.ndarray, moved: bool) -> "Known":
        """The new residual is `shares` of the vectors plus `rounded`. `moved` says that it is of another λ."""
        vectors = screening.advance_pair(self.vectors, shares, rounded, moved)
        return Known(vectors, screening.advance_pair(self.products, shares, products, moved))


class Gradients:
    """Xᵀ(residual), as far as it is known: the residual is `shares` of the known vectors plus a `remainder`.

    By Cauchy–Schwarz, that moves no variant's gradient by more than its norm times the remainder's, the `distance`.
    """

    def __init__(self, problem: Problem, known: Known, residual: np.ndarray) -> None:
        self.problem, self.known, self.residual = problem, known, residual
        metric = problem.training.inverse_weights
        self.shares, self.remainder, self.distance, self._peak = screening.project(
            known.vectors, residual, metric
        )

    def refined(self, rounded: np.ndarray, products: np.ndarray, moved: bool) -> "Gradients":
        """After a sketch of the remainder."""
        return Gradients(
            self.problem, self.known.advanced(self.shares, rounded, products, moved), self.residual
        )

    def estimates(self, variants: np.ndarray) -> np.ndarray:
        return self.shares @ self.known.products.take(variants, axis=1)

    def corrections(self, variants: np.ndarray) -> np.ndarray:
        """What the remainder, rounded if that is faster, adds to the `estimates` of some variants."""
        matrix = self.problem.training.matrix
        if rough := matrix.rough(variants):
            return rough.tdot(self.remainder)[1]
        return matrix.gather(variants).tdot(self.remainder)

    def suspects(self, lam: float, skipped: np.ndarray) -> np.ndarray:
        """The variants, other than `skipped`, that cannot be proved to stay out at `lam`."""
        return self._screen(self.distance, self._peak, lam, skipped)

    def narrowed(self, suspects: np.ndarray, lam: float) -> np.ndarray:
        """Those of the `suspects` that are left after a rough product with the remainder."""
        problem, training = self.problem, self.problem.training
        if not (rough := training.matrix.rough(suspects)):
            return suspects
        rounded, corrections = rough.tdot(self.remainder)
        left = self.remainder - rounded
        errors = training.norms[suspects] * np.sqrt(left**2 @ training.inverse_weights)
        errors += training.matrix.sketch_error[suspects] * np.abs(self.residual - left).max()
        return suspects[
            problem.entry_levels(suspects, np.abs(self.estimates(suspects) + corrections) + errors) > lam
        ]

    def likely(self, lam: float, skipped: np.ndarray, leeway: float = 0.0) -> np.ndarray:
        """The variants, other than `skipped`, whose estimate passes the threshold at `lam`, given `leeway` norms."""
        return self._screen(leeway, 0.0, lam, skipped)

    def possible(self, lam: float, skipped: np.ndarray) -> np.ndarray:
        """Those, and the ones that the remainder may take past it by chance."""
        return self.likely(lam, skipped, _BY_CHANCE * self.distance / np.sqrt(len(self.residual)))

    def _screen(self, distance: float, peak: float, lam: float, skipped: np.ndarray) -> np.ndarray:
        training, labels = self.problem.training, self.problem.labels
        errors = (training.norms, float(distance), training.matrix.sketch_error, float(peak))
        limits = (self.problem.thresholds, float(lam), _ALONE if labels is None else labels)
        return screening.screen(self.known.products, self.shares, errors, *limits, skipped)
