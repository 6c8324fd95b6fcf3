"""R², the AUC and the C-index of a prediction, with what their 95% intervals need."""

from dataclasses import dataclass

import numpy as np

from gwsel.stats import Z_95


@dataclass(frozen=True)
class Estimate:
    """A statistic, and each sample's influence (n,) on it. The squared influences sum to its variance."""

    value: float
    influence: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    @property
    def margin(self) -> float:
        return Z_95 * float(np.linalg.norm(self.influence))

    def interval(self) -> list[float]:
        return [self.value - self.margin, min(1.0, self.value + self.margin)]


def explained_share(y: np.ndarray, eta: np.ndarray, weights: np.ndarray) -> Estimate:
    """R², which is negative if `eta` predicts worse than the mean."""
    errors, totals = weights * (y - eta) ** 2, weights * (y - np.average(y, weights=weights)) ** 2
    unexplained = errors.sum() / totals.sum()
    return Estimate(float(1 - unexplained), (unexplained * totals - errors) / totals.sum())


def ordered_share(right: np.ndarray, pairs: np.ndarray) -> Estimate:
    """The AUC or C-index, from `ordered_pairs`. A sample's influence is that of its own pairs (DeLong)."""
    index = float(right.sum() / pairs.sum())
    return Estimate(index, 2 * (right - index * pairs) / pairs.sum())
