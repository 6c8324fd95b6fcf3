"""The one reader of users' tables: text in any common layout, gzipped text, and workbooks.

The text of a cell is a missing value, a number in the file's notation, or a word.
"""

import contextlib
import difflib
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.cells import coded, is_stripped, pack, plain_numbers, select
from gwsel.io.paths import user_path
from gwsel.io.table_layout import Layout, Row, open_table, plain_lines, read_rows, read_words

# Cells held at a time as Python strings, and as spans of their text; few enough to stay in the CPU's cache.
_BLOCK_CELLS, _PLAIN_CELLS = 1 << 12, 1 << 16
PART_ROWS = 1 << 16

# Some rows: their lines, and their packed columns.
Block = tuple[np.ndarray, list[bytes]]
Keep = Callable[[list[str]], Iterable[str]]
Headerless = Literal["refuse", "columns", "words"]
TEXT = np.dtypes.StringDType()
MISSING = ("", ".", "na", "nan", "-nan", "n/a", "#n/a", "#na", "<na>", "null")
_SPELLINGS = {
    "NONE",
    *("".join(c) for code in MISSING for c in itertools.product(*zip(code, code.upper(), strict=True))),
}
GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"),
}
SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([\s'’]\d{3})+(\.\d+)?")

Fault = Callable[[int, str], Exception]


@dataclass(frozen=True)
class Table:
    """Columns of cells. Names are looked up in any letter case.

    source:   what messages call the table.
    columns:  every column's name; "1", "2", ... where there is no header.
    cells:    {column position: its cells}; an array of text or float64, or a file's text as `pack` makes it.
    lines:    each row's line in the file, from 1; for a DataFrame its position, from 0.
    preamble: the lines above the header.
    decimal:  the decimal mark that the separator suggests.
    taken:    the rows of `cells` that this table has, if not all.
    n_skipped: the rows of the file that were not wanted.
    """

    source: str
    columns: list[str]
    cells: dict[int, np.ndarray | bytes]
    lines: np.ndarray
    has_header: bool = True
    preamble: list[str] = field(default_factory=list)
    decimal: str = "."
    line_word: str = "line"
    taken: np.ndarray | None = None
    n_skipped: int = 0

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return bool(positions(self.columns, name))

    def find(self, *names: str) -> str | None:
        """The table's spelling of the first of `names` that it has."""
        return next((self.columns[self.position(name)] for name in names if name in self), None)

    def position(self, name: str) -> int:
        found = positions(self.columns, name)
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name}")
        if not found:
            close = difflib.get_close_matches(name, self.columns, n=1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            raise self.lacks(f"column {name}{hint}")
        return found[0]

    def lacks(self, what: str) -> InputError:
        return InputError(f"{self.source} has no {what}; its columns are {listing(self.columns)}")

    def require_rows(self) -> None:
        if not len(self):
            raise InputError(f"{self.source} has no rows of data")

    def _taken(self, name: str) -> np.ndarray | bytes:
        cells = self.cells[self.position(name)]
        if isinstance(cells, bytes):
            return select(cells, self.taken)
        return cells.copy() if self.taken is None else cells[self.taken]

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """`codes` and `texts`, where `texts[codes]` is the `text`. Most columns have far fewer texts than rows."""
        if isinstance(cells := self._taken(name), bytes):
            codes, texts = coded(cells)
            if not is_stripped(cells):
                texts = np.fromiter(map(str.strip, texts), object, len(texts))
            return codes, texts
        if cells.dtype != object:
            cells = np.array(["" if x != x else repr(x).removesuffix(".0") for x in cells.tolist()], object)
        return np.arange(len(cells)), cells

    def text(self, name: str) -> np.ndarray:
        """A column as an object array of stripped str. No text counts as missing: NA can be an ID."""
        codes, texts = self.coded(name)
        return texts[codes]

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column as float64 (NaN for missing codes and words), and the mask of words."""
        cells: Any = self._taken(name)
        # Beside decimal commas, a point may mark thousands.
        if isinstance(cells, bytes) and self.decimal == ".":
            cells = plain_numbers(cells)
        if isinstance(cells, np.ndarray) and cells.dtype != object:
            return cells, np.zeros(len(cells), bool)
        return parse_numbers(self.text(name), self.decimal, lambda row, cause: self.fault(row, name, cause))

    def numbers(self, name: str, *, required: bool = False) -> np.ndarray:
        """A column as finite float64, NaN where missing unless `required`. -9 is a number here."""
        values, words = self.parse(name)
        if words.any():
            words &= np.strings.lower(self.text(name).astype(TEXT)) != "none"
        self.refuse(words, name, "which is not a number")
        self.refuse(np.isinf(values), name, "which is not finite")
        self.refuse(np.isnan(values) & required, name, "but a number is needed")
        return values

    def take(self, rows: np.ndarray) -> "Table":
        """The table of some rows, given as a mask or as indices."""
        taken = np.arange(len(self)) if self.taken is None else self.taken
        return replace(self, taken=taken[rows], lines=self.lines[rows])

    def where(self, row: int) -> str:
        return f"{self.source}, {self.line_word} {self.lines[row]}"

    def fault(self, row: int, name: str, cause: str) -> InputError:
        """The error for one cell: `FILE, line 7: AGE is 'old', CAUSE`."""
        value = self.take(np.array([row])).text(name)[0]
        column = f"column {name}" if name.isdigit() else name
        return InputError(f"{self.where(row)}: {column} is {repr(value[:60]) if value else 'empty'}, {cause}")

    def refuse(self, bad: np.ndarray, name: str, cause: str) -> None:
        """Raise the fault of the first row in the mask `bad`, if there is one."""
        if bad.any():
            raise self.fault(int(bad.argmax()), name, cause)


def positions(columns: Sequence[str], name: str) -> list[int]:
    """The columns spelled exactly as `name`, or else those that differ only in letter case."""
    exact = [i for i, column in enumerate(columns) if column == name]
    return exact or [i for i, column in enumerate(columns) if column.casefold() == name.casefold()]


def listing(names: Sequence[str], most: int = 20) -> str:
    """Names for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def read_table(
    source: str | os.PathLike[str],
    expect: Collection[str],
    *,
    headerless: Headerless = "refuse",
    keep: Keep | None = None,
    wanted: Callable[[Table], np.ndarray] | None = None,
) -> Table:
    """Read the table whose header holds any of the names `expect`; a `#` before the header is dropped.

    The name "A+B" stands for a header that begins with A and B, where either alone could be data.
    A file without such a line is refused, read as "columns", or read as one column of all its "words".
    Columns may still have a header, if it leaves the first without a name.
    `keep` maps the header's names to those worth holding, so that a wide file costs little memory.
    `wanted` does the same for a long file: it masks the rows of a part that are worth holding. The first part is held
    whole, since it takes many cells to show how a column is written. The table may have no rows.
    """
    parts = read_parts(source, expect, headerless=headerless, keep=keep)
    table, sizes = next(parts), list[int]()

    def blocks() -> Iterator[Block]:
        for part in itertools.chain([table], parts):
            sizes.append(len(part))
            own = part.take(wanted(part)) if wanted and part is not table else part
            yield own.lines, [select(column, own.taken) for column in map(bytes, own.cells.values())]

    lines, cells = _joined(blocks(), list(table.cells))
    return replace(table, cells=cells, lines=lines, n_skipped=sum(sizes) - len(lines))


def read_parts(
    source: str | os.PathLike[str], expect: Collection[str], *, headerless: Headerless, keep: Keep | None
) -> Iterator[Table]:
    """The table of `read_table`, `PART_ROWS` or a few more at a time. There is always a first part."""
    path = user_path(source)
    with open_table(path, expect, headerless) as (layout, preamble, body):
        if layout.header is None and headerless == "refuse":
            raise InputError(f"{path} has no header line with a column named {' or '.join(expect)}")
        columns = layout.header or [str(i + 1) for i in range(layout.width)]
        kept = list(range(layout.width))
        if keep and layout.header:
            names = {name.casefold() for name in (*expect, *keep(columns))}
            kept = [i for i in kept if columns[i].casefold() in names]
        decimal = "," if layout.separator == ";" else "."
        are_words = headerless == "words" and not layout.header
        blocks = _packed(read_words(body), kept) if are_words else _blocks(path, body, layout, kept)
        while True:
            lines, cells = _joined(blocks, kept, PART_ROWS)
            yield Table(str(path), columns, cells, lines, layout.header is not None, preamble, decimal)
            if len(lines) < PART_ROWS:
                return


def lists_of(given: Any, known: pd.Series | None) -> list[Any]:
    """The files of an option that takes several, or else its one list of another kind, such as IDs.

    Strings that match no `known` ID count as files, so that a missing file is reported.
    """
    if not isinstance(given, list | tuple) or not given or not all(map(is_path, given)):
        return [given]
    are_files = any(isinstance(item, os.PathLike) for item in given) or all(map(os.path.isfile, given))
    return list(given) if are_files or (known is not None and not known.isin(given).any()) else [given]


def frame_table(frame: pd.DataFrame, source: str, ids: Collection[str] = ()) -> Table:
    """A DataFrame as a table. The columns `ids` (upper case) become text even if they hold numbers."""
    columns = [" ".join(str(name).split()).removeprefix("#") for name in frame.columns]
    cells: dict[int, np.ndarray | bytes] = {}
    for i, name in enumerate(columns):
        column = frame.iloc[:, i]
        if column.dtype.kind in ("f" if name.upper() in ids else "fiub"):
            cells[i] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            cells[i] = np.array([str(cell).strip() for cell in column.astype(object).fillna("")], object)
    return Table(source, columns, cells, np.arange(len(frame)), line_word="row")


def _blocks(path: Path, body: Iterator[str], layout: Layout, kept: list[int]) -> Iterator[Block]:
    """Plain lines are cut all at once. From the first that are not, rows are read one by one."""
    # Each kept column of a block is an object, which takes as long as a few of its cells.
    fewest = min(32, len(kept) // 32)
    while True:
        # The spans take ten times the memory of their text, so they stay a small share of what has been read.
        size = 1 + min(_BLOCK_CELLS // layout.width + layout.end // 64, _PLAIN_CELLS // layout.width)
        lines = list(itertools.islice(body, min(max(size, fewest), PART_ROWS)))
        if (plain := plain_lines(lines, layout)) is None:
            yield from _packed(read_rows(path, itertools.chain(lines, body), layout), kept)
            return
        yield layout.end + 1 + np.arange(len(lines)), plain.columns(kept)
        layout = replace(layout, end=layout.end + len(lines))


def _packed(rows: Iterator[Row], kept: list[int]) -> Iterator[Block]:
    # With a single position, itemgetter would return no tuple.
    pick, size = itemgetter(*kept, 0), min(PART_ROWS, max(32, _BLOCK_CELLS // (len(kept) + 8)))
    picked = ((line, pick(cells)) for line, cells in rows)
    while block := list(itertools.islice(picked, size)):
        numbers, cells = zip(*block, strict=True)
        yield np.array(numbers), list(map(pack, zip(*cells, strict=True)))


def _joined(
    blocks: Iterator[Block], kept: list[int], enough: float = np.inf
) -> tuple[np.ndarray, dict[int, Any]]:
    """The line numbers and the columns of `enough` rows. They take no more memory than in the file."""
    lines, columns, count = [np.empty(0, np.int64)], {i: bytearray() for i in kept}, 0
    while count < enough and (block := next(blocks, None)):
        lines.append(block[0])
        count += len(block[0])
        for column, more in zip(columns.values(), block[1], strict=False):
            column += more
    return np.concatenate(lines), {i: bytes(columns.pop(i)) for i in kept}


def is_missing(cells: np.ndarray) -> np.ndarray:
    """Which text cells hold a missing code. `None` is not one: it can be a category, as of medication."""
    return np.fromiter(map(_SPELLINGS.__contains__, cells.tolist()), bool, len(cells))


def parse_numbers(cells: np.ndarray, decimal: str, fault: Fault) -> tuple[np.ndarray, np.ndarray]:
    """float64 values (NaN for missing codes and words), and the mask of words.

    `decimal` is the mark that the file's separator suggests; `fault(row, cause)` makes the error for a cell
    whose value is ambiguous.
    """
    text = cells.tolist()
    whole = "".join(text)
    if decimal == "," or "," in whole:
        text = _with_decimal_points(cells.astype(TEXT), decimal, fault).tolist()

    for row in np.flatnonzero(missing := is_missing(cells)).tolist():
        text[row] = "nan"
    # Python reads 1_3 as 13, but in a table it is a label.
    if "_" not in whole:
        with contextlib.suppress(ValueError):
            return np.array(text, np.float64), np.zeros(len(cells), bool)
    meaning = {cell: _number(cell) for cell in set(text)}
    values = np.fromiter(map(meaning.__getitem__, text), np.float64, len(text))
    return values, np.isnan(values) & ~missing


def _number(cell: str) -> float:
    cell = cell.replace("−", "-")
    if SPACED.fullmatch(cell):
        cell = re.sub(r"[\s'’]", "", cell)
    try:
        return np.nan if "_" in cell else float(cell)
    except ValueError:
        return np.nan


def _with_decimal_points(cells: np.ndarray, decimal: str, fault: Fault) -> np.ndarray:
    """Rewrite decimal commas and thousands marks, which must be used alike throughout the column."""
    numeric = np.strings.isdigit(_without(cells, ",.eE+-−"))
    holds = {mark: (np.strings.find(cells, mark) >= 0) & numeric for mark in ",."}
    for mark, other in (",.", ".,"):
        rows = np.flatnonzero(holds[mark])
        if not len(rows) or not all(map(GROUPED[mark].fullmatch, cells[rows])):
            continue
        if holds[other][rows].any() or (np.strings.count(cells[rows], mark) > 1).any():
            return np.strings.replace(_without(cells, mark), ",", ".")
        # 1.234 beside 987 in a file with semicolons, or 1,234 in any other file
        if mark != decimal and (mark == "," or len(rows) < numeric.sum()):
            raise fault(
                int(rows[0]),
                f"where {mark!r} could mark decimals or thousands; "
                "save the numbers without thousands marks, and with tabs and decimal points",
            )
    if holds[","].any() and holds["."].any():
        rarer = min(holds.values(), key=np.count_nonzero)
        raise fault(int(rarer.argmax()), "but the column mixes decimal commas and points; use one of them")
    return np.strings.replace(cells, ",", ".")


def _without(cells: np.ndarray, marks: str) -> np.ndarray:
    for mark in marks:
        cells = np.strings.replace(cells, mark, "")
    return cells
