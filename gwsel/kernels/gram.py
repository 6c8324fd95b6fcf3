"""The products of a few rows of genotypes with each other, in integers.

One side is read in place by the integer tile. The other is spelt out as digits, a few rows at a time.
"""

import numpy as np

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.kernels.isa import ISA
from gwsel.kernels.jit import kernel, row_at
from gwsel.kernels.products import aligned_zeros
from gwsel.kernels.tiles import integer_tile

_WIDTH, _ROWS, _COLUMNS = ISA.width, ISA.registers // 8, 4
_CALLS = Encoding.CALLS.value
# The digits of so many samples stay in the first cache while all rows go by.
_SPAN = 4096

_tile = integer_tile(_ROWS, _COLUMNS)


@kernel
def _spell(encoding: int, row: np.ndarray, unit: int, fill: int, mask: np.ndarray, out: np.ndarray) -> int:
    """Set `out` (planes, bytes) to a row's copies less one, in `unit`, or to 0 where `mask` is. Returns their sum."""
    total, two, none, missing = np.int32(0), np.int8(unit), np.int8(-unit), np.int8(fill)
    for plane in range(encoding):
        digits, kept, low, high = out[plane], mask[plane], np.uint8(1 << 2 * plane), np.uint8(2 << 2 * plane)
        if encoding == _CALLS:
            for place in range(len(row)):
                is_low, is_high = np.uint8(row[place] & low) != 0, np.uint8(row[place] & high) != 0
                digit = (none if is_high else missing) if is_low else (np.int8(0) if is_high else two)
                digits[place] = digit & kept[place]
        else:
            for place in range(len(row)):
                digit = np.int8(
                    np.rint(np.float32(row[place]) * np.float32(unit / DOSAGE_UNIT)) - np.float32(unit)
                )
                digits[place] = (missing if row[place] == DOSAGE_MISSING else digit) & kept[place]
        for place in range(len(row)):
            total = np.int32(total + digits[place])
    return int(total)


@kernel
def _add_products(
    encoding: int,
    rows: np.ndarray,
    means: np.ndarray,
    units: tuple[int, int],
    mask: np.ndarray,
    digits: np.ndarray,
    out: np.ndarray,
) -> None:
    """Over the samples of `mask`, add to the lower triangle of `out`, and add each side's sums to its border."""
    steps, fills = mask.shape[1] // _WIDTH, np.rint(means * units[0]).astype(np.uint8)
    spelt, block = np.empty_like(mask), np.empty((_ROWS, _COLUMNS), np.int32)
    # Whole words are moved faster than bytes.
    source, target = spelt.view(np.int64).reshape(encoding, steps, _WIDTH // 8), digits.view(np.int64)
    for first in range(-_COLUMNS, len(rows), _COLUMNS):
        for column in range(_COLUMNS):
            if first < 0:
                np.negative(mask, spelt)
            else:
                fill = int(np.rint(means[first + column] * units[1])) - units[1]
                row = row_at(rows[first + column], mask.shape[1])
                out[-1, first + column] += _spell(encoding, row, units[1], fill, mask, spelt)
            for plane in range(encoding):
                for step in range(steps):
                    for word in range(_WIDTH // 8):
                        target[step, plane, column, word] = source[plane, step, word]
        for start in range(max(first, 0) // _ROWS * _ROWS, len(rows), _ROWS):
            _tile(encoding, rows[start:], units[0], fills[start:], digits, 0, steps, rows[start:], block)
            for offset in range(_ROWS):
                for column in range(_COLUMNS):
                    out[start + offset, first + column] += block[offset, column]


def gram(encoding: Encoding, addresses: np.ndarray, means: np.ndarray, included: np.ndarray) -> np.ndarray:
    """(k, k): the centred rows' products over the stored samples in the mask `included`.

    A missing call is its mean to within 1/64 of a copy, and so is a dosage.
    """
    k, planes, step = len(addresses), encoding.value, encoding.value * _WIDTH
    unit = ISA.unit if encoding is Encoding.CALLS else DOSAGE_UNIT
    units, padding = (unit, min(unit, ISA.digit)), (0, -k % max(_ROWS, _COLUMNS))
    rows, padded_means = np.pad(addresses, padding, "edge"), np.pad(means, padding, "edge")
    masks = np.pad(-included.astype(np.int8), (0, -len(included) % step)).reshape(-1, planes)
    digits = aligned_zeros((_SPAN // step, planes, _COLUMNS, _WIDTH), np.int8)
    out = np.zeros((len(rows) + 1, len(rows) + _COLUMNS))
    for start in range(0, len(masks), _SPAN // planes):
        if (mask := masks[start : start + _SPAN // planes].T.copy()).any():
            _add_products(planes, rows + start, padded_means, units, mask, digits, out)
    lower = np.tril(out[:k, :k] - out[:k, -1:] * out[-1, :k] / np.count_nonzero(included)) / (
        units[0] * units[1]
    )
    return lower + np.tril(lower, -1).T
