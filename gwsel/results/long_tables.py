"""Earlier names of what is in `tsv`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from gwsel.results import tsv
from gwsel.results.tsv import ROWS_AT_ONCE, read_pieces  # noqa: F401

rows_text = partial(tsv.rows_text, digits=tsv.FEW_DIGITS)


def long_text(table: pd.DataFrame, digits: int = tsv.FEW_DIGITS) -> Iterator[str]:
    return (piece.decode() for piece in tsv.table_text(table, digits))


def saved_text(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from iter(partial(file.read, 1 << 20), "")
