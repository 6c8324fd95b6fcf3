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
from typing import Any, Literal

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import user_path
from gwsel.io.table_layout import Row, open_table

BLOCK_CELLS = 1 << 12  # Cells held as Python strings at a time; few enough to stay in the CPU's cache.
PART_ROWS = 1 << 16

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
    cells:    {column position: its cells}; an array of text or float64, or a file's text as `_gather` packs it.
    lines:    each row's line in the file, from 1; for a DataFrame its position, from 0.
    preamble: the lines above the header.
    decimal:  the decimal mark that the separator suggests.
    taken:    the rows of `cells` that this table has, if not all.
    n_skipped: the rows of the file that were not wanted.
    """

    source: str
    columns: list[str]
    cells: dict[int, np.ndarray | list[str]]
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
            raise InputError(
                f"{self.source} has no column {name}{hint}; its columns are {listing(self.columns)}"
            )
        return found[0]

    def column(self, name: str) -> np.ndarray:
        """One cell a row: stripped text as an object array, or float64 for a DataFrame's numbers."""
        cells = self.cells[self.position(name)]
        if isinstance(cells, list):
            cells = np.fromiter(map(str.strip, _unpacked(cells)), object)
        return cells.copy() if self.taken is None else cells[self.taken]

    def text(self, name: str) -> np.ndarray:
        """A column as an object array of str. No text counts as missing: NA can be an ID."""
        cells = self.column(name)
        if cells.dtype == object:
            return cells
        return np.array(["" if x != x else repr(x).removesuffix(".0") for x in cells.tolist()], object)

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column as float64 (NaN for missing codes and words), and the mask of words."""
        cells = self.column(name)
        if cells.dtype != object:
            return cells, np.zeros(len(cells), bool)
        return parse_numbers(cells, self.decimal, lambda row, cause: self.fault(row, name, cause))

    def numbers(self, name: str, *, required: bool = False) -> np.ndarray:
        """A column as finite float64, NaN where missing unless `required`. -9 is a number here."""
        values, words = self.parse(name)
        if words.any():
            words &= np.strings.lower(self.column(name).astype(TEXT)) != "none"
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
    table, n_skipped = next(parts), 0
    lines, columns = [table.lines], {i: list(blocks) for i, blocks in table.cells.items()}
    for part in parts:
        mask = wanted(part) if wanted else np.ones(len(part), bool)
        lines.append(part.lines[mask])
        n_skipped += len(part) - len(lines[-1])
        for i, blocks in columns.items():
            if mask.all():
                blocks.extend(part.cells[i])
            elif mask.any():
                blocks.append("\r".join(itertools.compress(_unpacked(part.cells[i]), mask.tolist())))
    return replace(table, cells=dict(columns), lines=np.concatenate(lines), n_skipped=n_skipped)


def read_parts(
    source: str | os.PathLike[str], expect: Collection[str], *, headerless: Headerless, keep: Keep | None
) -> Iterator[Table]:
    """The table of `read_table`, `PART_ROWS` at a time. There is always a first part."""
    path = user_path(source)
    with open_table(path, expect, headerless) as (layout, preamble, rows):
        if layout.header is None and headerless == "refuse":
            raise InputError(f"{path} has no header line with a column named {' or '.join(expect)}")
        columns = layout.header or [str(i + 1) for i in range(layout.width)]
        kept = list(range(layout.width))
        if keep and layout.header:
            names = {name.casefold() for name in (*expect, *keep(columns))}
            kept = [i for i in kept if columns[i].casefold() in names]
        decimal = "," if layout.separator == ";" else "."
        while True:
            lines, cells = _gather(itertools.islice(rows, PART_ROWS), kept)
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
    cells: dict[int, np.ndarray | list[str]] = {}
    for i, name in enumerate(columns):
        column = frame.iloc[:, i]
        if column.dtype.kind in ("f" if name.upper() in ids else "fiub"):
            cells[i] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            cells[i] = np.array([str(cell).strip() for cell in column.astype(object).fillna("")], object)
    return Table(source, columns, cells, np.arange(len(frame)), line_word="row")


def _gather(rows: Iterator[Row], kept: list[int]) -> tuple[np.ndarray, dict[int, Any]]:
    """Line numbers, and columns that take no more memory than in the file.

    Each block of a column is one string, joined by carriage returns, which no cell holds once it is read.
    """
    # With a single position, itemgetter would return no tuple.
    pick, size = itemgetter(*kept, 0), max(32, BLOCK_CELLS // (len(kept) + 8))
    picked = ((line, pick(cells)) for line, cells in rows)
    lines, columns = [np.empty(0, np.int64)], {i: list[str]() for i in kept}
    while block := list(itertools.islice(picked, size)):
        numbers, cells = zip(*block, strict=True)
        lines.append(np.array(numbers))
        for blocks, column in zip(columns.values(), zip(*cells, strict=True), strict=False):
            blocks.append("\r".join(column))
    return np.concatenate(lines), columns


def _unpacked(blocks: Iterable[str]) -> Iterator[str]:
    return itertools.chain.from_iterable(block.split("\r") for block in blocks)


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

    def all_numbers() -> np.ndarray | None:
        # Python reads 1_3 as 13, but in a table it is a label.
        with contextlib.suppress(ValueError):
            return None if "_" in whole else np.array(text, np.float64)
        return None

    # Most columns have no missing code, so those are looked for only if the numbers alone fail.
    if (values := all_numbers()) is None:
        for row in np.flatnonzero(missing := is_missing(cells)).tolist():
            text[row] = "nan"
        values = all_numbers()
    if values is not None:
        return values, np.zeros(len(cells), bool)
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
