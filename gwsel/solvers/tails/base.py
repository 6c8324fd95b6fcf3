"""What a score test asks of a family."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.stats.significance import normal_log_p


class Outcomes:
    """Residuals that have these `variances` (n,) under the null, and whose scores are taken to be normal."""

    def __init__(self, variances: np.ndarray) -> None:
        self.variances = variances

    def is_far(self, beta: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Which effects need `tails`. Near the centre the normal curve will do, unless one Newton step is long."""
        return np.abs(beta) > np.where(np.abs(beta) > 1, 1, 2) * error

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two-sided log p-value of each `score` (k,), and the tilt t that solves Firth's equation.

        A variant's adjusted values are its own less `loadings` (rank, k) on `basis` (rank, n).
        To first order the tilt is `score / variance`.
        """
        return normal_log_p(score / np.sqrt(variance)), score / variance
