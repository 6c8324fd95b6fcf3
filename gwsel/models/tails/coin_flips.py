"""The far tail of a binary trait's score, where rare alleles and few cases make it far from normal."""

import numpy as np

from gwsel import kernels
from gwsel.genotypes.matrix import Matrix
from gwsel.models.tails.base import Outcomes, for_adjusted_values, saddlepoint_log_p


class CoinFlips(Outcomes):
    """Under the null, sample i's residual is jumpsᵢ · (yᵢ − probabilitiesᵢ), both (n,)."""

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
            kernels.saddlepoint.solve(values, probabilities, score[span], variance[span], found[span])

        for_adjusted_values(solve, matrix, basis, loadings, self.jumps / unit)
        return saddlepoint_log_p(found[:, :2]), found[:, 2, 0] / unit
