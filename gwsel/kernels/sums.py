"""X·B for many vectors in small integers, right to about a hundredth. With VNNI that is twice as fast as in floats.

The coefficients are rounded to one signed byte each, their digit. One sample's calls at four variants lie side by side
in a lane of a register, so that one instruction multiplies them with four digits and adds them up.
"""

from itertools import product

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.kernels.isa import I8, I32, ISA, broadcast, constant, filled
from gwsel.kernels.jit import kernel
from gwsel.kernels.products import aligned_zeros, fill_tile
from gwsel.kernels.tiles import Writer, tile

_WIDTH, _LANES = ISA.width, ISA.width // 4
_UNIT, _DIGIT, _LARGEST_FACTOR = ISA.unit, ISA.digit, 64
_REGISTER, _SUMS = ir.VectorType(I8, _WIDTH), ir.VectorType(I32, _LANES)
# The decoded calls of so many rows stay in the first cache.
_ROWS = 256
_VECTORS = 4


@tile
def _decode(
    writer: Writer, n_fours: ir.Value, addresses: ir.Value, tables: ir.Value, step: ir.Value, calls: ir.Value
) -> None:
    """Fill `calls` (n_fours, 4, _LANES, 4) from the _LANES bytes of each row at this `step`.

    The axes are fours of rows, the call's place in its byte, the byte, and the row. `tables` (_ROWS, 4) has the value
    of each code.
    """
    builder, rows_of_bytes = writer.builder, constant(I8, [0, 4, 8, 12] * _LANES)
    with cgutils.for_range(builder, n_fours) as four:
        packed = _SUMS(None)
        for index, row in enumerate(writer.rows(writer.pointer(addresses, (four.index, 4)), 4)):
            own = writer.load(start := writer.pointer(row, (step, _LANES)), ir.VectorType(I8, _LANES))
            packed = builder.or_(packed, builder.shl(own := builder.zext(own, _SUMS), filled(own, 8 * index)))
            writer.prefetch(writer.pointer(start, (1, 64)))
        table = writer.load(writer.pointer(tables, (four.index, 16)), ir.VectorType(I8, 16))
        for plane in range(4):
            codes = builder.bitcast(builder.lshr(packed, filled(packed, 2 * plane)), _REGISTER)
            values = ISA.choose(
                builder, table, builder.or_(builder.and_(codes, filled(codes, 3)), rows_of_bytes)
            )
            writer.store(values, writer.pointer(calls, (four.index, 4 * _WIDTH), (plane, _WIDTH)))


@tile
def _add(
    writer: Writer, n_fours: ir.Value, calls: ir.Value, digits: ir.Value, factor: ir.Value, out: ir.Value
) -> None:
    """Add `factor` times the products of `calls` with `digits` (_VECTORS, _ROWS) to `out` (_VECTORS, 4, _LANES)."""
    builder = writer.builder
    sums = {
        cell: cgutils.alloca_once_value(builder, _SUMS(None)) for cell in product(range(_VECTORS), range(4))
    }
    with cgutils.for_range(builder, n_fours) as four:
        for (vector, plane), total in sums.items():
            values = writer.load(writer.pointer(calls, (four.index, 4 * _WIDTH), (plane, _WIDTH)), _REGISTER)
            own = writer.load(writer.pointer(digits, (vector, _ROWS), (four.index, 4)), I32)
            repeated = builder.bitcast(broadcast(builder, own, _LANES), _REGISTER)
            builder.store(ISA.multiply_add(builder, builder.load(total), [(values, repeated)]), total)
    factors = broadcast(builder, builder.sitofp(factor, ir.DoubleType()), _LANES)
    for index, total in enumerate(sums.values()):
        place = writer.pointer(out, (index, _LANES))
        added = builder.fmul(builder.sitofp(builder.load(total), factors.type), factors, flags=("contract",))
        writer.store(builder.fadd(writer.load(place, factors.type), added, flags=("contract",)), place)


@kernel
def _dot(
    addresses: np.ndarray,
    means: np.ndarray,
    digits: np.ndarray,
    factor: int,
    calls: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the products to `out` (steps, C, 4, _LANES). The `digits` (C, rows) are padded to whole tiles."""
    rows, tables = np.empty(_ROWS, np.int64), np.zeros((_ROWS, 4), np.uint8)
    own = np.empty((len(digits), _ROWS), np.int8)
    for start in range(0, len(addresses), _ROWS):
        fill_tile(addresses, start, rows)
        count = min(_ROWS, len(addresses) - start)
        n_fours = -(-count // 4)
        for row in range(count):
            tables[row, 0] = 2 * _UNIT
            tables[row, 1] = np.rint(means[start + row] * _UNIT)
            tables[row, 2] = _UNIT
        for vector in range(len(digits)):
            for row in range(_ROWS):
                own[vector, row] = digits[vector, start + row]
        for step in range(len(out)):
            _decode(n_fours, rows, tables, step, calls)
            for first in range(0, len(digits), _VECTORS):
                _add(n_fours, calls, own[first], factor, out[step, first])


def in_digits(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`coefficients` (C, rows), rounded to `digits` (C, rows) times `factors` (rows,) times `steps` (C,).

    The factors are powers of two, so that variants with small coefficients keep as many digits.
    """
    sizes = np.abs(coefficients)
    steps = np.maximum(sizes.max(axis=1), 1e-280) / _DIGIT / _LARGEST_FACTOR
    needed = (sizes / steps[:, None]).max(axis=0) / _DIGIT
    factors = 2 ** np.ceil(np.log2(needed.clip(1, _LARGEST_FACTOR)))
    return np.rint(coefficients / steps[:, None] / factors).astype(np.int8), factors, steps


def dot(
    n_samples: int, addresses: np.ndarray, means: np.ndarray, digits: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    """The products of rows of CALLS with `digits` (C, rows) times `factors` (rows,), as `by_sample` takes them.

    The rows are not centred: a copy counts `ISA.unit`, and a missing call the mean rounded to that. The results are
    whole numbers, so their sum does not depend on how a pass divides the rows.
    """
    spare, calls = -len(digits) % _VECTORS, aligned_zeros((_ROWS * _WIDTH,), np.uint8)
    out = aligned_zeros((-(-n_samples // _WIDTH), len(digits) + spare, 4, _LANES), np.float64)
    for factor in np.unique(factors):
        rows = np.flatnonzero(factors == factor)
        own = np.pad(digits.take(rows, axis=1), ((0, spare), (0, -len(rows) % _ROWS)))
        _dot(addresses[rows], means[rows], own, int(factor), calls, out)
    return out


def by_sample(sums: np.ndarray) -> np.ndarray:
    """The results of `dot` as (C, n), both padded."""
    return sums.transpose(1, 0, 3, 2).reshape(sums.shape[1], -1)
