"""Pairs of relatives: the groups that they form, and the products of their genotypes."""

import numpy as np

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT
from gwsel.kernels.jit import kernel, row_at

# Variants that go through the pairs together, one in each lane of a vector.
_LANES = 16


@kernel
def pair_products(
    encoding: int,
    samples: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    weights: np.ndarray,
    addresses: np.ndarray,
    means: np.ndarray,
) -> np.ndarray:
    """(rows,): xᵀWx, in which a missing call is 0. W is in compressed rows, over the increasing stored `samples`."""
    out, values = np.zeros(len(addresses) + _LANES), np.zeros((len(samples), _LANES), np.float32)
    centred, inner = np.zeros((_LANES, 256), np.float32), np.zeros(_LANES, np.float32)
    shift, mask = (2, 3) if encoding > 1 else (0, 255)
    for first in range(0, len(addresses), _LANES):
        width = min(_LANES, len(addresses) - first)
        for lane in range(width):
            mean = means[first + lane]
            if encoding > 1:
                centred[lane, 0], centred[lane, 2], centred[lane, 3] = 2 - mean, 1 - mean, -mean
            else:
                for code in range(DOSAGE_MISSING):
                    centred[lane, code] = code / DOSAGE_UNIT - mean
        for place in range(len(samples)):
            byte, bit = np.uint64(samples[place] >> shift), (samples[place] & (encoding - 1)) * 2
            for lane in range(width):
                code = row_at(addresses[first + lane], samples[-1] + 1)[byte] >> bit & mask
                values[place, lane] = centred[lane, np.uint64(code)]
        totals = out[first : first + _LANES]
        for place in range(len(samples)):
            inner[:] = 0
            for pair in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
                partner, weight = np.uint64(partners[pair]), weights[pair]
                for lane in range(_LANES):
                    inner[lane] += weight * values[partner, lane]
            for lane in range(_LANES):
                totals[lane] += inner[lane] * values[place, lane]
    return out[: len(addresses)]


@kernel
def join_pairs(n_samples: int, pairs: np.ndarray, largest: int) -> np.ndarray:
    """(n,): the leader of each sample's group. The `pairs` (m, 2) join in turn, unless a group would pass `largest`."""
    leaders, sizes = np.arange(n_samples), np.ones(n_samples, np.int64)
    for pair in range(len(pairs)):
        one, other = leaders[pairs[pair, 0]], leaders[pairs[pair, 1]]
        while leaders[one] != one or leaders[other] != other:
            one, other = leaders[one], leaders[other]
        if one != other and sizes[one] + sizes[other] <= largest:
            smaller, larger = (one, other) if sizes[one] <= sizes[other] else (other, one)
            leaders[smaller] = larger
            sizes[larger] += sizes[smaller]
    for sample in range(n_samples):
        while leaders[leaders[sample]] != leaders[sample]:
            leaders[sample] = leaders[leaders[sample]]
    return leaders
