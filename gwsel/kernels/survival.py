"""Sums over the risk sets of a Cox model, and over the pairs of the C-index.

Risk sets are numbered in the order of time. Sample i is in those up to `last[i]`.
"""

import numpy as np

from gwsel.kernels.jit import kernel

# The risk of a set whose samples are all held out. It has no deaths, so any positive number will do.
_EMPTY = 1e-300


@kernel
def over_sets(last: np.ndarray, values: np.ndarray, n_sets: int) -> np.ndarray:
    """(n,) → (sets,): the sum over each risk set."""
    sums, total = np.zeros(n_sets), _EMPTY
    for sample in range(len(last)):
        sums[last[sample]] += values[sample]
    for index in range(n_sets - 1, -1, -1):
        total += sums[index]
        sums[index] = total
    return sums


@kernel
def by_sample(last: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(sets,) → (n,): the transpose, a sum over each sample's risk sets."""
    sums, out = np.cumsum(values), np.empty(len(last))
    for sample in range(len(last)):
        out[sample] = sums[last[sample]]
    return out


@kernel
def weigh_predecessors(keys: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, n): the weight of the samples with a smaller key, and of those of them with a lower rank (ties count half).

    `keys` are sorted, and `ranks` lie in 0 to n − 1. The ranks seen so far are kept in a Fenwick tree.
    """
    n = len(keys)
    tree, tied, out = np.zeros(n + 1), np.zeros(n), np.empty((2, n))
    entered, total = 0, 0.0
    for sample in range(n):
        while keys[entered] < keys[sample]:
            node = ranks[entered] + 1
            while node <= n:
                tree[node] += weights[entered]
                node += node & -node
            tied[ranks[entered]] += weights[entered]
            total += weights[entered]
            entered += 1
        node, below = ranks[sample], tied[ranks[sample]] / 2
        while node:
            below += tree[node]
            node -= node & -node
        out[0, sample], out[1, sample] = total, below
    return out
