"""The rows of a table as text."""

import math

import numpy as np

from gwsel.kernels.jit import kernel

# The most bytes that a number takes, with the tab after it.
NUMBER_BYTES = 24
_TAB, _NEWLINE, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\t\n+-.0e"
_NA, _INF = tuple(b"NA"), tuple(b"inf")
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-308, 309)])
_TINY, _LIFT = 1e-280, 100


@kernel
def _put_digits(whole: int, count: int, before_point: int, out: np.ndarray, at: int) -> int:
    """Write `count` digits, with a point if there are more than `before_point`. Returns the end."""
    has_point = count > before_point
    for place in range(count - 1, -1, -1):
        out[at + place + (place >= before_point)] = _ZERO + whole % 10
        whole //= 10
    if has_point:
        out[at + before_point] = _POINT
    return at + count + has_point


@kernel
def _put_size(value: float, digits: int, out: np.ndarray, at: int) -> int:
    """A positive and finite number, as C writes it with %g."""
    exponent = int(math.floor(math.log10(value)))  # noqa: RUF046
    shift = digits - 1 - exponent
    if value < _TINY:
        value, shift = value * _POWERS[308 + _LIFT], shift - _LIFT
    whole, count = int(np.rint(value * _POWERS[308 + shift])), digits
    if whole >= _POWERS[308 + digits]:
        whole, exponent = whole // 10, exponent + 1
    is_plain = -4 <= exponent < digits
    before_point = max(exponent, 0) + 1 if is_plain else 1
    while count > before_point and whole % 10 == 0:
        whole, count = whole // 10, count - 1
    if is_plain:
        return _put_digits(whole, count - min(exponent, 0), before_point, out, at)
    at, count = _put_digits(whole, count, 1, out, at), 2 + (abs(exponent) > 99)
    out[at], out[at + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return _put_digits(abs(exponent), count, count, out, at + 2)


@kernel
def _put_number(value: float, digits: int, out: np.ndarray, at: int) -> int:
    if math.isnan(value):
        out[at], out[at + 1] = _NA
        return at + 2
    if value < 0:
        out[at], value, at = _MINUS, -value, at + 1
    if math.isinf(value):
        out[at], out[at + 1], out[at + 2] = _INF
        return at + 3
    return _put_size(value, digits, out, at) if value > 0 else _put_digits(0, 1, 1, out, at)


@kernel
def put_rows(
    numbers: np.ndarray, digits: np.ndarray, texts: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> int:
    """Write the lines of a table to `out`, and return their bytes.

    Column j is `numbers[j]` with `digits[j]` significant digits. If those are 0, its cells lie in `texts` from
    `starts[j]` on, each ending in a zero byte.
    """
    at = 0
    for row in range(numbers.shape[1]):
        for column in range(len(digits)):
            if digits[column]:
                at = _put_number(numbers[column, row], digits[column], out, at)
            else:
                place = starts[column]
                while texts[place]:
                    out[at], at, place = texts[place], at + 1, place + 1
                starts[column] = place + 1
            out[at], at = _TAB, at + 1
        out[at - 1] = _NEWLINE
    return at
