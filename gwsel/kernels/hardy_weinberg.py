"""The exact test of Hardy-Weinberg equilibrium, with haploid males as on chromosome X.

The p-value is the probability, given the allele counts, of all tables no likelier than the observed one
(Graffelman and Weir's test). Without males it is the usual exact test.
"""

import math

import numpy as np

from gwsel.kernels.jit import kernel

# Tables whose log probabilities are this close are tied: log factorials of a million carry this much error.
TIE = 1e-8
NEGLIGIBLE = 1e-15


@kernel
def log_factorials(size: int) -> np.ndarray:
    values = np.empty(size)
    for number in range(size):
        values[number] = math.lgamma(number + 1.0)
    return values


@kernel
def _log_weight(hets: int, rare: int, common: int, factorials: np.ndarray) -> float:
    """Log probability of so many heterozygotes given the two allele counts, less a constant."""
    homozygotes = factorials[(rare - hets) // 2] + factorials[(common - hets) // 2]
    return hets * math.log(2.0) - factorials[hets] - homozygotes


@kernel
def _tail(mode: int, step: int, rare: int, common: int, limit: float, factorials: np.ndarray) -> float:
    """The sum of the weights up to exp(limit), in that unit, going from `mode` heterozygotes by `step`."""
    length = (rare - mode) // 2 if step > 0 else mode // 2
    inside, outside = 0, length + 1
    while outside - inside > 1:
        middle = (inside + outside) // 2
        if _log_weight(mode + step * middle, rare, common, factorials) > limit + TIE:
            inside = middle
        else:
            outside = middle
    total = 0.0
    for distance in range(outside, length + 1):
        term = math.exp(_log_weight(mode + step * distance, rare, common, factorials) - limit)
        total += term
        if term <= NEGLIGIBLE * total:
            break
    return total


@kernel
def hardy_weinberg(tables: np.ndarray, factorials: np.ndarray, enough: float, out: np.ndarray) -> None:
    """`out` (k,) gets p-values; one that reaches `enough` may be understated, but not to below it.

    `tables` (k, 5) counts diploid AA, AB and BB, then haploid A and B.
    `factorials` is `log_factorials` of more than twice the number of samples.
    """
    f = factorials
    for variant in range(len(tables)):
        aa, ab, bb, a, b = tables[variant]
        diploids, males = aa + ab + bb, a + b
        n_a, n_b = 2 * aa + ab + a, 2 * bb + ab + b
        constant = f[n_a] + f[n_b] + f[males] - f[n_a + n_b]
        observed = f[diploids] - f[a] - f[b] + _log_weight(ab, 2 * aa + ab, 2 * bb + ab, f)
        unit, total = math.exp(constant + observed), 0.0
        if unit == 0 or unit >= enough:
            out[variant] = unit
            continue
        for male_a in range(max(0, males - n_b), min(males, n_a) + 1):
            rare = min(n_a - male_a, n_b - males + male_a)
            common = 2 * diploids - rare
            limit = observed + f[male_a] + f[males - male_a] - f[diploids]
            whole = f[2 * diploids] - f[rare] - f[common] - f[diploids] - limit
            if whole < math.log(NEGLIGIBLE):
                continue
            # The likeliest number of heterozygotes: the first whose successor is no likelier.
            mode = max(0, -((2 - rare * common) // (2 * diploids + 3)))
            mode += (mode + rare) % 2
            if _log_weight(mode, rare, common, f) <= limit + TIE:
                total += math.exp(whole)
            else:
                for step in (-2, 2):
                    total += _tail(mode, step, rare, common, limit, f)
            if unit * total >= enough:
                break
        out[variant] = min(1.0, unit * total)
