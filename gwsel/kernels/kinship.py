"""Kinship by popcount.

`planes` is (samples, 2, words) uint64 with a bit a marker: whether the sample has the effect allele, and
whether it has the other one. A missing call, and padding, has neither.
"""

from collections.abc import Iterator

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.kernels.counts import popcount as popcount
from gwsel.kernels.isa import ISA, broadcast, filled
from gwsel.kernels.jit import kernel, row_at
from gwsel.kernels.tiles import I64, Writer, tile

WORD = 64
SCREEN_WORDS = 16
TILE = 8 * ISA.width  # samples screened at once: one bit each of a register
# The screen's homozygotes: of either allele at each marker. One further place, which no sample has, pads a list.
PLACES = 2 * SCREEN_WORDS * WORD + 1
# A count has this many bits, and takes in a run of places with the lowest of them.
_COUNT_BITS, _RUN_BITS = 8, 4
_RUN = 1 << _RUN_BITS
_SQUARES = 32


@kernel
def transpose_calls(addresses: np.ndarray, slots: np.ndarray, word: int, planes: np.ndarray) -> None:
    """Fill one word of `planes` from up to 64 rows of CALLS. `slots` has each stored sample's row, or -1."""
    # Each column is a square of bits: 64 variants by the two bits of 32 samples.
    squares = np.empty((WORD, _SQUARES), np.uint64)
    flat = squares.reshape(-1)
    for start in range(0, len(slots), 32 * _SQUARES):
        n_samples = min(32 * _SQUARES, len(slots) - start)
        squares.fill(0)
        for variant in range(len(addresses)):
            calls = row_at(addresses[variant] + start // 4, (n_samples + 31) // 32 * 8).view(np.uint64)
            for column in range(len(calls)):
                squares[variant, column] = calls[column] ^ np.uint64(0x5555555555555555)
        # Swap the off-diagonal quarters of ever smaller squares.
        mask = np.uint64(0xFFFFFFFF)
        for level in range(6):
            shift, size = np.uint64(32 >> level), (32 >> level) * _SQUARES
            for first in range(0, len(flat), 2 * size):
                upper, lower = flat[first : first + size], flat[first + size : first + 2 * size]
                for place in range(size):
                    swapped = ((upper[place] >> shift) ^ lower[place]) & mask
                    upper[place] ^= swapped << shift
                    lower[place] ^= swapped
            mask ^= mask << (shift >> np.uint64(1))
        for sample in range(n_samples):
            slot = slots[start + sample]
            if slot >= 0:
                planes[slot, 0, word] = squares[2 * (sample & 31), sample >> 5]
                planes[slot, 1, word] = squares[2 * (sample & 31) + 1, sample >> 5]


@kernel
def king(planes: np.ndarray, one: int, other: int) -> tuple[float, float]:
    """A pair's KING-robust kinship as plink2 has it, and the lesser of their counts of heterozygotes."""
    hets = other_hets = distance = np.uint64(0)
    for word in range(planes.shape[2]):
        a, b = planes[one, 0, word], planes[one, 1, word]
        c, d = planes[other, 0, word], planes[other, 1, word]
        called = (a | b) & (c | d)
        hets += popcount(a & b & called)
        other_hets += popcount(c & d & called)
        # The squared difference in copies is 1 where one allele is not shared, and 4 where neither is.
        distance += popcount(((a ^ c) | (b ^ d)) & called) + np.uint64(3) * popcount(
            (a ^ c) & (b ^ d) & called
        )
    fewer = float(min(hets, other_hets))
    return 0.5 - float(distance) / (4 * fewer), fewer


@kernel
def _lowest_bit(bits: np.uint64) -> int:
    return int(np.int64(popcount(~bits & (bits - np.uint64(1)))))


@kernel
def _list_homozygotes(planes: np.ndarray, sample: int, flipped: int, places: np.ndarray) -> int:
    """Fill `places` with those of a sample's homozygotes, or if `flipped` with their opposites. Returns how many."""
    count = 0
    for allele in range(2):
        for word in range(SCREEN_WORDS):
            bits = planes[sample, allele, word] & ~planes[sample, 1 - allele, word]
            while bits:
                places[count] = ((allele ^ flipped) * SCREEN_WORDS + word) * WORD + _lowest_bit(bits)
                count, bits = count + 1, bits & (bits - np.uint64(1))
    return count


@kernel
def fill_tile(planes: np.ndarray, start: int, bits: np.ndarray) -> None:
    """Set a bit in `bits` (PLACES, TILE / WORD) for each homozygote of the samples from `start` on."""
    places = np.empty(PLACES, np.uint16)
    for sample in range(min(TILE, len(planes) - start)):
        for index in range(_list_homozygotes(planes, start + sample, 0, places)):
            bits[places[index], sample // WORD] |= np.uint64(1) << np.uint64(sample % WORD)


@tile
def _screen(
    writer: Writer, bits: ir.Value, places: ir.Value, n_runs: ir.Value, limit: ir.Value, passed: ir.Value
) -> None:
    """Set a bit of `passed` for each sample of a tile that has at most `limit` of some runs of `places`.

    Each bit of the counts has a register (Harley and Seal's adder). They start so high that a failure overflows.
    """
    builder, register = writer.builder, ir.VectorType(I64, TILE // WORD)
    start = broadcast(builder, builder.sub(I64((1 << _COUNT_BITS) - 1), limit), register.count)
    starts = (
        builder.and_(builder.lshr(start, filled(start, bit)), filled(start, 1))
        for bit in range(_COUNT_BITS + 1)
    )
    *counts, failed = (
        cgutils.alloca_once_value(builder, builder.sub(filled(start, 0), each)) for each in starts
    )

    def add(count: ir.Value, one: ir.Value, other: ir.Value) -> ir.Value:
        """Returns the carry."""
        old, either = builder.load(count), builder.xor(one, other)
        builder.store(builder.xor(old, either), count)
        return builder.or_(builder.and_(one, other), builder.and_(old, either))

    def carry_into(bit: int, items: Iterator[ir.Value]) -> ir.Value:
        if not bit:
            return writer.load(
                writer.pointer(bits, (builder.zext(next(items), I64), register.count)), register
            )
        return add(counts[bit - 1], carry_into(bit - 1, items), carry_into(bit - 1, items))

    with cgutils.for_range(builder, n_runs) as run:
        carry = carry_into(_RUN_BITS, iter(writer.items(writer.pointer(places, (run.index, _RUN)), _RUN)))
        for count in counts[_RUN_BITS:]:
            carry = add(count, carry, filled(carry, 0))
        builder.store(builder.or_(builder.load(failed), carry), failed)
    writer.store(builder.not_(builder.load(failed)), passed)


@kernel
def _opposite_homozygotes(planes: np.ndarray, one: int, other: int, n_words: int) -> int:
    count = np.uint64(0)
    for word in range(n_words):
        a, b = planes[one, 0, word], planes[one, 1, word]
        c, d = planes[other, 0, word], planes[other, 1, word]
        count += popcount((a ^ b) & (a ^ c) & (b ^ d))
    return int(count)


@kernel
def search_pairs(
    planes: np.ndarray,
    tiles: np.ndarray,
    start: int,
    limits: tuple[int, int],
    least: tuple[float, float],
    partners: np.ndarray,
    kinships: np.ndarray,
) -> None:
    """Keep the closest later relatives of k samples from `start` in `partners` and `kinships` (k, most).

    `tiles` are from `fill_tile`. `limits` are the most opposite homozygotes in one and in two runs of SCREEN_WORDS.
    `least` is the least kinship, and the least kinship × √heterozygotes. `kinships` starts as zeros.
    """
    n_words, passed = min(2 * SCREEN_WORDS, planes.shape[2]), np.empty(TILE // WORD, np.uint64)
    places = np.empty((len(kinships), SCREEN_WORDS * WORD), np.uint16)
    n_runs = np.empty(len(kinships), np.int64)
    places.fill(PLACES - 1)
    for row in range(len(kinships)):
        n_runs[row] = -(-_list_homozygotes(planes, start + row, 1, places[row]) // _RUN)

    def compare(row: int, one: int, other: int) -> None:
        if one < other < len(planes) and _opposite_homozygotes(planes, one, other, n_words) <= limits[1]:
            kinship, hets = king(planes, one, other)
            if kinship >= least[0] and kinship * np.sqrt(hets) >= least[1]:
                weakest = 0
                for place in range(kinships.shape[1]):
                    if kinships[row, place] < kinships[row, weakest]:
                        weakest = place
                if kinship > kinships[row, weakest]:
                    partners[row, weakest], kinships[row, weakest] = other, kinship

    for index in range(start // TILE, len(tiles)):
        for row in range(len(kinships)):
            _screen(tiles[index], places[row], n_runs[row], limits[0], passed)
            for word, bits in enumerate(passed):
                while bits:
                    other = index * TILE + word * WORD + _lowest_bit(bits)
                    compare(row, start + row, other)
                    bits &= bits - np.uint64(1)
