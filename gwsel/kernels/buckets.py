"""Float products with many vectors, without a multiplication for each genotype.

One sample's hard calls at four variants make a byte. For X·B that byte chooses one of 256 sums of coefficients, and
for XᵀV one of 256 buckets to which the sample's values are added (the mailman algorithm of Liberty and Zucker 2009).
Most imputed variants are rare, so dosages cost only the samples that carry some of the minor allele.
The vectors lie side by side, as `side_by_side` lays them out.
"""

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT
from gwsel.kernels.isa import I8, broadcast
from gwsel.kernels.jit import kernel, row_at
from gwsel.kernels.products import aligned_zeros, fill_tile
from gwsel.kernels.tiles import I64, Writer, tile

LANES = 16
# Few of a table's entries are in use, so this many tables stay in the first cache.
_TABLES = 6
# The samples that share the making of a table. A bucket's sum in float32 loses digits if they are more.
_SPAN = 8192
# The samples that one mask of bits covers. Over a span the vectors stay in cache, and float32 sums stay short.
WORD, _CARRIERS_SPAN = 64, 2048


def side_by_side(n_vectors: int, n_samples: int, dtype: type) -> np.ndarray:
    """Zeros (groups, samples in whole words, LANES)."""
    return aligned_zeros((-(-n_vectors // LANES), -(-n_samples // 32) * 32, LANES), dtype)


@tile
def _visit(writer: Writer, transposed: ir.Value, *arguments: ir.Value) -> None:
    """`(transposed, codes, count, tables, vectors)`: for `count` fours of samples, add each one's values to its
    entries of the `tables` if `transposed`, and else those entries to its values."""
    (codes, count, tables, vectors), builder = arguments, writer.builder
    lanes = ir.VectorType(writer.elements[-1], LANES)
    for is_transposed in writer.cases(transposed, (0, 1)):
        with cgutils.for_range(builder, count) as byte:
            for plane in range(4):
                place = writer.pointer(vectors, (byte.index, 4 * LANES), (plane, LANES))
                values = writer.load(place, lanes)
                for table in range(_TABLES):
                    code = builder.load(writer.pointer(codes, (byte.index, 1), (4 * table + plane, _STRIDE)))
                    entry = writer.pointer(tables, (table, 256 * LANES), (builder.zext(code, I64), LANES))
                    total = builder.fadd(writer.load(entry, lanes), values)
                    if is_transposed:
                        writer.store(total, entry)
                    else:
                        values = total
                if not is_transposed:
                    writer.store(values, place)


# The planes of codes lie this many bytes apart, so that they do not compete for the same lines of the cache.
_STRIDE = _SPAN // 4 + 64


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


@kernel
def _tdot(addresses: np.ndarray, means: np.ndarray, vectors: np.ndarray, tables: np.ndarray) -> np.ndarray:
    rows, codes = np.empty(4 * _TABLES, np.int64), np.empty((_TABLES, 4, _STRIDE), np.uint8)
    out, halves = np.zeros((len(vectors), len(addresses), LANES)), np.empty((2, 16, LANES), vectors.dtype)
    for first in range(0, vectors.shape[1], _SPAN):
        count = min(_SPAN, vectors.shape[1] - first)
        for start in range(0, len(addresses), len(rows)):
            fill_tile(addresses, start, rows)
            _combine(rows, first, count, codes)
            for group in range(len(vectors)):
                tables.fill(0)
                _visit(1, codes, count // 4, tables, vectors[group, first])
                for row in range(min(len(rows), len(addresses) - start)):
                    if row % 4 == 0:
                        halves.fill(0)
                        _add_buckets(tables[row // 4], halves)
                    for nibble in range(16):
                        value = _value(nibble >> 2 * (row & 1) & 3, means[start + row])
                        for lane in range(LANES):
                            out[group, start + row, lane] += value * halves[row >> 1 & 1, nibble, lane]
    return out


@tile
def _add_buckets(writer: Writer, table: ir.Value, halves: ir.Value) -> None:
    """Add each of 256 entries to that of its low four bits in `halves[0]`, and of its high ones in `halves[1]`."""
    builder, lanes = writer.builder, ir.VectorType(writer.elements[-1], LANES)
    with cgutils.for_range(builder, I64(16)) as nibble:
        for half, (own, other) in enumerate(((LANES, 16 * LANES), (16 * LANES, LANES))):
            place = writer.pointer(halves, (half, 16 * LANES), (nibble.index, LANES))
            total = writer.load(place, lanes)
            for rest in range(16):
                entry = writer.pointer(table, (nibble.index, own), (rest, other))
                total = builder.fadd(total, writer.load(entry, lanes))
            writer.store(total, place)


@tile
def _fill_table(writer: Writer, table: ir.Value, halves: ir.Value) -> None:
    """Set each of 256 entries to that of its low four bits in `halves[0]` plus that of its high ones in `halves[1]`."""
    builder, lanes = writer.builder, ir.VectorType(writer.elements[-1], LANES)
    with cgutils.for_range(builder, I64(16)) as high:
        part = writer.load(writer.pointer(halves, (16, LANES), (high.index, LANES)), lanes)
        for low in range(16):
            total = builder.fadd(part, writer.load(writer.pointer(halves, (low, LANES)), lanes))
            writer.store(total, writer.pointer(table, (high.index, 16 * LANES), (low, LANES)))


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
                    _fill_table(tables[table], halves[table])
                _visit(0, codes, count // 4, tables, out[group, first])


def tdot(vectors: np.ndarray, addresses: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(whole groups of vectors, rows) float64: the products of centred rows with `vectors` that are side by side."""
    out = _tdot(addresses, means, vectors, aligned_zeros((_TABLES, 256, LANES), vectors.dtype))
    return out.transpose(0, 2, 1).reshape(len(vectors) * LANES, len(addresses))


def dot(
    n_samples: int, dtype: type, addresses: np.ndarray, means: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """The products, side by side, of centred rows with `coefficients` (C, rows)."""
    out = side_by_side(len(coefficients), n_samples, dtype)
    padded = np.pad(coefficients, ((0, -len(coefficients) % LANES), (0, 0)))
    grouped = np.ascontiguousarray(padded.reshape(len(out), LANES, len(addresses)).transpose(0, 2, 1))
    _dot(addresses, means, grouped, aligned_zeros((_TABLES, 256, LANES), dtype), out)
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
