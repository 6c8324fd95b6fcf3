"""From an effect's probabilities to its credible set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from gwsel.genotypes.matrix import Matrix

LEAST_PURITY = 0.5
# The least probable variants are not considered, up to this share of the probability that a set may leave out.
_IGNORED = 0.02
_ROWS_KEPT = 128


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
    order = order[_correlations(matrix, variants[order])(0) >= LEAST_PURITY]
    correlations, allowed = _correlations(matrix, variants[order]), np.arange(len(order))
    while (sums := np.cumsum(probabilities[order[allowed]]))[-1] >= level:
        members = allowed[: 1 + np.searchsorted(sums, level)]
        purity, worst = _least_correlated(members, correlations)
        if purity >= LEAST_PURITY:
            return CredibleSet(variants[order[members]], float(sums[len(members) - 1]), purity)
        allowed = allowed[allowed != worst]
    return None


def _correlations(matrix: Matrix, variants: np.ndarray) -> Callable[[int], np.ndarray]:
    """The rows of the variants' matrix of |r|, each made when it is asked for."""
    columns = matrix.gather(variants)
    lengths = np.sqrt(columns.tdot(np.ones(matrix.n_samples), power=2))
    lengths[lengths == 0] = np.inf

    @lru_cache(_ROWS_KEPT)
    def row(place: int) -> np.ndarray:
        products = columns.tdot(matrix.decode(variants[place : place + 1], np.float32)[0])
        return np.minimum(np.abs(products) / (lengths * lengths[place]), 1)

    return row


def _least_correlated(members: np.ndarray, correlations: Callable[[int], np.ndarray]) -> tuple[float, int]:
    """The least |r| of a pair, and the later of the two.

    The angle between two variants is at most the sum of their angles with the first, so few rows are needed.
    """
    angles = np.arccos(correlations(0)[members])
    least, worst = float(np.cos(angles.max())), int(members[angles.argmax()])
    widest = np.argsort(-angles)
    for one, other in pairwise(widest):
        if np.cos(angles[one] + angles[other]) >= least - 1e-3:
            break
        row = correlations(members[one])[members]
        if row.min() < least:
            least, worst = float(row.min()), int(max(members[one], members[row.argmin()]))
    return least, worst
