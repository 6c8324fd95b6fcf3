"""The negative log-likelihood of logistic regression."""

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.models.families.base import Family
from gwsel.models.tails.coin_flips import CoinFlips


class Binomial(Family, name="binomial"):
    kind = "binary"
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

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> CoinFlips:
        return CoinFlips(self.y, self.weights, eta)
