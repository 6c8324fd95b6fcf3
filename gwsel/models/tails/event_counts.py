"""The far tail of a Cox model's score, where rare alleles and few events make it far from normal."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.models.tails.base import Outcomes
from gwsel.runtime.resources import parallel
from gwsel.stats import normal_log_p

# Genotypes decoded at a time: few enough to stay in the cache.
_BATCH = 1 << 17
_MAX_STEPS = 50
# A Cox score's χ² differs from the likelihood ratio's by about a third of |β|·χ² at most.
_SKEW_MATTERS = 1.0


class EventCounts(Outcomes):
    """Under the null, sample i's residual is jumpsᵢ · (a Poisson count − meansᵢ), both (n,).

    With the baseline hazard held at its estimate, that count has the likelihood of the Cox model.
    """

    def __init__(self, event: np.ndarray, weights: np.ndarray, expected: np.ndarray) -> None:
        """`expected` is the family's curvature. A censored sample's weight may undo an oversampling of events,
        so its jump is the weight that it would have had with an event.
        """
        self.jumps, censored = weights.copy(), event == 0
        if censored.any():
            self.jumps[censored] *= weights[~censored].mean() / weights[censored].mean()
        self.means = expected / self.jumps
        super().__init__(self.jumps**2 * self.means)

    def is_far(self, beta: np.ndarray, error: np.ndarray) -> np.ndarray:
        return super().is_far(beta, error) & (np.abs(beta) ** 3 > _SKEW_MATTERS * error**2)

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The p-value is that of the likelihood ratio."""
        unit, size = self.jumps.mean(), max(1, _BATCH // matrix.n_samples)
        jumps = self.jumps / unit

        def task(variants: np.ndarray) -> np.ndarray:
            values = (matrix.decode(variants) - loadings[:, variants].T @ basis) * jumps
            target = score[variants] / unit
            tilt = self._solve(values, target, target * unit**2 / variance[variants], firth=False)
            shifts = tilt[:, None] * values
            exponent = tilt * target - (np.expm1(shifts) - shifts) @ self.means
            return np.array([exponent, self._solve(values, target, tilt.clip(-1, 1), firth=True)])

        parts = np.array_split(np.arange(matrix.n_variants), -(-matrix.n_variants // size))
        exponent, tilt = np.hstack(parallel(task, parts))
        return normal_log_p(np.sqrt(2 * np.maximum(exponent, 0))), tilt / unit

    def _solve(self, values: np.ndarray, target: np.ndarray, start: np.ndarray, firth: bool) -> np.ndarray:
        """The tilts (k,) at which the rows of `values` (k, n) have the mean score `target`."""
        # Newton's method overshoots an exponential, so no step moves a log hazard by more than 1.
        longest, centre = 1 / np.abs(values).max(axis=1), values @ self.means
        tilt = start.clip(-longest, longest)
        for _ in range(_MAX_STEPS):
            terms = np.exp(tilt[:, None] * values) * values
            gap = target + centre - terms @ self.means
            terms *= values
            spread = terms @ self.means
            if firth:
                gap += (terms * values) @ self.means / (2 * spread)
            tilt += (gap / spread).clip(-longest, longest)
            if (gap**2 < 1e-3 * spread).all():
                break
        return tilt
