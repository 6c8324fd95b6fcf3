"""The pairs of samples that a score puts in order, from which come the AUC and Harrell's C-index, in O(n log n)."""

import numpy as np

from gwsel import kernels


def ordered_pairs(
    values: np.ndarray, event: np.ndarray | None, risk: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(2, n): for each sample, the weight of its pairs that `risk` puts in order (ties count half), and of all.

    Without `event`, `values` are 0 and 1, and a pair is a case and a control. With it they are times, and a pair
    counts if one's event is known to come first: at an earlier time, or at the time of the other's censoring.
    A pair's weight is the product of the two samples', and it appears under both.
    """
    ranks = np.unique(risk, return_inverse=True)[1]
    if event is None:
        classes = np.array([np.bincount(ranks, weights * (1 - values)), np.bincount(ranks, weights * values)])
        below, (controls, cases) = (classes.cumsum(axis=1) - classes / 2)[:, ranks], classes.sum(axis=1)
        return weights * np.array(
            [np.where(values, below[0], cases - below[1]), np.where(values, controls, cases)]
        )
    keys = 2 * np.unique(values, return_inverse=True)[1] + (event == 0)
    pairs = np.zeros((2, len(values)))
    events, forward = weights * event, np.argsort(keys, kind="stable")
    for order, key, rank, own, others in (
        (forward, keys, len(values) - 1 - ranks, weights, events),
        (forward[::-1], -keys, ranks, events, weights),
    ):
        pairs[::-1, order] += own[order] * kernels.survival.weigh_predecessors(
            key[order], rank[order], others[order]
        )
    return pairs
