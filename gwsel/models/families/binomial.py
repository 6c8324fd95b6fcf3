"""The negative log-likelihood of logistic regression, and the far tail of its score."""

import numpy as np

from gwsel import kernels
from gwsel.cohort.model import Trait
from gwsel.genotypes.matrix import Matrix
from gwsel.models.families.base import Family
from gwsel.models.tails import Outcomes, for_adjusted_values, saddlepoint_log_p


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

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> Outcomes:
        return CoinFlips(self.y, self.weights, eta)


class CoinFlips(Outcomes):
    """Under the null, sample i's residual is jumpsᵢ · (yᵢ − probabilitiesᵢ), both (n,).

    Rare alleles and few cases make its score far from normal.
    """

    def __init__(self, y: np.ndarray, weights: np.ndarray, eta: np.ndarray) -> None:
        """A weight is its class's mean weight times a rest that is held fixed. The class's part undoes an
        oversampling of cases: it changes with y, and the analysed samples' odds differ from the model's.
        """
        from scipy.special import expit

        is_case = y == 1
        case, control = weights[is_case].mean(), weights[~is_case].mean()
        self.jumps = weights / np.where(is_case, case, control) * (case + (control - case) * expit(eta))
        self.probabilities = expit(eta + np.log(control / case))
        super().__init__(self.jumps**2 * self.probabilities * (1 - self.probabilities))

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        unit, found = self.jumps.mean(), np.empty((matrix.n_variants, 3, 3))
        probabilities = self.probabilities.astype(np.float32).clip(1e-12, 1 - 1e-7)
        score, variance = score / unit, variance / unit**2

        def solve(span: slice, values: np.ndarray) -> None:
            kernels.saddlepoint.solve_flips(values, probabilities, score[span], variance[span], found[span])

        for_adjusted_values(solve, matrix, basis, loadings, self.jumps / unit)
        return saddlepoint_log_p(found[:, :2]), found[:, 2, 0] / unit
