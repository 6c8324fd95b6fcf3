"""The text of a saved table: tabs between cells, NA for a missing one, and quotes as in CSV.

The IDs that start the lines of a table of weights are not quoted for a quotation mark, since PLINK would take the
quotes as part of the ID.
"""

import io
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

_TEXT_COLUMNS = "FID IID FOLD ID LEAD_ID CHROM EFFECT_ALLELE OTHER_ALLELE REF TERM TRAIT PREFIX".split()  # noqa: SIM905
_WEIGHTS_START = "ID\tEFFECT_ALLELE\tBETA\t"
_ROWS_AT_ONCE = 4096
_FLOAT = "%.15g"
_SPECIAL, _SEPARATOR = re.compile(r'["\t\r\n]'), re.compile(r"[\t\r\n]")
# An ID that starts with a quotation mark, unless it is one that 0.1.0 quoted, as "a""b" for a"b.
_BARE_ID = re.compile(rb'\n(?!"[^"\n]*(?:""[^"\n]*)+"\t)("[^\t\n]*)(?=\t[^\t\n]+\t-?\d)')


def table_text(table: pd.DataFrame) -> Iterator[str]:
    """The table in pieces. This is several times faster than `to_csv`, which formats one cell at a time."""
    header = "\t".join(quoted(name) for name in table.columns) + "\n"
    yield header
    marks = [_SEPARATOR if header.startswith(_WEIGHTS_START) else _SPECIAL, *[_SPECIAL] * table.shape[1]]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = table.iloc[start : start + _ROWS_AT_ONCE]
        formats, columns = zip(*(_cells(column) for _, column in part.items()), strict=True)
        line = "\t".join(formats) + "\n"
        text = "".join(map(line.__mod__, zip(*columns, strict=True)))
        if '"' in text or "\r" in text or text.count("\t") + text.count("\n") != part.size:
            marked = (
                cells if form != "%s" else [quoted(cell, mark) for cell in cells]
                for form, cells, mark in zip(formats, columns, marks, strict=False)
            )
            text = "".join(map(line.__mod__, zip(*marked, strict=True)))
        yield text


def _cells(column: pd.Series) -> tuple[str, list[Any]]:
    """A column's format and values."""
    if column.dtype.kind != "f":
        return "%s", column.to_numpy(object, na_value="NA").tolist()
    values = column.to_numpy(float, na_value=float("nan")).tolist()
    if not column.hasnans:
        return _FLOAT, values
    return "%s", [_FLOAT % value if value == value else "NA" for value in values]


def quoted(cell: object, marks: re.Pattern[str] = _SPECIAL) -> str:
    return '"' + text.replace('"', '""') + '"' if marks.search(text := str(cell)) else text


def has_bare_ids(content: bytes) -> bool:
    """Whether this is a table of weights that a reader of CSV would get wrong."""
    return content.startswith(_WEIGHTS_START.encode()) and bool(_BARE_ID.search(content))


def parse_table(content: bytes) -> pd.DataFrame:
    if has_bare_ids(content):
        content = _BARE_ID.sub(lambda match: b'\n"' + match[1].replace(b'"', b'""') + b'"', content)
    table = pd.read_csv(io.BytesIO(content), sep="\t", dtype=str, na_filter=False)
    for name in table.columns.difference(_TEXT_COLUMNS):
        cells = table[name].mask(table[name] == "NA")
        try:
            table[name] = pd.to_numeric(cells)
        except ValueError:
            table[name] = cells
    return table
