"""The text of a saved table: tabs between cells, NA for a missing one, and quotes as in CSV.

The IDs that start the lines of a table of weights are not quoted for a quotation mark, since PLINK would take the
quotes as part of the ID.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.runtime.ledger import reading
from gwsel.runtime.resources import granted, parallel

# Significant digits: of a model, and of a test's figures, as in PLINK.
ALL_DIGITS, FEW_DIGITS = 15, 6
ROWS_AT_ONCE, _CELLS_AT_ONCE = 1 << 16, 1 << 17
# These stay as written: an ID such as NA or 007 is neither missing nor a number.
_TEXTS = (
    *("FID", "IID", "FID1", "IID1", "FID2", "IID2", "FOLD", "ID", "LEAD_ID", "CHROM"),
    *("EFFECT_ALLELE", "OTHER_ALLELE", "REF", "ROLE", "TERM", "TRAIT", "PREFIX"),
)
_WEIGHTS_START = ["ID", "EFFECT_ALLELE", "BETA"]
_SEPARATORS = "\t\r\n"
_SPECIAL = _SEPARATORS + '"'
# An ID that starts with a quotation mark, unless it is one that 0.1.0 quoted, as "a""b" for a"b.
_BARE_ID = re.compile(rb'\n(?!"[^"\n]*(?:""[^"\n]*)+"\t)("[^\t\n]*)(?=\t[^\t\n]+\t-?\d)')


def table_text(table: pd.DataFrame, digits: int = ALL_DIGITS) -> Iterator[bytes]:
    """The header, and then the `rows_text` in pieces."""
    yield _encoded("\t".join(_cells(table.columns.to_series())) + "\n")
    # Python holds each cell as an object, and has no use for threads.
    cells, threads = (_CELLS_AT_ONCE, granted().threads) if digits < ALL_DIGITS else (_CELLS_AT_ONCE // 4, 1)
    starts = range(0, len(table), size := 1 + cells // table.shape[1])
    for first in range(0, len(starts), threads):
        pieces = [table.iloc[start : start + size] for start in starts[first : first + threads]]
        yield from parallel(lambda piece: rows_text(piece, digits), pieces)


def rows_text(table: pd.DataFrame, digits: int = ALL_DIGITS) -> bytes:
    """The rows in UTF-8, with these significant `digits`.

    Fewer than `ALL_DIGITS` are for long tables, and come from compiled code. That cannot get the fifteenth digit
    right, and takes longer to load than a score takes to compute.
    """
    if digits < ALL_DIGITS:
        return _compiled_rows(table, digits)
    first = _SEPARATORS if list(table)[:3] == _WEIGHTS_START else _SPECIAL
    columns = [_cells(each, _SPECIAL if place else first) for place, (_, each) in enumerate(table.items())]
    return _encoded("\n".join([*map("\t".join, zip(*columns, strict=True)), ""]))


def _compiled_rows(table: pd.DataFrame, digits: int) -> bytes:
    """A number that is halfway between two roundings may take either."""
    by_kind = {"f": digits, "i": ALL_DIGITS, "u": ALL_DIGITS}
    precisions = np.array([by_kind.get(dtype.kind, 0) for dtype in table.dtypes])
    # All numbers at once, since a table may have thousands of columns.
    numbers = np.empty(table.shape[::-1])
    numbers[precisions > 0] = table.iloc[:, precisions > 0].to_numpy(float, na_value=np.nan).T
    texts = [b""] * len(precisions)
    for place in np.flatnonzero(precisions == 0):
        texts[place] = _terminated(_cells(table.iloc[:, place]))
    starts, joined = np.cumsum([0, *map(len, texts)]), np.frombuffer(b"".join(texts), np.uint8)
    out = np.empty(len(joined) + kernels.text.NUMBER_BYTES * numbers.size, np.uint8)
    return out[: kernels.text.put_rows(numbers, precisions, joined, starts, out)].tobytes()


def _terminated(cells: list[str]) -> bytes:
    """Each cell with a zero byte after it, and none within it."""
    if (text := "\0".join([*cells, ""])).count("\0") > len(cells):
        text = "".join(cell.replace("\0", r"\x00") + "\0" for cell in cells)
    return _encoded(text)


def _cells(column: pd.Series, special: str = _SPECIAL) -> list[str]:
    """A cell with a `special` character is quoted. This is several times faster than `to_csv`."""
    if column.dtype.kind in "fiu":
        # Each number is written once, however often it occurs. A missing one has the code -1.
        codes, values = pd.factorize(column.array + 0)
        form = "%.15g" if column.dtype.kind == "f" else "%d"
        # One long format is twice as fast as many short ones.
        return np.array((f"{form} " * len(values) % tuple(values.tolist()) + "NA").split(), object)[
            codes
        ].tolist()
    cells = np.asarray(column.array, object).tolist()
    try:
        whole = "".join(cells)
    except TypeError:
        whole = "".join(cells := list(map(str, column.to_numpy(object, na_value="NA").tolist())))

    def needs_quotes(text: str) -> bool:
        return any(character in text for character in special)

    if not needs_quotes(whole):
        return cells
    return ['"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells]


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def has_bare_ids(content: bytes) -> bool:
    """Whether this is a table of weights that a reader of CSV would get wrong."""
    return content.startswith("\t".join(_WEIGHTS_START).encode()) and bool(_BARE_ID.search(content))


def read_pieces(path: Path, columns: str = "", size: int | None = ROWS_AT_ONCE) -> Iterator[pd.DataFrame]:
    """A saved table, `size` rows at a time. It must have these `columns`, with numbers in all but the texts."""
    with reading(path, ValueError):
        source: Any = path
        names = list(pd.read_csv(path, sep="\t", nrows=0))
        if names[:3] == _WEIGHTS_START:
            source = io.BytesIO(_BARE_ID.sub(_quoted_id, path.read_bytes()))
        types, missing = dict.fromkeys(_TEXTS, str), {name: ["NA"] for name in names if name not in _TEXTS}
        keywords: Any = {"dtype": types, "na_values": missing, "keep_default_na": False, "low_memory": False}
        with pd.read_csv(source, sep="\t", iterator=True, chunksize=size, **keywords) as pieces:
            for piece in pieces:
                _check_columns(piece, columns.split())
                yield piece


def read_table(path: Path, columns: str = "") -> pd.DataFrame:
    """All the `read_pieces` as one."""
    (table,) = read_pieces(path, columns, None)
    return table


def _quoted_id(match: re.Match[bytes]) -> bytes:
    return b'\n"' + match[1].replace(b'"', b'""') + b'"'


def _check_columns(table: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        if name not in table:
            raise InputError(f"it has no column {name}, so it is not as gwsel wrote it")
        if name not in _TEXTS and len(table) and not pd.api.types.is_numeric_dtype(table[name]):
            row = table.index[
                (pd.to_numeric(table[name], errors="coerce").isna() & table[name].notna()).argmax()
            ]
            raise InputError(f"line {row + 2} has no number in the column {name}")
