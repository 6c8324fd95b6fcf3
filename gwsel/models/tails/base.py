"""What a score test asks of a family."""

from collections.abc import Callable

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import granted, parallel
from gwsel.stats import normal_log_p

# Genotypes decoded at a time: few enough to stay in the cache.
_BATCH = 1 << 18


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


def for_adjusted_values(
    visit: Callable[[slice, np.ndarray], None],
    matrix: Matrix,
    basis: np.ndarray,
    loadings: np.ndarray,
    jumps: np.ndarray,
) -> None:
    """`visit` spans of the variants with their adjusted values (c, n) float32, times the `jumps` (n,)."""
    basis, loadings = basis.astype(np.float32), loadings.T.astype(np.float32)
    size, threads = max(1, _BATCH // matrix.n_samples), granted().threads
    jumps, is_needed = jumps.astype(np.float32), np.abs(jumps - 1).max() > 1e-9

    def task(thread: int) -> None:
        for start in range(thread * size, matrix.n_variants, threads * size):
            span = slice(start, min(start + size, matrix.n_variants))
            values = loadings[span] @ basis
            np.subtract(matrix.decode(np.arange(span.start, span.stop), np.float32), values, out=values)
            if is_needed:
                values *= jumps
            visit(span, values)

    parallel(task, range(threads))


def saddlepoint_log_p(found: np.ndarray) -> np.ndarray:
    """Two-sided, from each tail's tilt, exponent and curvature (k, 2, 3), by Barndorff-Nielsen's formula.

    That fails at the end of the score's range, where Chernoff's bound is exact.
    """
    from scipy.special import log_ndtr

    tilt, exponent, curvature = found.T
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(2 * exponent)
        tails = np.fmin(log_ndtr(-root - np.log(np.abs(tilt) * np.sqrt(curvature) / root) / root), -exponent)
    return np.logaddexp(*tails)
