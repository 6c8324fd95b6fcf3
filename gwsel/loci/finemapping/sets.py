"""From an effect's probabilities to its credible set."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.r2 import cross_r2

LEAST_PURITY = 0.5
# The least probable variants are not considered, up to this share of the probability that a set may leave out.
_IGNORED = 0.02
_AT_ONCE = 64


@dataclass(frozen=True)
class CredibleSet:
    """Its `variants`, most probable first, hold the effect with the probability `coverage`.

    `purity` is the least |r| between two of them.
    """

    variants: np.ndarray
    coverage: float
    purity: float


def credible_set(
    matrix: Matrix, variants: np.ndarray, probabilities: np.ndarray, level: float
) -> CredibleSet | None:
    """The most probable `variants` that reach the `level`, passing over any that would make the set impure."""
    order = np.argsort(-probabilities, kind="stable")
    sums = np.cumsum(probabilities[order])
    if sums[-1] < level:
        return None
    if sums[0] >= level:
        return CredibleSet(variants[order[:1]], float(sums[0]), 1.0)
    order = order[: 1 + np.searchsorted(sums, sums[-1] - _IGNORED * (1 - level))]
    variants, probabilities = variants[order], probabilities[order]

    def correlations(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.sqrt(cross_r2(matrix, variants[ones], variants[others]))

    # For each candidate, its least |r| with a member.
    least = correlations(np.array([0]), np.arange(len(variants)))[0]
    members, coverage, purity = [0], float(probabilities[0]), 1.0
    waiting = 1 + np.flatnonzero(least[1:] >= LEAST_PURITY)
    while len(waiting) and (sums := coverage + np.cumsum(probabilities[waiting]))[-1] >= level:
        batch = waiting[: min(1 + int(np.searchsorted(sums, level)), _AT_ONCE)]
        for place, row in zip(batch, correlations(batch, waiting), strict=True):
            if least[place] >= LEAST_PURITY:
                members.append(place)
                coverage, purity = coverage + float(probabilities[place]), min(purity, float(least[place]))
                least[waiting] = np.minimum(least[waiting], row)
        if coverage >= level:
            return CredibleSet(variants[members], coverage, purity)
        waiting = waiting[(waiting > batch[-1]) & (least[waiting] >= LEAST_PURITY)]
    return None
