"""Rare variants as lists of the calls that are not two copies of the major allele."""

from typing import NamedTuple

import numpy as np

from gwsel.kernels.counts import popcount
from gwsel.kernels.jit import kernel, row_at
from gwsel.kernels.tiles import COPIES, MISSING_CODE

U = np.uint64


class Lists(NamedTuple):
    """Row j has the centred value `usual[j]`, plus the `excesses` of the `samples` from `bounds[j]` on."""

    usual: np.ndarray
    bounds: np.ndarray
    samples: np.ndarray
    excesses: np.ndarray


@kernel
def find(addresses: np.ndarray, means: np.ndarray, places: np.ndarray, lists: Lists, first: int) -> None:
    """Fill the `lists` from row `first` on with rows of CALLS. `places` are as in `kernels.missing`."""
    count = lists.bounds[first]
    for row, address in enumerate(addresses):
        words, major = row_at(address, len(places) // 4).view(U), 2 * (means[row] > 1)
        for index in range(len(words)):
            bits = words[index] if major else ~words[index]
            bits = (bits | bits >> U(1)) & U(0x5555555555555555)
            while bits:
                bit = U(popcount(~bits & (bits - U(1))))
                place, code = places[U(32 * index) + (bit >> U(1))], words[index] >> bit & U(3)
                if place >= 0 and count < len(lists.samples):
                    lists.excesses[count] = (means[row] if code == MISSING_CODE else COPIES[code]) - major
                    lists.samples[count], count = place, count + 1
                bits &= bits - U(1)
        lists.usual[first + row], lists.bounds[first + row + 1] = major - means[row], count


@kernel
def tdot(lists: Lists, vector: np.ndarray) -> np.ndarray:
    (usual, bounds, samples, excesses), narrow, whole = lists, np.empty(len(vector), np.float32), 0.0
    for sample in range(len(vector)):
        narrow[sample], whole = vector[sample], whole + vector[sample]
    out = np.empty(len(usual))
    for row in range(len(usual)):
        total = np.float32(0)
        for index in range(U(bounds[row]), U(bounds[row + 1])):
            total += excesses[index] * narrow[samples[index]]
        out[row] = total + usual[row] * whole
    return out


@kernel
def dot(lists: Lists, coefficients: np.ndarray, out: np.ndarray) -> None:
    """Add the product to `out` (n,)."""
    (usual, bounds, samples, excesses), shift = lists, 0.0
    for row, coefficient in enumerate(coefficients):
        if coefficient != 0:
            shift += coefficient * usual[row]
            for index in range(U(bounds[row]), U(bounds[row + 1])):
                out[samples[index]] += coefficient * excesses[index]
    for sample in range(len(out)):
        out[sample] += shift
