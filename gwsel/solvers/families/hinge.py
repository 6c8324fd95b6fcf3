"""The loss of the support vector machine, with its corner rounded."""

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.solvers.families.base import Family

# A parabola replaces the hinge this far on either side of the corner, and lies at most a quarter of this above it.
HALF_WIDTH = 0.05
# The share of the parabola's curvature that the straight parts are given, to keep Newton's steps finite.
_LEAST_CURVATURE = 1e-3


class Hinge(Family):
    """max(0, 1 − margin), where the margin is `eta` for a case and −`eta` for a control."""

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        self._signs = 2 * self.y - 1
        self._signed_weights = self._signs * weights

    def _losses(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's loss, and its slope from 0 to 1."""
        shortfall = 1 + HALF_WIDTH - self._signs * eta
        slopes = (shortfall / (2 * HALF_WIDTH)).clip(0, 1)
        return slopes * (shortfall - HALF_WIDTH * slopes), slopes

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes = self._losses(eta)
        return self.weights @ losses, self._signed_weights * slopes

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        is_curved = np.abs(1 - self._signs * eta) < HALF_WIDTH
        return self.weights * np.maximum(is_curved, _LEAST_CURVATURE) / (2 * HALF_WIDTH)

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(self._losses(eta)[0][samples], weights=weights[samples]))
