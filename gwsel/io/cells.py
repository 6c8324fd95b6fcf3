"""The cells of a table as spans of its bytes, so that no cell is a Python string until it has to be.

A column is held packed: as the bytes of its cells in UTF-8, each followed by `END`.
"""

import itertools
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

# No cell holds a carriage return once it is read.
END = "\r"
# The positions of so many cells' bytes stay in the CPU's cache.
_CELLS_AT_ONCE = 1 << 12
_VISIBLE = bytes([ord(END), *range(ord(" ") + 1, 128)])
# Whole cells of about 64 KiB, so that few are Python strings at once.
_BLOCK = re.compile(f"(?s).{{0,65536}}[^{END}]*{END}".encode())
# By its length, the bytes of a cell and its end among eight.
_MASKS = np.array([256**size - 1 for size in range(1, 9)], np.uint64)


def spans(is_mark: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of cells that each have a mark after them."""
    edges = np.append(-1, np.flatnonzero(is_mark))
    return edges[:-1] + 1, edges[1:]


def gather(text: np.ndarray, starts: np.ndarray, ends: np.ndarray, marks: Any) -> np.ndarray:
    """The bytes of the cells `starts` to `ends` (m, k), row by row. One of `marks` (k,) follows each."""
    sizes = (ends + 1 - starts).ravel()
    edges = np.append(0, np.cumsum(sizes))
    shifts, out = starts.ravel() - edges[:-1], np.empty(edges[-1], np.uint8)
    for first in range(0, len(sizes), _CELLS_AT_ONCE):
        span = slice(first, first + _CELLS_AT_ONCE)
        places, low = np.repeat(shifts[span], sizes[span]), edges[first]
        places += np.arange(low, low + len(places))
        text.take(places, out=out[low : low + len(places)], mode="clip")
    out[edges[1:].reshape(starts.shape) - 1] = marks
    return out


class Lines:
    """Whole lines that are cut at a `separator`, where " " stands for any run of spaces and tabs. Quotes mean nothing.

    starts, ends: (cells,) the span of each in `text`.
    firsts, widths: (lines,) the number of each one's first cell, and its count of cells.
    """

    def __init__(self, lines: str, separator: str) -> None:
        self.text = text = _padded((lines if lines.endswith("\n") else lines + "\n").encode())
        is_mark = (text == ord("\n")) | (text == ord(separator))
        if separator == " ":
            is_mark |= text == ord("\t")
        starts, ends = spans(is_mark)
        stops: np.ndarray = np.flatnonzero(text[ends] == ord("\n")) + 1
        if separator == " " and not (is_cell := ends > starts).all():
            starts, ends, stops = starts[is_cell], ends[is_cell], np.cumsum(is_cell)[stops - 1]
        self.starts, self.ends, self.widths = starts, ends, np.diff(stops, prepend=0)
        self.firsts = stops - self.widths
        self._firsts = self.firsts[self.widths > 0]

    def columns(self, places: Iterable[int]) -> list[bytes]:
        """Some columns, packed. A line without any cell is passed over, and all others must be wide enough."""
        cells = np.fromiter(places, np.intp)[:, None] + self._firsts
        starts, ends = self.starts[cells], self.ends[cells]
        whole = gather(self.text, starts, ends, ord(END)).tobytes()
        edges = itertools.accumulate((ends + 1 - starts).sum(axis=1).tolist(), initial=0)
        return [whole[low:high] for low, high in itertools.pairwise(edges)]

    def coded(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """`coded` of one of the `columns`, which is not packed first. A cell occurs once for each mark after it."""
        return _coded(self.text, self.starts[place:][self._firsts], self.ends[place:][self._firsts])


def _padded(text: bytes) -> np.ndarray:
    """Eight bytes can be read from the start of any cell."""
    return np.frombuffer(text + bytes(8), np.uint8)


def pack(cells: Iterable[str]) -> bytes:
    return END.join([*cells, ""]).encode()


def unpack(column: bytes) -> np.ndarray:
    """The cells of a packed column, as an array of objects."""
    cells = column.decode().split(END)
    return np.fromiter(cells, object, len(cells) - 1)


def select(column: bytes, rows: np.ndarray | None) -> bytes:
    """Some cells of a packed column, by their numbers; all for None."""
    if rows is None:
        return column
    starts, ends = spans((text := np.frombuffer(column, np.uint8)) == ord(END))
    return gather(text, starts[rows, None], ends[rows, None], ord(END)).tobytes()


def coded(column: bytes) -> tuple[np.ndarray, np.ndarray]:
    """`codes` and `cells`, where `cells[codes]` is the unpacked column. If most cells are short, those occur once."""
    if len(column) >= 8 * (count := column.count(ord(END))):
        return np.arange(count), unpack(column)
    text = _padded(column)
    return _coded(text, *spans(text == ord(END)))


def _coded(text: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The key of a short cell is its bytes with its mark. That of a long one is its place with a byte that UTF-8 lacks.
    keys, sizes = np.ndarray(len(text) - 8, "<u8", text, strides=(1,))[starts], ends - starts
    keys &= _MASKS.take(sizes, mode="clip")
    long = np.flatnonzero(sizes >= 8)
    keys[long] = long.view(np.uint64) | 0xFF << 56
    codes, some = numbered(keys)
    return codes, unpack(gather(text, starts[some, None], ends[some, None], ord(END)).tobytes())


def is_stripped(column: bytes) -> bool:
    """True only if no cell has any white space."""
    return not column.translate(None, _VISIBLE)


def plain_numbers(column: bytes) -> np.ndarray | None:
    """A packed column as float64; None unless each cell is a number with no other marks than . + - e and E."""
    if not column or (marks := column.translate(None, f"0123456789{END}".encode())).translate(None, b".+-eE"):
        return None
    if not marks and column[:1].isdigit():
        whole = np.fromstring(column, np.int64, sep=END)
        if len(whole) == column.count(ord(END)) and whole.max() < 2**53:
            return whole.astype(np.float64)
    blocks = (np.array(block[0].decode().split(END)[:-1], np.float64) for block in _BLOCK.finditer(column))
    with suppress(ValueError):
        return np.concatenate(list(blocks))
    return None


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each key, and a place at which each code is found."""
    # The table is small enough for the first cache, and large enough that a few keys seldom collide.
    codes, distinct = pd.factorize(keys, size_hint=256)
    examples = np.empty(len(distinct), np.intp)
    examples[codes] = np.arange(len(codes))
    return codes, examples


def factorize(values: Any) -> tuple[np.ndarray, np.ndarray]:
    """As `pandas.factorize`, for few distinct values. They are mostly the same objects, so one of each is hashed."""
    values = np.asarray(values)
    if values.dtype != object:
        return pd.factorize(values)
    objects, examples = numbered(np.frombuffer(values.tobytes(), np.intp))
    codes, distinct = pd.factorize(values[examples])
    return objects if len(distinct) == len(examples) else codes[objects], distinct


def for_distinct(function: Callable[[Any], Any], values: Any, dtype: type = object) -> np.ndarray:
    """The `function` of each value, which is called once for equal ones."""
    codes, distinct = factorize(values)
    return np.array(list(map(function, distinct)), dtype)[codes]
