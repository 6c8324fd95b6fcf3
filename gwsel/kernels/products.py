"""Products of encoded genotype rows with vectors: the loops around the tiles.

Rows are given by their addresses. Vectors have the layout of `padded`, and their dtype sets the precision.
"""

import math

import numpy as np

from gwsel.kernels.isa import ISA
from gwsel.kernels.jit import kernel
from gwsel.kernels.tiles import STEP, float_tile

GROUP = 4  # vectors in a tile that takes several
_ROWS_FOR_ONE = ISA.registers // 4
_ROWS_FOR_GROUP = ISA.registers // 8
# Samples are taken in spans, so that the vectors stay in cache and float32 sums stay short.
_FLOAT_SPAN = 8192

_tdot_one = float_tile(_ROWS_FOR_ONE, 1, transposed=True)
_tdot_group = float_tile(_ROWS_FOR_GROUP, GROUP, transposed=True)
_dot_one = float_tile(_ROWS_FOR_ONE, 1, transposed=False)
_dot_group = float_tile(_ROWS_FOR_GROUP, GROUP, transposed=False)
_dot_single_row = float_tile(1, 1, transposed=False)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    """They start on a cache line."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


def padded(n_vectors: int, n_samples: int, dtype: np.dtype | type) -> np.ndarray:
    """Zero vectors for the float kernels: one, or whole groups, of whole registers."""
    rows = n_vectors if n_vectors == 1 else -(-n_vectors // GROUP) * GROUP
    return aligned_zeros((rows, -(-n_samples // STEP) * STEP), dtype)


@kernel
def fill_tile(values: np.ndarray, start: int, tile: np.ndarray) -> None:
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
            fill_tile(addresses, start, rows)
            fill_tile(means, start, centres)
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
