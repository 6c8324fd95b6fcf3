"""The Hessian of a few covariates, under a loss that has a term for each sample."""

import numpy as np

from gwsel.kernels.jit import inner, kernel

# Samples are taken in spans that stay in cache.
_SPAN = 2048


@kernel
def weighted_gram(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(k, k): the products of `vectors` (k, n) under `weights` (n,), from one reading of them."""
    total, weighted = np.zeros((len(vectors), len(vectors))), np.empty(_SPAN)
    for start in range(0, len(weights), _SPAN):
        own = weights[start : start + _SPAN]
        for row in range(len(vectors)):
            values = vectors[row, start : start + _SPAN]
            for i in range(len(own)):
                weighted[i] = values[i] * own[i]
            for other in range(row + 1):
                total[row, other] += inner(vectors[other, start : start + _SPAN], weighted)
                total[other, row] = total[row, other]
    return total
