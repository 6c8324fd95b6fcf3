"""What the text of a cell means: a missing value, a number in the file's notation, or a word."""

import contextlib
import itertools
import re
from collections.abc import Callable

import numpy as np

TEXT = np.dtypes.StringDType()
MISSING = ("", ".", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null")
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
    missing = is_missing(cells)
    for row in np.flatnonzero(missing).tolist():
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
