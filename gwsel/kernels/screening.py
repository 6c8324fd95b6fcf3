"""Gradient estimates from two known vectors."""

import numpy as np

from gwsel.kernels.jit import kernel


@kernel
def project(
    vectors: np.ndarray, residual: np.ndarray, metric: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Split `residual` (n,) into shares of the two `vectors` and the remainder of least norm in `metric` (n,).

    Returns the shares, the remainder, its norm, and the largest magnitude in the rest.
    """
    aa = ab = bb = a = b = 0.0
    for i in range(len(residual)):
        first, second = vectors[0, i] * metric[i], vectors[1, i] * metric[i]
        aa += first * vectors[0, i]
        ab += first * vectors[1, i]
        bb += second * vectors[1, i]
        a += first * residual[i]
        b += second * residual[i]
    shares, determinant = np.zeros(2), aa * bb - ab * ab
    if determinant > 1e-6 * aa * bb:
        shares[0], shares[1] = (a * bb - b * ab) / determinant, (b * aa - a * ab) / determinant
    elif aa > 0:
        shares[0] = a / aa
    remainder, squares, peak = np.empty(len(residual)), 0.0, 0.0
    for i in range(len(residual)):
        explained = shares[0] * vectors[0, i] + shares[1] * vectors[1, i]
        remainder[i] = residual[i] - explained
        squares += remainder[i] * remainder[i] * metric[i]
        peak = max(peak, abs(explained))
    return shares, remainder, np.sqrt(squares), peak


@kernel
def advance_pair(pair: np.ndarray, shares: np.ndarray, addition: np.ndarray, moved: bool) -> np.ndarray:
    """A new pair (2, m): `shares` of the old plus `addition`; and its change if `moved`, else the old change."""
    new = np.empty_like(pair)
    for i in range(len(addition)):
        change = (shares[0] - 1) * pair[0, i] + shares[1] * pair[1, i] + addition[i]
        new[0, i], new[1, i] = pair[0, i] + change, change if moved else pair[1, i]
    return new


@kernel
def screen(
    products: np.ndarray,
    shares: np.ndarray,
    errors: tuple[np.ndarray, float, np.ndarray, float],
    thresholds: np.ndarray,
    level: float,
    labels: np.ndarray,
    skipped: np.ndarray,
) -> np.ndarray:
    """The variants whose |gradient| may exceed `level * thresholds`, other than the increasing `skipped`.

    The gradient is estimated as `shares` (2,) times `products` (2, p). With `errors` = (u, a, v, b),
    variant j's estimate is off by at most u[j]·a + v[j]·b. If there are `labels` (p,), the variants that
    share one are judged together, by the norm of their gradients over their thresholds.
    """
    norms, remainder, sketch_errors, peak = errors
    count = len(thresholds)
    over = np.zeros(-(-count // 8) * 8, np.uint8)

    def bound(j: int) -> float:
        estimate = shares[0] * products[0, j] + shares[1] * products[1, j]
        return abs(estimate) + norms[j] * remainder + sketch_errors[j] * peak

    if len(labels):
        squares = np.zeros(count)
        for j in range(count):
            squares[labels[j]] += (bound(j) / thresholds[j]) ** 2
        for j in range(count):
            over[j] = squares[labels[j]] > level**2
    else:
        for j in range(count):
            over[j] = bound(j) > level * thresholds[j]
    for j in skipped:
        over[j] = 0
    found, size = np.empty(np.int64(over.sum()) + 1, np.int64), 0
    # Few are over, so eight at a time are passed by.
    words = over.view(np.uint64)
    for word in range(len(words)):
        if words[word]:
            for j in range(8 * word, 8 * word + 8):
                found[size] = j
                size += over[j]
    return found[:size]
