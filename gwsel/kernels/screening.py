"""One sweep over the gradient estimates of all variants."""

import numpy as np

from gwsel.kernels.jit import kernel


@kernel
def screen(
    products: np.ndarray,
    shares: np.ndarray,
    errors: tuple[np.ndarray, float, np.ndarray, float],
    thresholds: np.ndarray,
    level: float,
    skipped: np.ndarray,
) -> np.ndarray:
    """The variants whose |gradient| may exceed `level * thresholds`, other than the increasing `skipped`.

    The gradient is estimated as `shares` (2,) times `products` (2, p). With `errors` = (u, a, v, b),
    variant j's estimate is off by at most u[j]·a + v[j]·b.
    """
    norms, remainder, sketch_errors, peak = errors
    count = len(thresholds)
    over = np.empty(count, np.bool_)
    for j in range(count):
        bound = abs(shares[0] * products[0, j] + shares[1] * products[1, j])
        over[j] = bound + norms[j] * remainder + sketch_errors[j] * peak > level * thresholds[j]
    for j in skipped:
        over[j] = False
    found, size = np.empty(count + 1, np.int64), 0
    for j in range(count):
        found[size] = j
        size += over[j]
    return found[:size].copy()
