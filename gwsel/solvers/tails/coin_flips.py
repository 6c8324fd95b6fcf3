"""The far tail of a binary trait's score, where rare alleles and few cases make it far from normal."""

import numpy as np

from gwsel import kernels
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import granted, parallel
from gwsel.solvers.tails.base import Outcomes

# Genotypes decoded at a time: few enough to stay in the cache.
_BATCH = 1 << 18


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
        unit, n_variants = self.jumps.mean(), matrix.n_variants
        jumps = (self.jumps / unit).astype(np.float32) if np.ptp(self.jumps) > 1e-9 * unit else None
        probabilities = self.probabilities.astype(np.float32).clip(1e-12, 1 - 1e-7)
        basis, loadings = basis.astype(np.float32), loadings.T.astype(np.float32)
        score, variance = score / unit, variance / unit**2
        size, threads = max(1, _BATCH // matrix.n_samples), granted().threads
        found = np.empty((n_variants, 3, 3))

        def task(thread: int) -> None:
            for start in range(thread * size, n_variants, threads * size):
                span = slice(start, min(start + size, n_variants))
                values = loadings[span] @ basis
                np.subtract(matrix.decode(np.arange(span.start, span.stop), np.float32), values, out=values)
                if jumps is not None:
                    values *= jumps
                kernels.saddlepoint.solve(values, probabilities, score[span], variance[span], found[span])

        parallel(task, range(threads))
        observed, mirrored = _log_tail(*found[:, 0].T), _log_tail(*found[:, 1].T)
        return np.logaddexp(observed, mirrored), found[:, 2, 0] / unit


def _log_tail(tilt: np.ndarray, exponent: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's formula. It fails at the end of the score's range, where Chernoff's is exact."""
    from scipy.special import log_ndtr

    root = np.sqrt(2 * exponent)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmin(log_ndtr(-root - np.log(np.abs(tilt) * np.sqrt(curvature) / root) / root), -exponent)
