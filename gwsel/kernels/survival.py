"""Sums over the risk sets of a Cox model, and over the pairs of the C-index.

Risk sets are numbered in the order of time. Sample i is in those up to `last[i]`, and `deaths` is the weight
of each one's events.
"""

import numpy as np

from gwsel.kernels.jit import kernel

# The risk of a set whose samples are all held out. It has no deaths, so any positive number will do.
_EMPTY = 1e-300


@kernel
def _over_risk_sets(last: np.ndarray, weights: np.ndarray, values: np.ndarray, n_sets: int) -> np.ndarray:
    sums, total = np.zeros(n_sets), _EMPTY
    for sample in range(len(last)):
        sums[last[sample]] += weights[sample] * values[sample]
    for index in range(n_sets - 1, -1, -1):
        total += sums[index]
        sums[index] = total
    return sums


@kernel
def _accumulate(last: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    """Multiply each sample's entry of `out` by the sum of `steps` over its risk sets."""
    total = 0.0
    for index in range(len(steps)):
        total += steps[index]
        steps[index] = total
    for sample in range(len(last)):
        out[sample] *= steps[last[sample]]


@kernel
def expected_events(
    last: np.ndarray, weights: np.ndarray, ratios: np.ndarray, deaths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From hazard `ratios` (n,): each set's total risk, and each sample's weighted events under Breslow's hazard."""
    at_risk = _over_risk_sets(last, weights, ratios, len(deaths))
    steps, expected = np.empty(len(deaths)), np.empty(len(last))
    for index in range(len(deaths)):
        steps[index] = deaths[index] / at_risk[index]
    for sample in range(len(last)):
        expected[sample] = weights[sample] * ratios[sample]
    _accumulate(last, steps, expected)
    return at_risk, expected


@kernel
def risk_set_means(
    last: np.ndarray, risks: np.ndarray, deaths: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """(k, n): over each sample's risk sets, its expected events there times the set's mean of each vector."""
    at_risk, out = _over_risk_sets(last, risks, np.ones(len(last)), len(deaths)), np.empty_like(vectors)
    for row in range(len(vectors)):
        steps = _over_risk_sets(last, risks, vectors[row], len(deaths))
        for index in range(len(deaths)):
            steps[index] *= deaths[index] / at_risk[index] ** 2 if deaths[index] else 0.0
        for sample in range(len(last)):
            out[row, sample] = risks[sample]
        _accumulate(last, steps, out[row])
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
