"""Non-additive terms: recoded rows, and products of two variants."""

import numpy as np

from gwsel.kernels.jit import kernel, row_at

# Samples taken at a time, so that the variants' values stay in the cache for all their pairs.
_SPAN = 1024


@kernel
def translate(addresses: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """`out` (k, row bytes) gets each row's bytes as `table` (256,) maps them."""
    for variant in range(len(addresses)):
        source, row = row_at(addresses[variant], out.shape[1]), out[variant]
        for byte in range(len(row)):
            row[byte] = table[source[byte]]


@kernel
def pair_tdot(
    values: np.ndarray, pairs: np.ndarray, means: np.ndarray, vector: np.ndarray, power: int
) -> np.ndarray:
    """(k,): Σᵢ (aᵢbᵢ − mean)^power · vectorᵢ, for the rows a and b of `values` that each of `pairs` (k, 2) names."""
    out = np.zeros(len(pairs))
    for start in range(0, len(vector), _SPAN):
        part = vector[start : start + _SPAN]
        for pair in range(len(pairs)):
            one, other = values[pairs[pair, 0]][start:], values[pairs[pair, 1]][start:]
            total, mean = 0.0, means[pair]
            for sample in range(len(part)):
                term = one[sample] * other[sample] - mean
                total += (term * term if power == 2 else term) * part[sample]
            out[pair] += total
    return out


@kernel
def pair_dot(values: np.ndarray, pairs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """(n,): Σ coefficient · aᵢbᵢ over the pairs."""
    out = np.zeros(values.shape[1])
    for start in range(0, len(out), _SPAN):
        part = out[start : start + _SPAN]
        for pair in range(len(pairs)):
            coefficient = coefficients[pair]
            if coefficient != 0:
                one, other = values[pairs[pair, 0]][start:], values[pairs[pair, 1]][start:]
                for sample in range(len(part)):
                    part[sample] += coefficient * one[sample] * other[sample]
    return out
