"""The loss of the support vector machine, with its corner rounded."""

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.models.families.base import Family
from gwsel.models.families.binomial import Binomial

# The loss lies at most half of this above the hinge.
WIDTH = 0.05


class Hinge(Family, name="hinge"):
    """(t + √(t² + WIDTH²)) / 2 for max(0, t), where t is 1 − `eta` for a case and 1 + `eta` for a control.

    Unlike Huber's rounding, this has curvature everywhere, which Newton's steps on the covariates need.
    """

    kind = "binary"
    slowness = 1.8

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        self._signs = 2 * self.y - 1
        self._signed_weights = self._signs * weights

    def _losses(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's loss, and the root in it."""
        shortfall = 1 - self._signs * eta
        root = np.sqrt(shortfall**2 + WIDTH**2)
        return (shortfall + root) / 2, root

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        losses, root = self._losses(eta)
        return self.weights @ losses, self._signed_weights * losses / root

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        _, root = self._losses(eta)
        return WIDTH**2 / 2 * self.weights / (root * root * root)

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(self._losses(eta)[0][samples], weights=weights[samples]))

    def likelihood(self) -> Family:
        """The hinge loss is no likelihood, so its two classes get the logistic one."""
        return Binomial(self.trait, self.weights)
