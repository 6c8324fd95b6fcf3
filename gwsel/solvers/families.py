"""Loss functions. A family holds one fit's trait and sample weights, which sum to 1 and are 0 where held out."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from gwsel.cohort.model import Trait


class Family(ABC):
    """The loss as a function of the linear predictor `eta` (n,)."""

    has_intercept: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = False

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
        """The loss's second derivative by each entry of `eta`."""

    @abstractmethod
    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        """The CV loss on the held-out `samples`; `weights` (n,) are the whole cohort's."""


class Gaussian(Family):
    is_quadratic = True

    @property
    def scale(self) -> float:
        return float(np.sqrt(self.weights @ (self.y - self.weights @ self.y) ** 2)) or 1.0

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        error = self.y - eta
        residual = self.weights * error
        return residual @ error / 2, residual

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self.weights

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average((self.y[samples] - eta[samples]) ** 2, weights=weights[samples]))


class Binomial(Family):
    # Held-out probabilities are kept this far from 0 and 1, as in glmnet: no single sample decides the CV loss.
    _LEAST_PROBABILITY = 1e-5

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        self._wrong_way = 1 - 2 * self.y
        self._signed_weights = -self._wrong_way * weights

    def _odds_against(self, eta: np.ndarray) -> np.ndarray:
        """Each sample's odds of the class that it is not in."""
        return np.exp(np.minimum(self._wrong_way * eta, 300))

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        odds = self._odds_against(eta)
        total = 1 + odds
        return self.weights @ np.log(total), self._signed_weights * odds / total

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        odds = self._odds_against(eta)
        return self.weights * odds / (1 + odds) ** 2

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        right = 1 / (1 + self._odds_against(eta)[samples])
        right = np.clip(right, self._LEAST_PROBABILITY, 1 - self._LEAST_PROBABILITY)
        return float(np.average(-2 * np.log(right), weights=weights[samples]))


FAMILIES: dict[str, type[Family]] = {"gaussian": Gaussian, "binomial": Binomial}
