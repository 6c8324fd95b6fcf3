"""Work on the missing calls alone, so that it costs little where they are few.

`places` gives each stored sample's position among the analysed ones, or -1, and is padded to whole words of calls.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.kernels.counts import popcount
from gwsel.kernels.encoding import DOSAGE_MISSING
from gwsel.kernels.isa import broadcast
from gwsel.kernels.jit import LANES, inner, kernel, row_at
from gwsel.kernels.tiles import I64, Writer, tile

# The samples that one mask of bits covers.
WORD = 64
# The float64 values in a line of the cache.
LINE = 8
# A covariate with less of its variance left among the called samples is constant there, or one of the others.
_LEAST_PIVOT = 1e-6
# The share of the squares of its normal equations that an iteration may leave, and the least curvature that it takes.
_SOLVED, _LEAST_BEND = 1e-12, 1e-2
# With more covariates than this, conjugate gradients are faster than an inverse.
MOST_INVERTED = 15


@kernel
def uncalled(encoding: int, address: int, places: np.ndarray, out: np.ndarray) -> int:
    """Count a row's samples without a call, and put their positions in `out`, which is twice as long as `places`."""
    count = 0
    if encoding == 1:
        row = row_at(address, len(places))
        for sample in range(len(places)):
            if row[sample] == DOSAGE_MISSING and places[sample] >= 0:
                out[count] = places[sample]
                count += 1
        return count
    words, one = row_at(address, len(places) // 4).view(np.uint64), np.uint64(1)
    lows, half, n_masks = np.uint64(0x5555555555555555), len(places) // WORD, 0
    # A mask has a word of the row's first half in its even bits, and one of the second half in its odd bits.
    masks, listed, late = out[len(places) : len(places) + 2 * half].view(np.uint64), out[-half:], words[half:]
    for word in range(half):
        masks[word] = words[word] & ~(words[word] >> one) & lows | late[word] << one & ~late[word] & ~lows
    # Those with a missing call are listed first, without a branch that the CPU would often guess wrong.
    for word in range(half):
        listed[np.uint64(n_masks)] = word
        n_masks += masks[word] != 0
    for index in range(n_masks):
        own = np.uint64(listed[index])
        bits = masks[own]
        while bits:
            bit = popcount(~bits & (bits - one))
            sample = (own + (bit & one) * np.uint64(half)) * np.uint64(32) + (bit >> one)
            out[np.uint64(count)] = place = places[sample]
            count += place >= 0
            bits &= bits - one
    return count


@kernel
def blank(encoding: int, addresses: np.ndarray, places: np.ndarray, fill: float, values: np.ndarray) -> None:
    """Set the missing calls among `values` (rows, n) to `fill`."""
    samples = np.empty(2 * len(places), np.int32)
    for row in range(len(addresses)):
        for index in range(uncalled(encoding, addresses[row], places, samples)):
            values[row, samples[index]] = fill


@kernel
def _sweep(square: np.ndarray, pivot: int, own: np.ndarray) -> None:
    """Regress the variables of a matrix of products on one of them, by Goodnight's sweep operator.

    `own` is room for a copy of the pivot's row, without which the loops would not vectorise.
    """
    scale, width = 1 / square[pivot, pivot], square.shape[1]
    for column in range(width):
        square[pivot, column] = own[column] = square[pivot, column] * scale
    for row in range(len(square)):
        if row != pivot:
            factor = square[row, pivot]
            for column in range(width):
                square[row, column] -= factor * own[column]
            square[row, pivot] = -factor * scale
    square[pivot, pivot] = scale


def rows_adder(width: int) -> Any:
    """A tile `(rows, count, table, out)`: `out` gets the float64 sum of `count` `rows` of a `table` of this `width`."""

    @tile
    def add(writer: Writer, rows: ir.Value, count: ir.Value, table: ir.Value, out: ir.Value) -> None:
        builder, wide = writer.builder, ir.VectorType(ir.DoubleType(), width)
        total, lanes = (
            cgutils.alloca_once_value(builder, wide(None)),
            ir.VectorType(writer.elements[2], width),
        )
        with cgutils.for_range(builder, count) as turn:
            row = builder.zext(builder.load(writer.pointer(rows, (turn.index, 1))), I64)
            values = builder.fpext(writer.load(writer.pointer(table, (row, width)), lanes), wide)
            builder.store(builder.fadd(builder.load(total), values), total)
        writer.store(builder.load(total), out)

    return add


_sum_rows = rows_adder(LINE)


@tile
def _products(
    writer: Writer, rows: ir.Value, count: ir.Value, stride: ir.Value, *arguments: ir.Value
) -> None:
    """`(rows, count, stride, left, right, out)`: the products of 4 columns from `left` on with LINE from `right` on.

    They are summed over `count` `rows` of a float64 table. Its rows, and those of `out`, are `stride` apart.
    """
    (left, right, out), builder, lanes = arguments, writer.builder, ir.VectorType(ir.DoubleType(), LINE)
    totals = [cgutils.alloca_once_value(builder, lanes(None)) for _ in range(4)]
    with cgutils.for_range(builder, count) as turn:
        start = builder.mul(builder.zext(builder.load(writer.pointer(rows, (turn.index, 1))), I64), stride)
        values = writer.load(writer.pointer(right, (start, 1)), lanes)
        for total, factor in zip(totals, writer.items(writer.pointer(left, (start, 1)), 4), strict=True):
            term = builder.fmul(broadcast(builder, factor, LINE), values, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    for row, total in enumerate(totals):
        writer.store(builder.load(total), writer.pointer(out, (stride, row)))


@kernel
def _invert(absent: np.ndarray, square: np.ndarray) -> int:
    """The covariates' rank among the called samples. `square` gets an inverse of their products there.

    The upper half of `absent` has their products over the other samples, and is used up.
    """
    rank, n_kept = len(square), 0
    for one in range(rank):
        for other in range(one + 1):
            square[one, other] = square[other, one] = (one == other) - absent[other, one]
    for one in range(rank):
        if square[one, one] > _LEAST_PIVOT:
            _sweep(square, one, absent[0])
            n_kept += 1
        else:
            square[one, :] = square[:, one] = 0
    return n_kept


@tile
def _take_away(
    writer: Writer, rows: ir.Value, count: ir.Value, width: ir.Value, *arguments: ir.Value
) -> None:
    """`(rows, count, width, table, steps, out)`: take AᵀA times three `steps` (3, width) from `out`.

    A is `count` `rows` of a float32 `table`, whose `width` is in pairs of LINEs. Two rows go together, and the last may
    have a partner that counts for nothing.
    """
    (table, steps, out), builder, lanes = arguments, writer.builder, ir.VectorType(ir.FloatType(), 16)

    def multiply_add(total: ir.Value, one: ir.Value, other: ir.Value) -> ir.Value:
        return builder.fadd(total, builder.fmul(one, other, flags=["contract"]), flags=["contract"])

    with cgutils.for_range_slice(builder, I64(0), count, I64(2)) as (turn, _):
        has_partner = builder.icmp_signed("<", builder.add(turn, I64(1)), count)
        places = (
            builder.load(writer.pointer(rows, (turn, 1), (each, 1)))
            for each in (0, builder.zext(has_partner, I64))
        )
        starts = [writer.pointer(table, (builder.mul(builder.zext(each, I64), width), 1)) for each in places]
        sums = [[cgutils.alloca_once_value(builder, lanes(None)) for _ in starts] for _ in range(3)]
        with cgutils.for_range_slice(builder, I64(0), width, I64(16)) as (at, _):
            values = [writer.load(writer.pointer(start, (at, 1)), lanes) for start in starts]
            for side, own in enumerate(sums):
                step = writer.load(writer.pointer(steps, (width, side), (at, 1)), lanes)
                for total, row in zip(own, values, strict=True):
                    builder.store(multiply_add(builder.load(total), row, step), total)
        signs = ir.FloatType()(-1), builder.select(has_partner, ir.FloatType()(-1), ir.FloatType()(0))
        factors = [
            [
                broadcast(builder, builder.fmul(sign, writer.total(builder.load(each), builder.fadd)), 16)
                for sign, each in zip(signs, own, strict=True)
            ]
            for own in sums
        ]
        with cgutils.for_range_slice(builder, I64(0), width, I64(16)) as (at, _):
            values = [writer.load(writer.pointer(start, (at, 1)), lanes) for start in starts]
            for side, own in enumerate(factors):
                total = writer.load(place := writer.pointer(out, (width, side), (at, 1)), lanes)
                for factor, row in zip(own, values, strict=True):
                    total = multiply_add(total, row, factor)
                writer.store(total, place)


@kernel
def _solve(
    table: np.ndarray, samples: np.ndarray, targets: np.ndarray, out: np.ndarray, work: np.ndarray
) -> bool:
    """Conjugate gradients for the covariates' products over all but these `samples`, which are nearly the identity.

    The three `targets` go together, and the second is filled in here. It gives up where those products are so nearly
    singular that float32 will not do. `work` is (3, 3, the table's width).
    """
    rank, sizes, scales = targets.shape[1], np.zeros(3), np.zeros(3)
    left, steps, bent = work[0], work[1], work[2]
    work.fill(0)
    steps[1, rank] = 1
    _take_away(samples, len(samples), table.shape[1], table, steps, bent)
    steps[1, rank] = 0
    for one in range(rank):
        targets[1, one] = bent[1, one]
    for side in range(3):
        scales[side] = np.sqrt(inner(targets[side], targets[side]))
        for one in range(rank):
            left[side, one] = steps[side, one] = targets[side, one] / max(scales[side], 1e-300)
            out[side, one] = 0
        sizes[side] = scales[side] > 0
    for _ in range(rank):
        for side in range(3):
            for one in range(rank):
                bent[side, one] = steps[side, one]
        _take_away(samples, len(samples), table.shape[1], table, steps, bent)
        for side in range(3):
            if sizes[side] > _SOLVED:
                bend = length = fallen = np.float32(0)
                for one in range(rank):
                    bend, length = bend + steps[side, one] * bent[side, one], length + steps[side, one] ** 2
                if bend <= _LEAST_BEND * length:
                    return False
                stride = np.float32(sizes[side] / bend)
                for one in range(rank):
                    out[side, one] += stride * scales[side] * steps[side, one]
                for one in range(rank):
                    left[side, one] -= stride * bent[side, one]
                    fallen += left[side, one] ** 2
                kept, sizes[side] = np.float32(fallen / sizes[side]), fallen
                for one in range(rank):
                    steps[side, one] = left[side, one] + kept * steps[side, one]
        if max(sizes[0], sizes[1], sizes[2]) <= _SOLVED:
            return True
    return False


@kernel
def refit(
    encoding: int,
    places: np.ndarray,
    exact: np.ndarray,
    quick: np.ndarray | None,
    further: np.ndarray,
    addresses: np.ndarray,
    loadings: np.ndarray,
) -> np.ndarray:
    """Regress each row's variant, and the residual, on the covariates over the called samples.

    Three tables have a row for each sample. `exact` has an orthonormal basis (rank,) and then the residual, scaled
    so that all samples weigh the same, in whole LINEs. For more than `MOST_INVERTED`, `quick` has that in float32, and
    both are in pairs of LINEs. `exact` may then have no rows, and the rank is NaN where it would be needed.
    `further` has LINE other columns.

    The result (rank + LINE + 4, rows) has the new `loadings` (rank, rows); the sum of each further column over the
    missing calls; what the covariates explain of the variant's squares, of its product with the residual, and of the
    residual's squares; and their rank.
    """
    rank, width = len(loadings), len(loadings) + LINE
    out, listed = np.empty((width + 4, len(addresses))), np.empty(2 * len(places), np.int32)
    targets, solutions, square = np.zeros((3, rank)), np.zeros((3, rank)), np.empty((rank, rank))
    stride, first, sums = exact.shape[1], exact.reshape(-1), np.empty(LINE)
    absent, work = np.empty((stride, stride)), np.empty((3, 3, stride), np.float32)
    # An arbitrary target has a solution only at full rank.
    for one in range(rank):
        targets[2, one] = 1 + (0.618 * one) ** 2 % 1
    for row in range(len(addresses)):
        count = uncalled(encoding, addresses[row], places, listed)
        _sum_rows(listed, count, further, sums)
        for column in range(LINE):
            out[rank + column, row] = sums[column]
        for one in range(rank):
            targets[0, one] = loadings[one, row]
        out[width + 3, row], is_solved = rank, False
        if quick is not None:
            is_solved = _solve(quick, listed[:count], targets, solutions, work)
        if not (is_solved or len(exact)):
            out[width + 3, row] = np.nan
        elif not is_solved:
            for one in range(0, rank, 4):
                for other in range(one - one % LINE, stride, LINE):
                    _products(listed, count, stride, first[one:], first[other:], absent[one, other:])
            for one in range(rank):
                targets[1, one] = -absent[one, rank]
            out[width + 3, row] = _invert(absent, square)
            for one in range(rank):
                solutions[0, one], solutions[1, one] = (
                    inner(square[one], targets[0]),
                    inner(square[one], targets[1]),
                )
        for one in range(rank):
            out[one, row] = solutions[0, one]
        out[width, row], out[width + 1, row] = (
            inner(solutions[0], targets[0]),
            inner(solutions[0], targets[1]),
        )
        out[width + 2, row] = inner(solutions[1], targets[1])
    return out


@kernel
def expect(
    is_missing: np.ndarray, bounds: np.ndarray, precision: np.ndarray, pulls: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """The E-step for normal values with this `precision` (k, k). Returns the sum of the missing ones' covariances.

    The samples from each of the `bounds` to the next lack what one row of `is_missing` says. `pulls` (samples, k) are
    their known values times the precision, and `expected` gets the means of the others.
    """
    width = len(precision)
    places, total = np.empty(width, np.uint64), np.zeros((width, width))
    room, own = np.empty(width * (width + LANES), np.float32), np.empty(width + LANES, np.float32)
    for group in range(len(is_missing)):
        size = 0
        for column in range(width):
            places[size] = column
            size += is_missing[group, column]
        padded = size if size < LANES // 4 else size + -size % LANES
        square = room[: size * padded].reshape(size, padded)
        square.fill(0)
        for one in range(size):
            for other in range(size):
                square[one, other] = precision[places[one], places[other]]
        for one in range(size):
            _sweep(square, one, own)
        own.fill(0)
        for one in range(size):
            for other in range(size):
                total[places[one], places[other]] += square[one, other] * (bounds[group + 1] - bounds[group])
        for sample in range(bounds[group], bounds[group + 1]):
            for one in range(size):
                own[one] = pulls[sample, places[one]]
            for one in range(size):
                mean = np.float32(0)
                for other in range(padded):
                    mean -= square[one, other] * own[other]
                expected[sample, places[one]] = mean
    return total
