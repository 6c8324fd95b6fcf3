"""Harrell's C-index, in O(n log n)."""

import numpy as np

from gwsel.kernels.survival import weigh_predecessors


def ordered_pairs(time: np.ndarray, event: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, n): for each sample, the weight of its pairs that `risk` puts in order (ties count half), and of all.

    A pair counts if one's event is known to come first: at an earlier time, or at the time of the other's censoring.
    Its weight is the product of the two samples', and it appears under both.
    """
    keys = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    ranks, pairs = np.unique(risk, return_inverse=True)[1], np.zeros((2, len(time)))
    events, forward = weights * event, np.argsort(keys, kind="stable")
    for order, key, rank, own, others in (
        (forward, keys, len(time) - 1 - ranks, weights, events),
        (forward[::-1], -keys, ranks, events, weights),
    ):
        pairs[::-1, order] += own[order] * weigh_predecessors(key[order], rank[order], others[order])
    return pairs
