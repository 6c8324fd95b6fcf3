"""What the solvers ask of a loss."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.models.tails import Outcomes, Residuals
from gwsel.runtime.options.registry import FAMILIES


class Family(ABC):
    """The loss of one fit, which is never negative, as a function of the linear predictor `eta` (n,).

    The sample `weights` sum to 1, and are 0 where a sample is held out.
    """

    name: ClassVar[str]
    # What the trait holds: "quantitative" values, two "binary" classes, or "survival" times.
    kind: ClassVar[str] = "quantitative"
    has_intercept: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = False
    # For a plan: about how many times as long as least squares its fits take.
    slowness: ClassVar[float] = 1.2

    def __init_subclass__(cls, name: str | None = None) -> None:
        FAMILIES.add(name, cls)

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        self.trait, self.y, self.weights = trait, trait.values, weights

    @property
    def scale(self) -> float:
        """s_y of the objective: the unit of `eta`."""
        return 1.0

    @abstractmethod
    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and the residual: minus its derivative by `eta`, weights included."""

    @abstractmethod
    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """The loss's second derivative by each entry of `eta`, or a positive stand-in for it."""

    def bend(self, eta: np.ndarray, curvature: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """`vectors` (k, n) times the Hessian at `eta`, where the family has this `curvature`."""
        return vectors * curvature

    @abstractmethod
    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        """The CV loss on the held-out `samples`; `weights` (n,) are the whole cohort's."""

    def likelihood(self) -> "Family":
        """The family by which effects are tested."""
        return self

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> Outcomes:
        """How the residuals vary if `eta` is right. Unless a family knows more, they tell themselves.

        Their spread may depend on the `covariates` (n, c).
        """
        return Residuals(self.evaluate(eta)[1], self.weights, covariates)


def family_of(trait: Trait, weights: np.ndarray) -> Family:
    """`weights` (n,) may have any sum."""
    return FAMILIES[trait.family](trait, weights / weights.sum())
