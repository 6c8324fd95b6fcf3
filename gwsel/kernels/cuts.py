"""The cuts between blocks of variants that keep the most LD within blocks, by dynamic programming."""

import numpy as np

from gwsel.kernels.jit import kernel


@kernel
def extend_blocks(
    products: np.ndarray,
    scales: np.ndarray,
    toll: float,
    widest: int,
    worths: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Take in the last k of m variants, whose `products` (k, m) with all, times their `scales` (m,), are correlations.

    A pair within a block is worth its r² less the `toll`, and a block has at most `widest` variants. `worths` (m + 1,)
    holds the most that all so far are worth if the last block starts at each. `lengths` (k,) gets that of the best
    block that ends with each new variant.
    """
    for row in range(len(products)):
        last = len(scales) - len(products) + row
        own, total, best = products[row], 0.0, last
        for first in range(last - 1, max(last - widest, -1), -1):
            total += (own[first] * scales[first] * scales[last]) ** 2 - toll
            worths[first] += total
            if worths[first] > worths[best]:
                best = first
        worths[last + 1], lengths[row] = worths[best], last + 1 - best
