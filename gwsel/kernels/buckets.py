"""Float products with many vectors, without a multiplication for each genotype.

Four hard calls make a byte, which chooses a sum from a table (the method of the Four Russians). For X·B they are one
sample's calls at four variants, and for XᵀV one variant's calls in four samples.
Most imputed variants are rare, so dosages cost only the samples that carry some of the minor allele.
The vectors lie side by side, as `side_by_side` lays them out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT
from gwsel.kernels.isa import I8, broadcast
from gwsel.kernels.jit import kernel, row_at
from gwsel.kernels.missing import WORD, rows_adder, uncalled
from gwsel.kernels.products import aligned_zeros, fill_tile
from gwsel.kernels.tiles import I64, Writer, tile

LANES = 16
# Few of a table's entries are in use, so this many tables stay in the first cache.
_TABLES = 6
# Those entries lie alike in all tables, so a gap between two tables spreads them over the cache.
_ENTRIES = 256 + 7
# The samples, or the rows, that share the making of a table.
_SPAN, _ROWS = 8192, 1024
# The words of a row that are summed in float32.
_WORDS = 32
# Over this many samples the vectors stay in cache, and float32 sums stay short.
_CARRIERS_SPAN = 2048


def side_by_side(n_vectors: int, n_samples: int, dtype: type) -> np.ndarray:
    """Zeros (groups, samples in whole words, LANES)."""
    return aligned_zeros((-(-n_vectors // LANES), -(-n_samples // WORD) * WORD, LANES), dtype)


def _looking_up(n_tables: int, n_entries: int, step: int, place: Callable[[int, int], int]) -> Any:
    """A tile `(codes, count, tables, sums)`, which adds an entry of each table to each of `count` fours of `sums`.

    The codes of a four lie `step` bytes after those of the last, each at the `place` of its table and its turn.
    """

    @tile
    def add_entries(
        writer: Writer, codes: ir.Value, count: ir.Value, tables: ir.Value, sums: ir.Value
    ) -> None:
        builder, lanes = writer.builder, ir.VectorType(writer.elements[-1], LANES)
        with cgutils.for_range(builder, count) as four:
            for turn in range(4):
                total = writer.load(
                    own := writer.pointer(sums, (four.index, 4 * LANES), (turn, LANES)), lanes
                )
                for table in range(n_tables):
                    code = builder.load(writer.pointer(codes, (four.index, step), (place(table, turn), 1)))
                    entry = writer.pointer(
                        tables, (table, n_entries * LANES), (builder.zext(code, I64), LANES)
                    )
                    total = builder.fadd(total, writer.load(entry, lanes))
                writer.store(total, own)

    return add_entries


@tile
def _fill_by_calls(writer: Writer, table: ir.Value, halves: ir.Value) -> None:
    """Set each of 256 entries to that of its low four bits in `halves[0]` plus that of its high ones in `halves[1]`."""
    builder, lanes = writer.builder, ir.VectorType(writer.elements[-1], LANES)
    with cgutils.for_range(builder, I64(16)) as high:
        part = writer.load(writer.pointer(halves, (16, LANES), (high.index, LANES)), lanes)
        for low in range(16):
            total = builder.fadd(part, writer.load(writer.pointer(halves, (low, LANES)), lanes))
            writer.store(total, writer.pointer(table, (high.index, 16 * LANES), (low, LANES)))


@tile
def _fill_by_copies(writer: Writer, tables: ir.Value, vectors: ir.Value) -> None:
    """Fill eight `tables` (81, LANES), each with the sums of none, one or two times each of four `vectors`."""
    builder, lanes = writer.builder, ir.VectorType(writer.elements[-1], LANES)
    with cgutils.for_range(builder, I64(8)) as table:
        values = [
            writer.load(writer.pointer(vectors, (table.index, 4 * LANES), (each, LANES)), lanes)
            for each in range(4)
        ]
        sums = [lanes(None)]
        for code in range(81):
            if code:
                digit = next(digit for digit in range(4) if code // 3**digit % 3)
                sums.append(builder.fadd(sums[code - 3**digit], values[digit]))
            writer.store(sums[code], writer.pointer(tables, (table.index, 81 * LANES), (code, LANES)))


# The planes of codes lie this many bytes apart, so that they do not compete for the same lines of the cache.
_STRIDE = _SPAN // 4 + 64
_add_to_samples = _looking_up(_TABLES, _ENTRIES, 1, lambda table, turn: (4 * table + turn) * _STRIDE)
_add_to_variants = _looking_up(8, 81, 32, lambda table, turn: 8 * turn + table)
_sum_rows = rows_adder(LANES)


@kernel
def _combine(rows: np.ndarray, first: int, n_samples: int, codes: np.ndarray) -> None:
    """Fill `codes` (_TABLES, 4, _STRIDE): for each four `rows`, a byte for each sample, by its place in a row's."""
    pairs, nibbles = np.uint64(0x3333333333333333), np.uint64(0x0F0F0F0F0F0F0F0F)
    two, four, out, size = np.uint64(2), np.uint64(4), codes.view(np.uint64), n_samples // 4
    for table in range(_TABLES):
        a = row_at(rows[4 * table] + first // 4, size).view(np.uint64)
        b = row_at(rows[4 * table + 1] + first // 4, size).view(np.uint64)
        c = row_at(rows[4 * table + 2] + first // 4, size).view(np.uint64)
        d = row_at(rows[4 * table + 3] + first // 4, size).view(np.uint64)
        for word in range(len(a)):
            swap = ((a[word] >> two) ^ b[word]) & pairs
            even, odd = a[word] ^ (swap << two), b[word] ^ swap
            swap = ((c[word] >> two) ^ d[word]) & pairs
            next_even, next_odd = c[word] ^ (swap << two), d[word] ^ swap
            swap = ((even >> four) ^ next_even) & nibbles
            out[table, 0, word], out[table, 2, word] = even ^ (swap << four), next_even ^ swap
            swap = ((odd >> four) ^ next_odd) & nibbles
            out[table, 1, word], out[table, 3, word] = odd ^ (swap << four), next_odd ^ swap


@kernel
def _value(code: int, mean: float) -> float:
    return 0.0 if code == 1 else (2 if code == 0 else 3 - code) - mean


@tile
def _prefetch(writer: Writer, address: ir.Value) -> None:
    for line in range(_WORDS // 8):
        writer.prefetch(writer.pointer(writer.builder.inttoptr(address, I8.as_pointer()), (line, 64)))


@kernel
def _minor_copies(
    addresses: np.ndarray, means: np.ndarray, first: int, count: int, codes: np.ndarray
) -> None:
    """Fill `codes` (words, rows) from `count` words of each row, from word `first` on.

    A byte has the four digits, in base 3, that are its samples' copies of the minor allele. A missing call has none.
    """
    one, lows, own = np.uint64(1), np.uint64(0x5555555555555555), np.empty(_WORDS, np.uint64)
    pairs, nibbles = np.uint64(0x3333333333333333), np.uint64(0x0F0F0F0F0F0F0F0F)
    for row in range(len(addresses)):
        _prefetch(addresses[min(row + 8, len(addresses) - 1)] + 8 * first)
        words, flip = (
            row_at(addresses[row] + 8 * first, 8 * count).view(np.uint64),
            lows * np.uint64(means[row] <= 1),
        )
        for word in range(count):
            low, high = words[word] & lows, words[word] >> one & lows
            copies = high & ~low | ((low ^ flip) & (high ^ flip)) << one
            copies -= copies >> np.uint64(2) & pairs
            own[word] = copies - np.uint64(7) * (copies >> np.uint64(4) & nibbles)
        for word in range(count):
            codes[word, row] = own[word]


@kernel
def _offsets(
    addresses: np.ndarray, means: np.ndarray, vectors: np.ndarray, totals: np.ndarray, out: np.ndarray
) -> None:
    """`out` (rows, groups, LANES) gets what centring adds to the products with the minor allele's copies."""
    places = np.empty(vectors.shape[1], np.int32)
    for sample in range(len(places)):
        places[sample] = sample
    samples, ends = np.empty(6 * len(places), np.int32), np.zeros(len(addresses) + 1, np.int64)
    absent, first = np.empty(LANES), 0
    for last in range(len(addresses)):
        ends[last + 1] = ends[last] + uncalled(
            4, addresses[last], places, samples[ends[last] : ends[last] + 2 * len(places)]
        )
        if ends[last + 1] < 4 * len(places) and last + 1 < len(addresses):
            continue
        # Many rows take their turns with one group, which then stays in the cache.
        for group in range(len(vectors)):
            for row in range(first, last + 1):
                _sum_rows(samples[ends[row] :], ends[row + 1] - ends[row], vectors[group], absent)
                for lane in range(LANES):
                    out[row, group, lane] = min(means[row], 2 - means[row]) * (
                        absent[lane] - totals[group, lane]
                    )
        first, ends[last + 1] = last + 1, 0


@kernel
def _tdot(
    addresses: np.ndarray, means: np.ndarray, vectors: np.ndarray, totals: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """(rows, groups, LANES): the products with the minor allele, centred. `room` holds the tables and the sums."""
    tables, sums, codes = room[: 8 * 81], room[8 * 81 :], np.zeros((_WORDS, _ROWS + 8), np.uint64)
    out, n_words = np.empty((len(addresses), len(vectors), LANES)), vectors.shape[1] // 32
    for start in range(0, len(addresses), _ROWS):
        rows, centres, own = addresses[start : start + _ROWS], means[start:], out[start:]
        _offsets(rows, centres, vectors, totals, own)
        for first in range(0, n_words, _WORDS):
            count = min(_WORDS, n_words - first)
            _minor_copies(rows, centres, first, count, codes)
            for group in range(len(vectors)):
                sums[: len(rows) + 3].fill(0)
                for word in range(count):
                    _fill_by_copies(tables, vectors[group, 32 * (first + word)])
                    _add_to_variants(codes[word].view(np.uint8), -(-len(rows) // 4), tables, sums)
                for row in range(len(rows)):
                    for lane in range(LANES):
                        own[row, group, lane] += sums[row, lane]
    return out


@kernel
def _dot(
    addresses: np.ndarray, means: np.ndarray, coefficients: np.ndarray, tables: np.ndarray, out: np.ndarray
) -> None:
    rows, codes = np.empty(4 * _TABLES, np.int64), np.empty((_TABLES, 4, _STRIDE), np.uint8)
    halves = np.empty((_TABLES, 2, 16, LANES), out.dtype)
    for first in range(0, out.shape[1], _SPAN):
        count = min(_SPAN, out.shape[1] - first)
        for start in range(0, len(addresses), len(rows)):
            fill_tile(addresses, start, rows)
            _combine(rows, first, count, codes)
            for group in range(len(out)):
                halves.fill(0)
                for row in range(min(len(rows), len(addresses) - start)):
                    for nibble in range(16):
                        value = _value(nibble >> 2 * (row & 1) & 3, means[start + row])
                        for lane in range(LANES):
                            halves[row >> 2, row >> 1 & 1, nibble, lane] += (
                                value * coefficients[group, start + row, lane]
                            )
                for table in range(_TABLES):
                    _fill_by_calls(tables[table], halves[table])
                _add_to_samples(codes, count // 4, tables, out[group, first])


def tdot(vectors: np.ndarray, totals: np.ndarray, addresses: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(whole groups of vectors, rows) float64: the products of centred rows with `vectors` that are side by side.

    `totals` (groups, LANES) are their sums."""
    out = _tdot(addresses, means, vectors, totals, aligned_zeros((8 * 81 + _ROWS, LANES), vectors.dtype))
    out[means > 1] *= -1
    return out.reshape(len(addresses), len(vectors) * LANES).T


def dot(
    n_samples: int, dtype: type, addresses: np.ndarray, means: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """The products, side by side, of centred rows with `coefficients` (C, rows)."""
    out = side_by_side(len(coefficients), n_samples, dtype)
    padded = np.pad(coefficients, ((0, -len(coefficients) % LANES), (0, 0)))
    grouped = np.ascontiguousarray(padded.reshape(len(out), LANES, len(addresses)).transpose(0, 2, 1))
    _dot(addresses, means, grouped, aligned_zeros((_TABLES, _ENTRIES, LANES), dtype), out)
    return out


@tile
def _sum_carriers(writer: Writer, address: ir.Value, usual: ir.Value, *arguments: ir.Value) -> None:
    """`(address, usual, count, factors, vectors, out)`: over `count` words of samples, `out` gets the sum of the
    values of those whose byte is not the `usual` one, each times its byte's factor."""
    (count, factors, vectors, out), builder = arguments, writer.builder
    lanes, row = ir.VectorType(ir.FloatType(), LANES), builder.inttoptr(address, I8.as_pointer())
    total, left = cgutils.alloca_once_value(builder, lanes(None)), cgutils.alloca_once(builder, I64)
    usuals = broadcast(builder, builder.trunc(usual, I8), WORD)
    with cgutils.for_range(builder, count) as word:
        codes = writer.pointer(row, (word.index, WORD))
        carriers = builder.bitcast(builder.icmp_unsigned("!=", writer.load(codes, usuals.type), usuals), I64)
        builder.store(carriers, left)
        with cgutils.for_range(builder, builder.ctpop(carriers)):
            bits = builder.load(left)
            sample = builder.cttz(bits, cgutils.true_bit)
            builder.store(builder.and_(bits, builder.sub(bits, I64(1))), left)
            code = builder.zext(builder.load(writer.pointer(codes, (sample, 1))), I64)
            factor = broadcast(builder, builder.load(writer.pointer(factors, (code, 1))), LANES)
            values = writer.load(writer.pointer(vectors, (word.index, WORD * LANES), (sample, LANES)), lanes)
            term = builder.fmul(factor, values, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    writer.store(builder.load(total), out)


@kernel
def carriers_tdot(
    addresses: np.ndarray, means: np.ndarray, vectors: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """(rows, LANES): centred DOSAGES times float32 `vectors` (samples in whole words, LANES), with sums `totals`."""
    out, part = np.empty((len(addresses), LANES)), np.empty(LANES, np.float32)
    # The copies that each byte stands for, beyond none and beyond two.
    beyond = np.empty((2, 256), np.float32)
    for code in range(256):
        beyond[0, code], beyond[1, code] = code / DOSAGE_UNIT, (code - 2 * DOSAGE_UNIT) / DOSAGE_UNIT
    for first in range(0, len(vectors), _CARRIERS_SPAN):
        count = min(_CARRIERS_SPAN, len(vectors) - first) // WORD
        for row in range(len(addresses)):
            side = int(means[row] > 1)
            beyond[side, DOSAGE_MISSING] = mean = means[row] - 2 * side
            _sum_carriers(
                addresses[row] + first, 2 * DOSAGE_UNIT * side, count, beyond[side], vectors[first], part
            )
            for lane in range(LANES):
                out[row, lane] = part[lane] + (out[row, lane] if first else -mean * totals[lane])
    return out
