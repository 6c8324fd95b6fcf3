"""Products in small integers, which are several times faster than those in floats.

A vector is rounded to one signed byte a sample, its digit. Its product with the genotypes is then exact, except that
a missing call counts for a rounded mean.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.caching import cached_property
from gwsel.kernels.encoding import DOSAGE_MISSING, Encoding
from gwsel.kernels.isa import I8, I16, I32, ISA, broadcast, constant, filled
from gwsel.kernels.jit import kernel
from gwsel.kernels.products import aligned_zeros, fill_tile
from gwsel.kernels.tiles import COPIES, I64, MISSING_CODE, Writer, tile

WIDTH, _ROWS, _VECTORS, _DIGIT_BYTES = (
    ISA.width,
    max(ISA.integer_tile),
    len(ISA.integer_tile),
    ISA.digit_bytes,
)
_REGISTER = ir.VectorType(I8, WIDTH)
# No int32 sum over this many samples overflows.
_LONGEST_SPAN = 32768
# So many rows share one reading of a span's digits, of so many vectors.
_ROWS_IN_A_CHUNK, AT_ONCE = 64, 12
# So many rows of X·b share one step of rounding, and their pairs of digits fill a byte.
_ROWS_IN_A_SUM, _DIGIT = 32, 63


@tile
def _multiply(writer: Writer, encoding: ir.Value, count: ir.Value, *arguments: ir.Value) -> None:
    """`(encoding, count, addresses, unit, fills, digits, stride, hop, first, last, block)`.

    It sets the int32 `block` (_ROWS, _VECTORS) to Xᵀ·digits of `count` vectors over steps `first` to `last`, where
    a step is one register of every `hop` of a row. X is not centred: a hard call counts `unit` for each copy, and a
    missing one the row's byte of `fills`. `digits` is (steps, vectors, samples in a byte, WIDTH), with steps `stride`
    apart. `addresses` goes on with as many upcoming rows, which are fetched meanwhile.
    """
    for case in writer.cases(encoding, Encoding):
        for n_vectors in writer.cases(count, range(1, _VECTORS + 1)):
            with cgutils.for_range(writer.builder, I64(_ROWS // ISA.integer_tile[n_vectors - 1])) as turn:
                _write_product(writer, case, n_vectors, turn.index, *arguments)


def _write_product(writer: Writer, encoding: Encoding, n_vectors: int, *arguments: ir.Value) -> None:
    turn, addresses, unit, fills, digits, stride, hop, first, last, block = arguments
    builder, planes, n_rows = writer.builder, encoding.value, ISA.integer_tile[n_vectors - 1]
    rows = writer.rows(writer.pointer(addresses, (turn, n_rows)), 2 * n_rows)
    missing = [
        broadcast(builder, fill, WIDTH)
        for fill in writer.items(writer.pointer(fills, (turn, n_rows)), n_rows)
    ]
    is_missing = constant(ir.IntType(1), [lane % 4 == MISSING_CODE for lane in range(WIDTH)])
    copies = builder.mul(
        constant(I8, COPIES * (WIDTH // 4)), broadcast(builder, builder.trunc(unit, I8), WIDTH)
    )
    tables = [builder.select(is_missing, fill, copies) for fill in missing]
    sums = {
        cell: cgutils.alloca_once_value(builder, constant(I32, [0] * (WIDTH // 4)))
        for cell in product(range(n_rows), range(n_vectors))
    }

    def decode(row: int, stored: ir.Value, plane: int) -> ir.Value:
        if encoding is Encoding.CALLS:
            return ISA.decode_plane(builder, tables[row], stored, plane)
        return builder.select(
            builder.icmp_unsigned("==", stored, filled(stored, DOSAGE_MISSING)), missing[row], stored
        )

    with cgutils.for_range(builder, last, start=first) as loop:
        step, place = (
            writer.pointer(digits, (builder.mul(loop.index, stride), 1)),
            (builder.mul(loop.index, hop), WIDTH),
        )
        stored = [writer.load(writer.pointer(row, place), _REGISTER) for row in rows[:n_rows]]
        for row in rows[n_rows:]:
            writer.prefetch(writer.pointer(row, place))
        for start in range(0, planes, ISA.planes_at_once):
            for (row, column), cell in sums.items():
                pairs = [
                    (
                        decode(row, stored[row], plane),
                        writer.load(writer.pointer(step, (column * planes + plane, WIDTH)), _REGISTER),
                    )
                    for plane in range(start, min(planes, start + ISA.planes_at_once))
                ]
                builder.store(ISA.multiply_add(builder, builder.load(cell), pairs), cell)
    for (row, column), cell in sums.items():
        total = writer.total(builder.load(cell), builder.add)
        writer.store(total, writer.pointer(block, (turn, n_rows * _VECTORS), (row * _VECTORS + column, 1)))


@kernel
def _tdot(
    addresses: np.ndarray,
    means: np.ndarray,
    unit: int,
    digits: np.ndarray,
    hop: int,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` (C, rows) gets `factors[0]` times each uncentred product, less `factors[1]` times the row's mean."""
    (steps, n_vectors, planes, _), stride = digits.shape, digits.strides[0]
    at_once = min(n_vectors, AT_ONCE)
    span = min(_DIGIT_BYTES // at_once, _LONGEST_SPAN) // (WIDTH * planes)
    rows, fills = np.empty(_ROWS_IN_A_CHUNK + _ROWS, np.int64), np.empty(_ROWS_IN_A_CHUNK, np.uint8)
    block, sums = np.empty((_ROWS, _VECTORS), np.int32), np.empty((_ROWS_IN_A_CHUNK, n_vectors), np.int64)
    for chunk in range(0, len(addresses), _ROWS_IN_A_CHUNK):
        count = min(_ROWS_IN_A_CHUNK, len(addresses) - chunk)
        fill_tile(addresses, chunk, rows)
        for row in range(_ROWS_IN_A_CHUNK):
            fills[row] = np.rint(means[chunk + min(row, count - 1)] * unit)
        sums.fill(0)
        for first in range(0, steps, span):
            last = min(first + span, steps)
            for group in range(0, n_vectors, at_once):
                for start in range(0, count, _ROWS):
                    for column in range(group, min(group + at_once, n_vectors), _VECTORS):
                        width, own = min(_VECTORS, n_vectors - column), digits[0, column]
                        _multiply(
                            planes,
                            width,
                            rows[start:],
                            unit,
                            fills[start:],
                            own,
                            stride,
                            hop,
                            first,
                            last,
                            block,
                        )
                        for row in range(_ROWS):
                            for offset in range(width):
                                sums[start + row, column + offset] += block[row, offset]
        for column in range(n_vectors):
            for row in range(count):
                total = sums[row, column] * factors[0, column]
                out[column, chunk + row] = total - means[chunk + row] * factors[1, column]


@kernel
def round_vectors(
    vectors: np.ndarray, samples: np.ndarray, limit: int, digits: np.ndarray, rounded: np.ndarray
) -> np.ndarray:
    """Round `vectors` (C, n) to `digits` within ±`limit`, at the positions `samples`. Returns each one's step."""
    steps = np.zeros(len(vectors))
    for row in range(len(vectors)):
        # Numbers that are not negative are in the order of their bits, and that maximum vectorises.
        bits, peak = vectors[row].view(np.int64), 0
        for sample in range(len(bits)):
            peak = max(peak, bits[sample] & 0x7FFFFFFFFFFFFFFF)
        steps.view(np.int64)[row] = peak
        steps[row] /= limit
        inverse = 1 / steps[row] if steps[row] > 1e-300 else 0.0
        for sample in range(len(bits)):
            digit = np.rint(vectors[row, sample] * inverse)
            digits[row, np.uint64(samples[sample])], rounded[row, sample] = digit, digit * steps[row]
    return steps


@kernel
def _interleave(flat: np.ndarray, digits: np.ndarray) -> None:
    planes = digits.shape[2]
    for vector in range(len(flat)):
        for step in range(len(digits)):
            source, own = flat[vector, step * WIDTH * planes :], digits[step, vector]
            if planes == 4 and len(source) >= 4 * WIDTH:
                for lane in range(WIDTH):
                    for plane in range(4):
                        own[plane, lane] = source[4 * lane + plane]
            else:
                for plane in range(planes):
                    for lane in range(min(WIDTH, -((plane - len(source)) // planes))):
                        own[plane, lane] = source[lane * planes + plane]


class IntegerProduct:
    """Centred rows times the vectors `digits` (C, n) × `steps` (C,), in exact integer arithmetic.

    One allele copy is `unit`, and a missing call is the mean rounded to a whole number of those.
    """

    def __init__(self, encoding: Encoding, unit: int, digits: np.ndarray, steps: np.ndarray) -> None:
        self.encoding, self.unit, self.digits, self.steps = encoding, unit, digits, steps
        self.factors = np.array([steps / unit, steps * digits.sum(axis=1, dtype=np.int64)])

    @cached_property
    def interleaved(self) -> np.ndarray:
        """The digits in the order in which this CPU's tile decodes the samples."""
        (count, n_samples), planes = self.digits.shape, self.encoding.value
        ordered = aligned_zeros((-(-n_samples // (WIDTH * planes)), count, planes, WIDTH), np.int8)
        _interleave(self.digits, ordered)
        return ordered

    def __call__(self, addresses: np.ndarray, means: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.digits), len(addresses)), np.float32)
        _tdot(addresses, means, self.unit, self.interleaved, 1, self.factors, out)
        return out


@tile
def _decode_row(writer: Writer, *arguments: ir.Value) -> None:
    """`(address, table, counted, steps, hop, digits, stride, total)`: calls as bytes of `table`, masked and summed."""
    (address, table, counted, steps, hop, digits, stride, total), builder = arguments, writer.builder
    row, table = builder.inttoptr(address, I8.as_pointer()), writer.load(table, ir.VectorType(I8, 4))
    sums = cgutils.alloca_once_value(builder, constant(I32, [0] * (WIDTH // 4)))
    with cgutils.for_range(builder, steps) as step:
        place = builder.mul(step.index, hop)
        stored = writer.load(writer.pointer(row, (place, WIDTH)), _REGISTER)
        for plane in range(4):
            mask = writer.load(writer.pointer(counted, (place, 4 * WIDTH), (plane, WIDTH)), _REGISTER)
            values = builder.and_(ISA.decode_plane(builder, table, stored, plane), mask)
            writer.store(values, writer.pointer(digits, (builder.mul(step.index, stride), 1), (plane, WIDTH)))
            builder.store(ISA.multiply_add(builder, builder.load(sums), [(filled(values, 1), values)]), sums)
    writer.store(writer.total(builder.load(sums), builder.add), total)


@kernel
def _cross(
    left: tuple[Any, ...],
    right: tuple[Any, ...],
    counted: np.ndarray,
    unit: int,
    hop: int,
    is_upper: bool,
    room: np.ndarray,
) -> np.ndarray:
    out, steps = np.zeros((len(left[0]), len(right[0])), np.float32), -(-len(counted) // hop)
    total, table, factors = np.empty(1, np.int32), np.zeros(4, np.int8), np.empty((2, AT_ONCE))
    for start in range(0, len(out), AT_ONCE):
        count, first = min(AT_ONCE, len(out) - start), start * is_upper
        digits = room[: steps * count * 4 * WIDTH].reshape(steps, count, 4, WIDTH)
        for row in range(count):
            fill = np.rint(left[1][start + row] * unit)
            table[0], table[2], table[3] = 2 * unit - fill, unit - fill, -fill
            _decode_row(
                left[0][start + row], table, counted, steps, hop, digits[0, row], digits.strides[0], total
            )
            factors[0, row], factors[1, row] = 1 / unit**2, total[0] / unit
        part = np.empty((count, out.shape[1] - first), np.float32)
        _tdot(right[0][first:], right[1][first:], unit, digits, hop, factors, part)
        for row in range(count):
            for column in range(part.shape[1]):
                out[start + row, first + column] = part[row, column]
    return out


def cross(
    left: tuple[np.ndarray, np.ndarray],
    right: tuple[np.ndarray, np.ndarray],
    counted: np.ndarray,
    unit: int,
    hop: int,
    is_upper: bool = False,
) -> np.ndarray:
    """(left, right): the products of rows of CALLS, each given as addresses and means; or their upper half.

    The left rows are centred on their rounded means. `counted` is the `interleaved` digits -1 and 0 of the samples.
    Only one register of every `hop` of a row takes part.
    """
    room = aligned_zeros((min(len(left[0]), AT_ONCE) * counted[::hop].size,), np.int8)
    return _cross(left, right, counted, unit, hop, is_upper, room)


@tile
def _add_pairs(writer: Writer, *arguments: Any) -> None:
    """`(addresses, tables, scale, first, last, out)`: add `scale` times the rows' entries of `tables` to `out`.

    Two rows' calls make four bits, which choose one of that pair's 16 bytes. `out` is float32, shaped (steps, 4, 2,
    WIDTH / 2): by the call's place in its byte, and then even bytes before odd ones.
    """
    addresses, tables, scale, first, last, out = arguments
    builder, words = writer.builder, constant(I16, [0] * (WIDTH // 2))
    scales = broadcast(builder, builder.load(scale), WIDTH // 2)

    upcoming, fetched = (cgutils.alloca_once_value(builder, I64(0)) for _ in range(2))

    def bits(value: ir.Value, shift: int, mask: int) -> ir.Value:
        return builder.and_(builder.lshr(value, filled(value, shift)), filled(value, mask))

    with cgutils.for_range(builder, last, start=first) as step:
        # Bytes are added as words. The sum of the high bytes alone then gives that of the low ones.
        sums = [[cgutils.alloca_once_value(builder, words) for _ in range(2)] for _ in range(4)]
        with cgutils.for_range(builder, first.type(_ROWS_IN_A_SUM // 2)) as pair:
            rows = writer.rows(writer.pointer(addresses, (pair.index, 2)), 2)
            one, other = (writer.load(writer.pointer(row, (step.index, WIDTH)), words.type) for row in rows)
            # The next rows are fetched one after another, which is how memory is fastest.
            line = builder.load(fetched)
            (ahead,) = writer.rows(
                writer.pointer(addresses, (_ROWS_IN_A_SUM, 1), (builder.load(upcoming), 1)), 1
            )
            for offset in range(0, 2 * WIDTH, 64):
                writer.prefetch(writer.pointer(ahead, (line, WIDTH), (offset, 1)))
            is_done = builder.icmp_signed(">=", line := builder.add(line, I64(2)), last)
            builder.store(builder.select(is_done, I64(0), line), fetched)
            builder.store(builder.add(builder.load(upcoming), builder.zext(is_done, I64)), upcoming)
            swap = builder.and_(builder.xor(builder.lshr(one, filled(one, 2)), other), filled(one, 0x3333))
            merged = builder.xor(one, builder.shl(swap, filled(swap, 2))), builder.xor(other, swap)
            table = writer.load(writer.pointer(tables, (pair.index, 16)), ir.VectorType(I8, 16))
            for plane, (whole, high) in enumerate(sums):
                codes = builder.bitcast(bits(merged[plane % 2], 4 * (plane // 2), 0x0F0F), _REGISTER)
                found = builder.bitcast(ISA.choose(builder, table, codes), words.type)
                builder.store(builder.add(builder.load(whole), found), whole)
                builder.store(builder.add(builder.load(high), builder.lshr(found, filled(found, 8))), high)
        for plane, (whole, high) in enumerate(sums):
            odd = builder.load(high)
            for parity, total in enumerate(
                (builder.sub(builder.load(whole), builder.shl(odd, filled(odd, 8))), odd)
            ):
                place = writer.pointer(out, (step.index, 4 * WIDTH), (2 * plane + parity, WIDTH // 2))
                added = builder.fmul(builder.uitofp(total, scales.type), scales, flags=("contract",))
                writer.store(builder.fadd(writer.load(place, scales.type), added, flags=("contract",)), place)


@kernel
def dot(addresses: np.ndarray, means: np.ndarray, coefficients: np.ndarray, out: np.ndarray) -> None:
    """Round `coefficients` in place, and add their product with the centred rows of CALLS to `out` (n,)."""
    steps, offsets = -(-len(out) // (4 * WIDTH)), np.empty(len(addresses))
    sums, scale = np.zeros((steps, 4, 2, WIDTH // 2), np.float32), np.empty(1, np.float32)
    rows, entries = np.empty(2 * _ROWS_IN_A_SUM + 1, np.int64), np.empty((_ROWS_IN_A_SUM, 4), np.uint8)
    tables = np.empty((_ROWS_IN_A_SUM // 2, 4, 4), np.uint8)
    peak = 1e-300
    for row in range(len(addresses)):
        peak = max(peak, abs(coefficients[row]))
    for start in range(0, len(addresses), _ROWS_IN_A_SUM):
        own, largest = coefficients[start : start + _ROWS_IN_A_SUM], 1e-300
        for value in own:
            largest = max(largest, abs(value))
        fill_tile(addresses, start, rows)
        entries.fill(0)
        for row in range(len(own)):
            digit = np.rint(own[row] / largest * _DIGIT)
            # No entry is negative: a negative digit counts the other allele.
            zero = max(-2 * digit, 0.0)
            centre, own[row] = zero + digit * means[start + row], digit * largest / _DIGIT
            entries[row, 0], entries[row, 1] = zero + 2 * digit, np.rint(centre)
            entries[row, 2], entries[row, 3] = zero + digit, zero
            offsets[start + row] = centre * largest / _DIGIT
        for pair in range(len(tables)):
            for code in range(16):
                tables[pair, code >> 2, code & 3] = (
                    entries[2 * pair, code & 3] + entries[2 * pair + 1, code >> 2]
                )
        scale[0] = largest / peak / _DIGIT
        _add_pairs(rows, tables, scale, 0, steps, sums)
    for sample in range(len(out)):
        byte = sample >> 2
        out[sample] += peak * sums[byte // WIDTH, sample & 3, byte & 1, byte % WIDTH >> 1]
    # Summed in a loop that stores nothing, whose order does not depend on where the arrays lie.
    out -= offsets.sum()
