"""Saddlepoints of S = Σᵢ xᵢ(yᵢ − μᵢ), for independent yᵢ that are 1 with probability μᵢ and else 0.

K is the cumulant generating function of S. Samples with a small t·xᵢ enter it through six terms of its
series, summed once, so that a step of the search costs only the few others: the carriers of a rare allele.
"""

import math

import numpy as np

from gwsel.kernels.jit import kernel

_MAX_STEPS = 100
# A tail whose exponent exceeds the other's by this much adds nothing to it.
_NEGLIGIBLE = 12.0
# In `series`: the |t| up to which it holds, how many samples it leaves out, then the orders 2 to 6.
_REACH, _LEFT_OUT, _SIZE = 0, 1, 7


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
def _derivatives(t: float, series: np.ndarray, exact: np.ndarray) -> tuple[float, float, float, float]:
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
def solve(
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
                k0, k1, k2, k3 = _derivatives(t, series, exact)
                exponent = t * target - k0
                if search == 1 and exponent > out[row, 0, 1] + _NEGLIGIBLE:
                    exponent = math.inf
                    break
                bend = k3 / k2 if search == 2 and k2 > 0 else 0.0
                gap = target - k1 + bend / 2
                if abs(gap) <= tolerance:
                    break
                low, high = (t, high) if gap > 0 else (low, t)
                # Newton's step, at most doubling t, or else a bisection: K′ is flat far from its root.
                # Firth's equation can have a second root far out, so that search takes short steps from 0.
                longest = max(abs(t), abs(target) / variances[row])
                t += math.copysign(min(abs(gap / k2), longest, 1 / abs(bend)), gap)
                if not low < t < high:
                    t = (low + high) / 2
            out[row, search, 0], out[row, search, 1], out[row, search, 2] = t, exponent, k2
