"""Saddlepoints of S = Σᵢ aᵢεᵢ, for εᵢ that are drawn independently from one distribution of mean 0 and variance 1.

With k the cumulant generating function of ε, that of S is K(t) = Σᵢ k(t·aᵢ). The aᵢ of one variant take few
values, so they are sorted into bins once, and a step of the search costs only the bins.
"""

import math

import numpy as np

from gwsel.kernels.jit import kernel

_BINS = 64
_MAX_STEPS = 100
# A tail whose exponent exceeds the other's by this much adds nothing to it.
_NEGLIGIBLE = 12.0


@kernel
def _bin(a: np.ndarray, counts: np.ndarray, values: np.ndarray) -> None:
    """Each bin's count, and its root mean square with its sign, which keeps the variance of S."""
    largest = np.float32(1e-30)
    for i in range(len(a)):
        largest = max(largest, abs(a[i]))
    scale, middle = np.float32(0.4999 * _BINS) / largest, np.float32(_BINS / 2)
    # Neighbouring samples go to different copies of the bins, so that none waits for the one before.
    sums = np.zeros((4, _BINS, 2))
    for i in range(len(a)):
        home = np.uint32(a[i] * scale + middle)
        sums[i & 3, home, 0] += 1.0
        sums[i & 3, home, 1] += a[i] * a[i]
    for place in range(_BINS):
        counts[place] = sums[:, place, 0].sum()
        size = math.sqrt(sums[:, place, 1].sum() / max(counts[place], 1.0))
        values[place] = size if 2 * place >= _BINS else -size


@kernel
def _derivatives(
    t: float, counts: np.ndarray, values: np.ndarray, table: np.ndarray, unit: float, step: float
) -> tuple[float, float, float]:
    """K and its first two derivatives at t."""
    k0 = k1 = k2 = 0.0
    for place in range(_BINS):
        if counts[place]:
            u, weight = t * values[place], counts[place] * values[place] ** 2
            position = min(max(math.asinh(u / unit) / step + (len(table) - 1) / 2, 0.0), len(table) - 1.001)
            row = int(position)
            above = position - row
            k0 += weight * ((1 - above) * table[row, 0] + above * table[row + 1, 0])
            k1 += weight * ((1 - above) * table[row, 1] + above * table[row + 1, 1])
            k2 += weight * ((1 - above) * table[row, 2] + above * table[row + 1, 2])
    return k0 * t * t, k1 * t, k2


@kernel
def solve(
    rows: np.ndarray, scores: np.ndarray, table: np.ndarray, unit: float, step: float, out: np.ndarray
) -> None:
    """For each row a of `rows` (k, n) float32, solve K′(t) = S and K′(t) = −S, and fill `out` (k, 2, 3).

    Each gives t, the exponent t·K′(t) − K(t), which is infinite for a negligible tail, and K″(t).
    `table` (m, 3) has k(u)/u², k′(u)/u and k″(u) at u = `unit` · sinh(g), for g centred on 0 and `step` apart.
    """
    counts, values = np.empty(_BINS), np.empty(_BINS)
    for row in range(len(rows)):
        _bin(rows[row], counts, values)
        variance = (counts * values * values).sum()
        for search in range(2):
            target = -scores[row] if search else scores[row]
            t, exponent, k2 = target / variance, 0.0, 0.0
            low, high = (0.0, math.inf) if target > 0 else (-math.inf, 0.0)
            for _ in range(_MAX_STEPS):
                k0, k1, k2 = _derivatives(t, counts, values, table, unit, step)
                exponent, gap = t * target - k0, target - k1
                if search and exponent > out[row, 0, 1] + _NEGLIGIBLE:
                    exponent = math.inf
                    break
                if abs(gap) <= 1e-4 * abs(target):
                    break
                low, high = (t, high) if gap > 0 else (low, t)
                # Newton's step, at most doubling t, or else a bisection: K′ is flat far from its root.
                t += math.copysign(min(abs(gap / k2), abs(t)), gap)
                if not low < t < high:
                    t = (low + high) / 2
            out[row, search, 0], out[row, search, 1], out[row, search, 2] = t, exponent, k2
