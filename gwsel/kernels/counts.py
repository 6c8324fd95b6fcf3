"""Counts of genotypes, by variant and by sample."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from gwsel.kernels.encoding import DOSAGE_MISSING
from gwsel.kernels.jit import kernel, row_at


def _population_count(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


popcount: Any = intrinsic(_population_count)


@kernel
def count_calls(addresses: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """`out` (m, 3, k) gets the numbers of calls that are missing, have one copy, and have none.

    Each of the m `masks` is a row as uint64 words, with the low bit of each counted sample set.
    """
    # The low bits of a row's two halves fill whole words together, and so do the high bits.
    half, one, lows = masks.shape[1] // 2, np.uint64(1), np.uint64(0x5555555555555555)
    merged, planes = np.empty((len(masks), half), np.uint64), np.empty((3, half), np.uint64)
    for group in range(len(masks)):
        for word in range(half):
            merged[group, word] = masks[group, word] | masks[group, half + word] << one
    for variant in range(len(addresses)):
        words, any_missing = row_at(addresses[variant], 16 * half).view(np.uint64), np.uint64(0)
        early, late = words[:half], words[half:]
        for word in range(half):
            low = early[word] & lows | (late[word] & lows) << one
            high = early[word] >> one & lows | late[word] & ~lows
            planes[0, word], planes[1, word], planes[2, word] = low & ~high, high & ~low, high & low
            any_missing |= low & ~high
        for group in range(len(masks)):
            for kind in range(3):
                count = np.uint64(0)
                for word in range(half if kind or any_missing else 0):
                    count += popcount(planes[kind, word] & merged[group, word])
                out[group, kind, variant] = count


@kernel
def sum_dosages(addresses: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    """`out` (k, 3) gets the number of missing dosages, and the sum and the sum of squares of the others.

    `mask` (n,) uint8 is 255 for each counted sample, else 0.
    """
    # Within a run this long the sums fit 32 bits, which doubles the width of the vectors.
    run = 1 << 15
    for variant in range(len(addresses)):
        row = row_at(addresses[variant], len(mask))
        out[variant, 0] = out[variant, 1] = out[variant, 2] = 0
        for start in range(0, len(mask), run):
            codes, counted = row[start : start + run], mask[start : start + run]
            missing = total = squares = np.int32(0)
            for sample in range(len(codes)):
                code = np.int32(codes[sample] & counted[sample])
                missing = np.int32(missing + np.int32(code == DOSAGE_MISSING))
                total = np.int32(total + code)
                squares = np.int32(squares + code * code)
            out[variant, 0] += missing
            out[variant, 1] += total - DOSAGE_MISSING * missing
            out[variant, 2] += squares - DOSAGE_MISSING**2 * missing


@kernel
def add_missing_calls(addresses: np.ndarray, out: np.ndarray) -> None:
    """Add each sample's missing calls to `out` (4, row bytes) int32, at [sample % 4, sample // 4]."""
    for variant in range(len(addresses)):
        row = row_at(addresses[variant], out.shape[1])
        for plane in range(4):
            counts = out[plane]
            for byte in range(len(row)):
                counts[byte] += (row[byte] >> (2 * plane)) & 3 == 1


@kernel
def checksums(addresses: np.ndarray, row_bytes: int) -> np.ndarray:
    """For each row, the sum of its words times odd numbers that differ with their places, modulo 2³²."""
    out, whole = np.empty(len(addresses), np.uint32), row_bytes // 4
    for variant in range(len(addresses)):
        row = row_at(addresses[variant], row_bytes)
        words = row_at(addresses[variant], 4 * whole).view(np.uint32)
        total = np.uint32(0)
        for byte in range(4 * whole, row_bytes):
            total = np.uint32(total * 257 + row[byte])
        for word in range(whole):
            total = np.uint32(total + words[word] * np.uint32(2 * word + 3))
        out[variant] = total
    return out
