"""Numbers as C writes them with %d and %g, a whole array at a time.

A number's text is a template, which has a 0 for each digit, plus the values of its digits. Those that are not shown
are zeros, so they change nothing else. Spaces before a template bring its last possible digit to a fixed place.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

# The four digits of each number below 10,000 as bytes, and how many of them come before its last zeros.
_QUADS = np.indices((10,) * 4, np.uint8).reshape(4, -1).T.copy()
_SIGNIFICANT = np.where(_QUADS, np.arange(1, 5), -99).max(axis=1).astype(np.int8)
# The bytes of a number's text, and the place at which its digits end.
_WIDTH, _END = 32, 24
_EXPONENTS = np.arange(-300, 301)
_TENS = 10 ** np.arange(19)

# Bytes, and the start and end of each cell in them.
Cells = tuple[np.ndarray, np.ndarray, np.ndarray]


def integer_cells(column: Any) -> Cells:
    """Of (n,) whole numbers. Those of pandas may be NA."""
    widest = np.uint64 if column.dtype.kind == "u" else np.int64
    values = column.astype(widest) if isinstance(column, np.ndarray) else column.to_numpy(widest, na_value=0)
    # The size of the least int64 is not an int64.
    whole = np.abs(values).view(np.uint64)
    most, counts = len(str(whole.max())), np.ones(len(whole), np.int8)
    for power in range(1, most):
        counts += whole >= 10**power
    templates = [(sign + "0" * count).rjust(_END) for count in range(1, most + 1) for sign in ("", "-")]
    codes = np.where(pd.isna(column), len(templates), 2 * counts - 2 + (values < 0))
    return _filled([*templates, "NA"], codes, _in_quads(whole, most))


def float_cells(values: np.ndarray, digits: int) -> Cells:
    """Of (n,) floats, with up to 15 significant `digits`. NaN is NA."""
    whole, exponents, is_sure = _rounded(np.abs(values), digits)
    # A zero among the digits keeps the place of the point.
    n_before = np.where((exponents >= -4) & (exponents < digits), np.maximum(exponents + 1, 0), 1)
    below = _TENS[digits - n_before]
    quads = _in_quads(whole + 9 * below * (whole // below), digits + 1)
    lengths = np.zeros(len(values), np.int8)
    for place, quad in enumerate(quads, 1):
        np.maximum(lengths, _SIGNIFICANT.take(quad) + np.int8(digits + 1 - 4 * place), out=lengths)
    codes, keys = pd.factorize(64 * exponents + 2 * lengths + (values < 0))
    templates = [_template(key // 64, key % 64 // 2, key % 2, digits) for key in keys.tolist()]
    further, others = pd.factorize(values[~is_sure] + 0, use_na_sentinel=False)
    codes[~is_sure] = len(templates) + further
    templates += (f"{value:.{digits}g}".replace("nan", "NA") for value in others.tolist())
    return _filled(templates, codes, quads)


def _in_quads(whole: np.ndarray, digits: int) -> list[np.ndarray]:
    """The last four digits first."""
    quads = []
    for _ in range(0, digits, 4):
        rest = whole // 10_000
        quads.append((whole - 10_000 * rest).view(np.int64))
        whole = rest
    return quads


def _filled(templates: list[str], codes: np.ndarray, quads: list[np.ndarray]) -> Cells:
    text = np.array(templates, f"S{_WIDTH}").take(codes).view(np.uint32).reshape(len(codes), -1)
    for place, quad in enumerate(quads, 1):
        text[:, _END // 4 - place] += _QUADS.view(np.uint32).take(quad)
    starts, ends = np.array([(each.count(" "), len(each)) for each in templates]).T
    rows = np.arange(0, text.nbytes, _WIDTH)
    return text.ravel().view(np.uint8), rows + starts.take(codes), rows + ends.take(codes)


def _rounded(sizes: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `digits` of each as a whole number, its exponent, and whether those are sure.

    They are not for 0, for what is not finite or near the ends of the range, or within rounding of a tie.
    """
    powers = _powers(digits)
    with np.errstate(all="ignore"):
        exponents = np.floor(np.log10(sizes)).astype(np.int64).clip(_EXPONENTS[0], _EXPONENTS[-1])
        # An x87 unit is a hundred times slower on what is not finite.
        scaled = np.where(np.isfinite(sizes), sizes, 0) * powers[exponents - _EXPONENTS[0]]
        whole = scaled.astype(np.int64)
        rest = (scaled - whole).astype(np.float64)
    is_sure = (np.abs(rest - 0.5) > 2 * np.finfo(powers.dtype).eps * float(10**digits)) & (
        whole >= 10 ** (digits - 1)
    )
    whole += rest > 0.5
    is_sure &= whole < 10**digits
    return whole * is_sure, exponents * is_sure, is_sure


@cache
def _powers(digits: int) -> np.ndarray:
    """What brings the first digit to its place, for each exponent. A float64 leaves most fifteenth digits in doubt."""
    return np.array(
        [f"1e{digits - 1 - each}" for each in _EXPONENTS], np.longdouble if digits > 12 else np.float64
    )


@cache
def _template(exponent: int, length: int, is_negative: int, digits: int) -> str:
    """`length` counts the digits up to the last that is not zero, and the place of the point if that comes before."""
    is_plain = -4 <= exponent < digits
    if is_plain and exponent < 0:
        head = "-" * is_negative + "0." + "0" * (-exponent - 1)
        return head.rjust(_END - digits) + "0" * (length - 1)
    n_before = exponent + 1 if is_plain else 1
    body = ("0" * n_before + "." + "0" * digits)[: max(length, n_before)]
    return ("-" * is_negative).rjust(_END - digits - 1) + body + f"e{exponent:+03d}" * (not is_plain)
