"""Products of encoded genotype rows with vectors: the loops around the tiles.

Rows are given by their addresses. Vectors have the layout of `padded`, and their dtype sets the precision.
"""

from functools import cached_property

import numpy as np

from gwsel.kernels.encoding import Encoding
from gwsel.kernels.isa import ISA
from gwsel.kernels.jit import kernel
from gwsel.kernels.tiles import float_tile, integer_tile

WIDTH = ISA.width
GROUP = 4  # vectors in a tile that takes several
_ROWS_FOR_ONE = ISA.registers // 4
_ROWS_FOR_GROUP = ISA.registers // 8
# Samples are taken in spans, so that the vectors stay in cache and float32 or int32 sums stay short.
_FLOAT_SPAN = 8192
_INTEGER_SPAN = 32768

_tdot_one = float_tile(_ROWS_FOR_ONE, 1, transposed=True)
_tdot_group = float_tile(_ROWS_FOR_GROUP, GROUP, transposed=True)
_dot_one = float_tile(_ROWS_FOR_ONE, 1, transposed=False)
_dot_group = float_tile(_ROWS_FOR_GROUP, GROUP, transposed=False)
_dot_single_row = float_tile(1, 1, transposed=False)
_tdot_integers = integer_tile(_ROWS_FOR_GROUP, GROUP)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = np.dtype(dtype).itemsize
    for extent in shape:
        size *= extent
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(n_vectors: int, n_samples: int, dtype: np.dtype | type) -> np.ndarray:
    """Zero vectors for the float kernels: one, or whole groups, of whole registers."""
    rows = n_vectors if n_vectors == 1 else -(-n_vectors // GROUP) * GROUP
    return aligned_zeros((rows, -(-n_samples // 16) * 16), dtype)


@kernel
def _fill_tile(values: np.ndarray, start: int, tile: np.ndarray) -> None:
    """The last tile repeats the last row."""
    for row in range(len(tile)):
        tile[row] = values[min(start + row, len(values) - 1)]


@kernel
def tdot(
    encoding: int, addresses: np.ndarray, means: np.ndarray, vectors: np.ndarray, power: int
) -> np.ndarray:
    """(vectors, rows) float64: Σᵢ (xᵢⱼ − meanⱼ)^power · vectorᵢ over the calls that are not missing."""
    n_vectors, stride = vectors.shape
    n_rows, width = (_ROWS_FOR_ONE, 1) if n_vectors == 1 else (_ROWS_FOR_GROUP, GROUP)
    span = _FLOAT_SPAN * GROUP // width
    rows, centres = np.empty(2 * n_rows, np.int64), np.empty(n_rows, vectors.dtype)
    block, out = np.empty((n_rows, width), vectors.dtype), np.zeros((n_vectors, len(addresses)))
    for first in range(0, stride, span):
        last = min(first + span, stride)
        for start in range(0, len(addresses), n_rows):
            _fill_tile(addresses, start, rows)
            _fill_tile(means, start, centres)
            for column in range(0, n_vectors, width):
                if width == 1:
                    _tdot_one(encoding, rows, centres, power, vectors, stride, first, last, block)
                else:
                    _tdot_group(encoding, rows, centres, power, vectors[column], stride, first, last, block)
                for row in range(min(n_rows, len(addresses) - start)):
                    for offset in range(width):
                        out[column + offset, start + row] += block[row, offset]
    return out


@kernel
def dot(
    encoding: int, addresses: np.ndarray, means: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    """Add Σⱼ (xᵢⱼ − meanⱼ) · coefficientⱼ to each vector of `out`. `coefficients` is (C, rows)."""
    n_vectors, stride = out.shape
    n_rows, width = (_ROWS_FOR_ONE, 1) if n_vectors == 1 else (_ROWS_FOR_GROUP, GROUP)
    span = _FLOAT_SPAN * GROUP // width
    rows, centres = np.empty(2 * n_rows, np.int64), np.empty(n_rows, out.dtype)
    block, used, n_used = np.empty((n_rows, width), out.dtype), np.empty(len(addresses), np.int64), 0
    for row in range(len(addresses)):
        used[n_used] = row
        n_used += width > 1 or coefficients[0, row] != 0
    for first in range(0, stride, span):
        last = min(first + span, stride)
        for start in range(0, n_used, n_rows):
            for column in range(0, n_vectors, width):
                for row in range(n_rows):
                    source = used[min(start + row, n_used - 1)]
                    rows[row], centres[row] = addresses[source], means[source]
                    rows[n_rows + row] = addresses[used[min(start + n_rows + row, n_used - 1)]]
                    for offset in range(width):
                        inside = start + row < n_used and column + offset < len(coefficients)
                        block[row, offset] = coefficients[column + offset, source] if inside else 0.0
                if width == 1:
                    _dot_one(encoding, rows, centres, 1, out, stride, first, last, block)
                else:
                    _dot_group(encoding, rows, centres, 1, out[column], stride, first, last, block)


@kernel
def decode(encoding: int, addresses: np.ndarray, means: np.ndarray, out: np.ndarray) -> None:
    """Add each row's centred values to its vector of `out`."""
    stride = out.shape[1]
    centre, one = np.empty(1, out.dtype), np.ones(1, out.dtype)
    for row in range(len(addresses)):
        centre[0] = means[row]
        _dot_single_row(encoding, addresses[row:], centre, 1, out[row], stride, 0, stride, one)


@kernel
def neighbour_products(
    encoding: int,
    addresses: np.ndarray,
    means: np.ndarray,
    included: np.ndarray,
    windows: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each (row, start, stop) of `windows`, its products with rows `start` to `stop` over the included samples."""
    for index in range(len(windows)):
        row, start, stop = windows[index, 0], windows[index, 1], windows[index, 2]
        scratch[:] = 0
        decode(encoding, addresses[row : row + 1], means[row : row + 1], scratch)
        for sample in range(scratch.shape[1]):
            scratch[0, sample] *= included[0, sample]
        products = tdot(encoding, addresses[start:stop], means[start:stop], scratch, 1)
        for offset in range(stop - start):
            out[index, offset] = products[0, offset]


@kernel
def _tdot_digits(
    encoding: int,
    addresses: np.ndarray,
    means: np.ndarray,
    unit: int,
    digits: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    """(C, rows): `factors[0]` times each uncentred integer product, less `factors[1]` times the row's mean."""
    n_groups, steps, n_vectors = digits.shape[0], digits.shape[1], factors.shape[1]
    span = _INTEGER_SPAN // (WIDTH * encoding)
    rows, upcoming = np.empty(_ROWS_FOR_GROUP, np.int64), np.empty(_ROWS_FOR_GROUP, np.int64)
    fills, block = np.empty(_ROWS_FOR_GROUP, np.uint8), np.empty((_ROWS_FOR_GROUP, GROUP), np.int32)
    sums, out = (
        np.zeros((len(addresses), n_groups * GROUP)),
        np.empty((n_vectors, len(addresses)), np.float32),
    )
    for first in range(0, steps, span):
        last = min(first + span, steps)
        for start in range(0, len(addresses), _ROWS_FOR_GROUP):
            _fill_tile(addresses, start, rows)
            for row in range(_ROWS_FOR_GROUP):
                fills[row] = np.rint(means[min(start + row, len(means) - 1)] * unit)
            for group in range(n_groups):
                # Each group fetches its share of the next tile, so that memory is read at an even pace.
                for row in range(_ROWS_FOR_GROUP):
                    ahead = _ROWS_FOR_GROUP if row % n_groups == group else 0
                    upcoming[row] = addresses[min(start + row + ahead, len(addresses) - 1)]
                _tdot_integers(encoding, rows, unit, fills, digits[group], first, last, upcoming, block)
                for row in range(min(_ROWS_FOR_GROUP, len(addresses) - start)):
                    for offset in range(GROUP):
                        sums[start + row, group * GROUP + offset] += block[row, offset]
    for column in range(n_vectors):
        for row in range(len(addresses)):
            out[column, row] = sums[row, column] * factors[0, column] - means[row] * factors[1, column]
    return out


class IntegerProduct:
    """Centred rows times the vectors `digits` (C, n) × `steps` (C,), in exact integer arithmetic.

    One allele copy is `unit`, and a missing call is the mean rounded to a whole number of those.
    """

    def __init__(self, encoding: Encoding, unit: int, digits: np.ndarray, steps: np.ndarray) -> None:
        self.encoding, self.unit, self.digits = encoding, unit, digits
        self.factors = np.array([steps / unit, steps * digits.sum(axis=1, dtype=np.int64)])

    @cached_property
    def _interleaved(self) -> np.ndarray:
        """The digits in the order in which this CPU's tile decodes the samples."""
        digits, planes = self.digits, self.encoding.value
        groups, steps = -(-len(digits) // GROUP), -(-digits.shape[1] // (WIDTH * planes))
        flat = np.zeros((groups * GROUP, steps * WIDTH * planes), np.int8)
        flat[: len(digits), : digits.shape[1]] = digits
        ordered = aligned_zeros((groups, steps, planes, GROUP, WIDTH), np.int8)
        ordered[:] = flat.reshape(groups, GROUP, steps, WIDTH, planes).transpose(0, 2, 4, 1, 3)
        return ordered

    def __call__(self, addresses: np.ndarray, means: np.ndarray) -> np.ndarray:
        return _tdot_digits(self.encoding.value, addresses, means, self.unit, self._interleaved, self.factors)
