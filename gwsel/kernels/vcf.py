"""The samples' columns of one line of a VCF. `text` is their bytes, and ends in a newline.

Each kernel reads the field number `place` of every sample, and returns how many values the longest one has. That is
negative if the text is malformed, or has another number of samples than `out`.
"""

import numpy as np

from gwsel.kernels.encoding import ABSENT, ABSENT_NUMBER, MISSING_ALLELE
from gwsel.kernels.jit import kernel

_TAB, _NEWLINE, _COLON, _COMMA, _DOT, _SLASH, _BAR, _PLUS, _MINUS, _SPACE, _ZERO, _E = b"\t\n:,./|+- 0e"
_NAN, _INF = tuple(b"nan"), tuple(b"inf")
_POWERS = 10.0 ** np.arange(-64, 65)
_ONE = np.uint64(1)


@kernel
def _field(text: np.ndarray, at: np.uint64, place: int) -> np.uint64:
    """Where that field of the column starts; or where the column ends, if it has fewer."""
    while place and text[at] > _NEWLINE:
        place -= text[at] == _COLON
        at += _ONE
    return at


@kernel
def _digits(text: np.ndarray, at: np.uint64, value: float) -> tuple[np.uint64, float]:
    """Where they end, and the `value` with those digits after it."""
    while _ZERO <= text[at] <= _ZERO + 9:
        value, at = 10 * value + (text[at] - _ZERO), at + _ONE
    return at, value


@kernel
def _spells(text: np.ndarray, at: np.uint64, word: tuple[int, ...]) -> bool:
    """In any letter case."""
    count = 0
    while count < len(word) and text[at + np.uint64(count)] | 32 == word[count]:
        count += 1
    return count == len(word)


@kernel
def read_calls(text: np.ndarray, place: int, out: np.ndarray) -> int:
    """`out` (n, 2) gets the numbers of two alleles, or MISSING_ALLELE, or for a haploid's second ABSENT."""
    at, most = np.uint64(0), 1
    for sample in range(len(out)):
        if at >= len(text) or text[at] <= _NEWLINE:
            return -1
        at = _field(text, at, place)
        out[sample, 0], out[sample, 1], count = MISSING_ALLELE, ABSENT, 0
        # Nearly all are two digits around a bar or a slash.
        if at + 4 <= len(text):
            one, mark, other, end = (
                text[at],
                text[at + _ONE],
                text[at + np.uint64(2)],
                text[at + np.uint64(3)],
            )
            are_digits = (np.uint8(one - _ZERO) < 10) & (np.uint8(other - _ZERO) < 10)
            if are_digits & ((mark == _BAR) | (mark == _SLASH)) & ((end == _TAB) | (end == _COLON)):
                out[sample, 0], out[sample, 1], count, at = one - _ZERO, other - _ZERO, 2, at + np.uint64(3)
        while text[at] > _NEWLINE and text[at] != _COLON:
            # Since VCF 4.4, the first allele may have a mark of phase too.
            has_mark = text[at] == _BAR or text[at] == _SLASH
            start = at + np.uint64(has_mark)
            at, allele = (start + _ONE, -1.0) if text[start] == _DOT else _digits(text, start, 0.0)
            if at == start or (count and not has_mark):
                return -1
            if count < 2:
                out[sample, count] = min(allele, 32767)
            count += 1
        at, most = _field(text, at, len(text)) + _ONE, max(most, count)
    return most if at == len(text) else -1


@kernel
def read_numbers(text: np.ndarray, place: int, out: np.ndarray) -> int:
    """`out` (n, k) float32 gets the first k values. A dot is NaN, and beyond its values a sample has ABSENT_NUMBER."""
    at, most, bits = np.uint64(0), 1, out.view(np.uint32)
    for sample in range(len(out)):
        if at >= len(text) or text[at] <= _NEWLINE:
            return -1
        at, count = _field(text, at, place), 0
        while not count or text[at] == _COMMA:
            at += np.uint64(count > 0)
            while text[at] == _SPACE:
                at += _ONE
            first = at
            sign = -1.0 if text[at] == _MINUS else 1.0
            start = at + np.uint64(text[at] == _MINUS or text[at] == _PLUS)
            (at, value), power = _digits(text, start, 0.0), 0
            is_number = at > start
            if text[at] == _DOT:
                point = at + _ONE
                at, value = _digits(text, point, value)
                is_number, power = is_number or at > point, int(np.int64(point) - np.int64(at))
            if is_number and text[at] | 32 == _E and text[at + _ONE] > _NEWLINE:
                turn = -1 if text[at + _ONE] == _MINUS else 1
                at, exponent = _digits(text, at + _ONE + np.uint64(turn < 0 or text[at + _ONE] == _PLUS), 0.0)
                power += turn * int(min(exponent, 999))
            elif at == start and (_spells(text, at, _NAN) or _spells(text, at, _INF)):
                is_number, value, at = _spells(text, at, _INF), np.inf, at + np.uint64(3)
            elif not is_number and start > first:
                return -1
            if count < out.shape[1]:
                out[sample, count] = (
                    sign * value * _POWERS[64 + min(max(power, -64), 64)] if is_number else np.nan
                )
            count += 1
        if text[at] > _NEWLINE and text[at] != _COLON:
            return -1
        for rest in range(count, out.shape[1]):
            bits[sample, rest] = ABSENT_NUMBER
        at, most = _field(text, at, len(text)) + _ONE, max(most, count)
    return most if at == len(text) else -1
