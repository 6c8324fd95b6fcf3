"""Numbers as C writes them with %g, a whole array at a time.

A number's text is a template, which has a 0 for each digit and a space for what is left out, plus the values of its
digits. Those that are left out are zeros, so they leave the spaces as they are.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

# The four digits of each number below 10,000 as bytes, and how many of them come before its last zeros.
_QUADS = np.indices((10,) * 4, np.uint8).reshape(4, -1).T.copy()
_SIGNIFICANT = np.where(_QUADS, np.arange(1, 5), -99).max(axis=1).astype(np.int8)
# Their text with spaces for the zeros in front, and then with those zeros.
_SPELLED = np.r_[np.where(_QUADS.cumsum(axis=1), _QUADS + ord("0"), ord(" ")), _QUADS + ord("0")].view(
    np.uint32
)
# The bytes before the digits, for "-0.000", and after them, for "e-308" and the end.
_MARGIN = 8
_EXPONENTS = np.arange(-300, 301)
_TENS = 10 ** np.arange(17)


def integers_text(column: Any) -> np.ndarray:
    """The bytes of (n,) whole numbers, each followed by a zero byte. Those of pandas may be NA."""
    values = (
        column.astype(np.int64) if isinstance(column, np.ndarray) else column.to_numpy(np.int64, na_value=0)
    )
    whole = np.abs(values)
    text = np.empty((len(values), 1 + -(-len(str(whole.max())) // 4)), np.uint32)
    for place in range(text.shape[1] - 1, 0, -1):
        quad = whole - 10_000 * (whole := whole // 10_000)
        text[:, place] = _SPELLED.take(quad + 10_000 * (whole > 0))
    text[:, 0] = _word("\0   ")
    text[values < 0, 0], text[values == 0, -1] = _word("\0  -"), _word("   0")
    text[pd.isna(column), -1] = _word("  NA")
    return np.roll(_closed_up(text), -1)


def _word(text: str) -> np.uint32:
    return np.frombuffer(text.encode(), np.uint32)[0]


def _closed_up(text: np.ndarray) -> np.ndarray:
    return (flat := text.ravel().view(np.uint8))[flat != ord(" ")]


def floats_text(values: np.ndarray, digits: int) -> np.ndarray:
    """The bytes of (n,) floats with up to 15 significant `digits`, each followed by a zero byte. NaN is NA."""
    whole, exponents, is_sure = _rounded(np.abs(values), digits)
    # A zero among the digits keeps the place of the point.
    n_before = np.where((exponents >= -4) & (exponents < digits), np.maximum(exponents + 1, 0), 1)
    below = _TENS[digits - n_before]
    whole += 9 * below * (whole // below)
    quads, lengths = [], np.zeros(len(values), np.int8)
    for stop in range(digits + 1, 0, -4):
        quad = whole - 10_000 * (whole := whole // 10_000)
        quads.append(_QUADS.view(np.uint32).take(quad))
        np.maximum(lengths, _SIGNIFICANT.take(quad) + np.int8(stop - 4), out=lengths)
    codes, keys = pd.factorize(64 * exponents + 2 * lengths + (values < 0))
    text = np.array([_template(key // 64, key % 64 // 2, key % 2, digits) for key in keys.tolist()])[codes]
    for place, quad in enumerate(reversed(quads), _MARGIN // 4):
        text.view(np.uint32).reshape(len(text), -1)[:, place] += quad
    codes, others = pd.factorize(values[~is_sure] + 0, use_na_sentinel=False)
    spelled = (
        f"{value:.{digits}g}".replace("nan", "NA").ljust(text.itemsize - 1) for value in others.tolist()
    )
    text[~is_sure] = np.array(list(spelled), text.dtype)[codes]
    return _closed_up(text)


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
def _template(exponent: int, length: int, is_negative: int, digits: int) -> bytes:
    """`length` counts the digits up to the last that is not zero, and the place of the point if that comes before."""
    is_plain = -4 <= exponent < digits
    head, n_before = "-" * is_negative, exponent + 1 if is_plain else 1
    if n_before > 0:
        body = ("0" * n_before + "." + "0" * digits)[: max(length, n_before)]
    else:
        head, body = f"{head}0.{'0' * -n_before}", " " + "0" * (length - 1)
    tail = "" if is_plain else f"e{exponent:+03d}"
    # NumPy fills the last byte with a zero.
    return (
        head.ljust(_MARGIN + -(digits + 1) % 4) + body.ljust(digits + 1) + tail.ljust(_MARGIN - 1) + "\0"
    ).encode()
