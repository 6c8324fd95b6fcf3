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

from gwsel.errors import InputError
from gwsel.genotypes.encode import batches
from gwsel.io.cells import gather, spans
from gwsel.results.digits import float_cells, integer_cells
from gwsel.runtime.ledger import reading
from gwsel.runtime.resources import granted, parallel

# Significant digits: of a model, and of a test's figures, as in PLINK.
ALL_DIGITS, FEW_DIGITS = 15, 6
ROWS_AT_ONCE, _CELLS_AT_ONCE = 1 << 16, 1 << 16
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
    """The header and then the rows, in pieces of UTF-8. Floats have these significant `digits`."""
    yield _words_text(table.columns, _SPECIAL)[:-1].replace(b"\0", b"\t") + b"\n"
    columns = [_bare(each) for _, each in table.items()]
    first_special = _SEPARATORS if list(table.columns[:3]) == _WEIGHTS_START else _SPECIAL
    pieces = list(batches(slice(0, len(table)), 1 + _CELLS_AT_ONCE // len(columns)))
    threads = granted().threads
    for first in range(0, len(pieces), threads):
        yield from parallel(
            lambda rows: _rows_text([each[rows] for each in columns], digits, first_special),
            pieces[first : first + threads],
        )


def _bare(column: pd.Series) -> Any:
    """A slice of a bare array takes a hundredth of the time of a table's. NumPy would give times as numbers."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.to_numpy() if is_plain else column.array


def _rows_text(columns: list[Any], digits: int, first_special: str) -> bytes:
    """The cells are written column by column, and then gathered into rows."""
    places, parts = [place for place, column in enumerate(columns) if column.dtype.kind == "f"], []
    # All floats at once, since a table may have thousands of such columns.
    if places:
        parts.append(
            float_cells(np.concatenate([np.asarray(columns[each], float) for each in places]), digits)
        )
    for place, column in enumerate(columns):
        if column.dtype.kind == "f":
            continue
        places.append(place)
        if column.dtype.kind in "iu":
            parts.append(integer_cells(column))
        else:
            text = np.frombuffer(_words_text(column, _SPECIAL if place else first_special), np.uint8)
            parts.append((text, *spans(text == 0)))
    texts, *bounds = zip(*parts, strict=True)
    offsets, order = np.cumsum([0, *map(len, texts[:-1])]), np.argsort(places)
    starts, ends = (
        np.concatenate(list(map(np.add, each, offsets))).reshape(len(columns), -1).T.take(order, axis=1)
        for each in bounds
    )
    return gather(np.concatenate(texts), starts, ends, list(b"\t" * (len(columns) - 1) + b"\n")).tobytes()


def _words_text(column: Any, special: str) -> bytes:
    """Each cell with a zero byte after it, and none within it. A cell with a `special` character is quoted."""
    try:
        text = "\0".join(cells := np.asarray(column, object).tolist())
    except TypeError:
        text = "\0".join(cells := list(map(str, np.where(pd.isna(column), "NA", np.asarray(column, object)))))

    def needs_quotes(text: str) -> bool:
        return any(character in text for character in special)

    if needs_quotes(text) or text.count("\0") >= len(cells):
        quoted = ('"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in cells)
        text = "\0".join(cell.replace("\0", r"\x00") for cell in quoted)
    return text.encode(errors="backslashreplace") + b"\0"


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
