"""The far tail of a binary trait's score, where rare alleles and few cases make it far from normal."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import saddlepoint
from gwsel.solvers.families import Family

# Genotypes decoded at a time: few enough to stay in the cache.
_BATCH = 1 << 18


@dataclass(frozen=True)
class CoinFlips:
    """Under the null, sample i's residual is jumpsᵢ · (yᵢ − probabilitiesᵢ), both (n,)."""

    jumps: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, family: Family, eta: np.ndarray) -> "CoinFlips":
        """A weight is its class's mean weight times a rest that is held fixed. The class's part undoes an
        oversampling of cases: it changes with y, and the analysed samples' odds differ from the model's.
        """
        from scipy.special import expit

        is_case = family.y == 1
        case, control = family.weights[is_case].mean(), family.weights[~is_case].mean()
        rest = family.weights / np.where(is_case, case, control)
        return cls(rest * (case + (control - case) * expit(eta)), expit(eta + np.log(control / case)))

    @property
    def variances(self) -> np.ndarray:
        return self.jumps**2 * self.probabilities * (1 - self.probabilities)

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two-sided log p-value of each `score` (k,), and the tilt t that solves Firth's equation.

        A variant's adjusted values are its own less `loadings` (rank, k) on `basis` (rank, n).
        To first order the tilt is `score / variance`.
        """
        unit, n_variants = self.jumps.mean(), matrix.n_variants
        jumps = (self.jumps / unit).astype(np.float32) if np.ptp(self.jumps) > 1e-9 * unit else None
        probabilities = self.probabilities.astype(np.float32).clip(1e-12, 1 - 1e-7)
        basis, loadings = basis.astype(np.float32), loadings.T.astype(np.float32)
        score, variance = score / unit, variance / unit**2
        size, threads = max(1, _BATCH // matrix.n_samples), matrix.resources.threads
        found = np.empty((n_variants, 3, 3))

        def task(thread: int) -> None:
            for start in range(thread * size, n_variants, threads * size):
                span = slice(start, min(start + size, n_variants))
                values = loadings[span] @ basis
                np.subtract(matrix.decode(np.arange(span.start, span.stop), np.float32), values, out=values)
                if jumps is not None:
                    values *= jumps
                saddlepoint.solve(values, probabilities, score[span], variance[span], found[span])

        matrix.resources.map(task, range(threads))
        observed, mirrored = _log_tail(*found[:, 0].T), _log_tail(*found[:, 1].T)
        return np.logaddexp(observed, mirrored), found[:, 2, 0] / unit


def _log_tail(tilt: np.ndarray, exponent: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Barndorff-Nielsen's formula. It fails at the end of the score's range, where Chernoff's is exact."""
    from scipy.special import log_ndtr

    root = np.sqrt(2 * exponent)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmin(log_ndtr(-root - np.log(np.abs(tilt) * np.sqrt(curvature) / root) / root), -exponent)
