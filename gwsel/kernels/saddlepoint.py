"""Saddlepoints of a score S, whose cumulant generating function is K, for two kinds of outcome.

Flips: S = Σᵢ xᵢ(yᵢ − μᵢ), for independent yᵢ that are 1 with probability μᵢ and else 0. Samples with a small t·xᵢ
enter K through six terms of its series, summed once, so that a step of the search costs only the few others: the
carriers of a rare allele.

Draws: S = Σᵢ aᵢεᵢ, for εᵢ that are drawn independently from one distribution of mean 0 and variance 1. With k the
cumulant generating function of ε, K(t) = Σᵢ k(t·aᵢ). The aᵢ of one variant take few values, so they are sorted into
bins once, and a step of the search costs only the bins.
"""

import math

import numpy as np

from gwsel.kernels.jit import kernel

_MAX_STEPS, _BINS = 100, 64
# A tail whose exponent exceeds the other's by this much adds nothing to it.
_NEGLIGIBLE = 12.0
# In `series`: the |t| up to which it holds, how many samples it leaves out, then the orders 2 to 6.
_REACH, _LEFT_OUT, _SIZE = 0, 1, 7


@kernel
def _search(t: float, gap: float, length: float, low: float, high: float) -> tuple[float, float, float]:
    """The next t, and the new bounds on the root. A step that leaves them becomes a bisection: K′ is flat far out."""
    low, high = (t, high) if gap > 0 else (low, t)
    t += math.copysign(length, gap)
    return t if low < t < high else (low + high) / 2, low, high


@kernel
def _expand(reach: float, x: np.ndarray, mu: np.ndarray, series: np.ndarray, exact: np.ndarray) -> None:
    """Sum the cumulants of reach·S over the samples with |reach·x| ≤ 1, and copy the others to `exact`."""
    scale, zero, one = np.float32(reach), np.float32(0), np.float32(1)
    second = third = fourth = fifth = sixth = zero
    n_exact = np.int32(0)
    for i in range(len(x)):
        u = scale * x[i]
        n_exact = np.int32(n_exact + (abs(u) > one))
        u = zero if abs(u) > one else u
        c, square = mu[i] * (one - mu[i]), u * u
        even = c * square
        odd = even * u * (one - mu[i] - mu[i])
        second += even
        third += odd
        fourth += even * square * (one - np.float32(6) * c)
        fifth += odd * square * (one - np.float32(12) * c)
        sixth += even * square * square * (one + c * (np.float32(120) * c - np.float32(30)))
    count = 0
    if n_exact:
        for i in range(len(x)):
            if abs(scale * x[i]) > one:
                exact[count, 0], exact[count, 1] = x[i], mu[i]
                count += 1
    series[_REACH], series[_LEFT_OUT] = reach, count
    series[2], series[3], series[4], series[5], series[6] = second, third, fourth, fifth, sixth


@kernel
def _flip_cumulants(t: float, series: np.ndarray, exact: np.ndarray) -> tuple[float, float, float, float]:
    """K and its first three derivatives at t."""
    reach = series[_REACH]
    s, k0, k1, k2, k3 = t / reach, 0.0, 0.0, 0.0, 0.0
    for order in range(6, 1, -1):
        k0 = series[order] + k0 * s / (order + 1)
        k1 = series[order] + k1 * s / order
        k2 = series[order] + k2 * s / (order - 1)
        if order > 2:
            k3 = series[order] + k3 * s / (order - 2)
    k0, k1, k2, k3 = k0 * s * s / 2, k1 * s / reach, k2 / (reach * reach), k3 / (reach * reach * reach)
    for i in range(int(series[_LEFT_OUT])):
        x, mu = exact[i, 0], exact[i, 1]
        if t * x > 0:
            # The same term from the side of 1 − y, where the exponential cannot overflow.
            x, mu = -x, 1 - mu
        tilted = mu * math.exp(t * x)
        total = 1 - mu + tilted
        p = tilted / total
        k0 += math.log(total) - t * x * mu
        k1 += x * (p - mu)
        k2 += x * x * p * (1 - p)
        k3 += x * x * x * p * (1 - p) * (1 - 2 * p)
    return k0, k1, k2, k3


@kernel
def solve_flips(
    values: np.ndarray, mu: np.ndarray, scores: np.ndarray, variances: np.ndarray, out: np.ndarray
) -> None:
    """For each row x of `values` (k, n) float32, with its observed S and S's variance, fill `out` (k, 3, 3).

    Its three searches are K′(t) = S, K′(t) = −S, and Firth's K′(t) − K‴(t) / 2K″(t) = S.
    Each gives t, the exponent t·K′(t) − K(t), which is infinite for a negligible tail, and K″(t).
    """
    series, exact = np.empty(_SIZE), np.empty((len(mu), 2))
    for row in range(len(values)):
        series[_REACH] = 0.0
        tolerance = 1e-4 * math.sqrt(variances[row])
        for search in range(3):
            target = -scores[row] if search == 1 else scores[row]
            t, low, high, exponent, k2 = target / variances[row], -math.inf, math.inf, 0.0, 0.0
            if search == 2:
                t = 0.0
            for _ in range(_MAX_STEPS):
                if abs(t) > series[_REACH]:
                    _expand(1.5 * abs(t), values[row], mu, series, exact)
                k0, k1, k2, k3 = _flip_cumulants(t, series, exact)
                exponent = t * target - k0
                if search == 1 and exponent > out[row, 0, 1] + _NEGLIGIBLE:
                    exponent = math.inf
                    break
                bend = k3 / k2 if search == 2 and k2 > 0 else 0.0
                gap = target - k1 + bend / 2
                if abs(gap) <= tolerance:
                    break
                # Newton's step, at most doubling t. Firth's equation can have a second root far out, so that search
                # takes short steps from 0.
                longest = max(abs(t), abs(target) / variances[row])
                t, low, high = _search(t, gap, min(abs(gap / k2), longest, 1 / abs(bend)), low, high)
            out[row, search, 0], out[row, search, 1], out[row, search, 2] = t, exponent, k2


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
def _draw_cumulants(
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
def solve_draws(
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
                k0, k1, k2 = _draw_cumulants(t, counts, values, table, unit, step)
                exponent, gap = t * target - k0, target - k1
                if search and exponent > out[row, 0, 1] + _NEGLIGIBLE:
                    exponent = math.inf
                    break
                if abs(gap) <= 1e-4 * abs(target):
                    break
                t, low, high = _search(t, gap, min(abs(gap / k2), abs(t)), low, high)
            out[row, search, 0], out[row, search, 1], out[row, search, 2] = t, exponent, k2
