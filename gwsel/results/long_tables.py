"""Tables with a row for every variant or sample. Their text is that of `tsv`, made by compiled code."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.results.tsv import quoted
from gwsel.runtime.ledger import will_read
from gwsel.runtime.resources import granted, parallel

# Significant digits: of a test's figures, as in PLINK, and of whole numbers.
_FEW_DIGITS, _WHOLE_DIGITS = 6, 15
ROWS_AT_ONCE, _CELLS_AT_ONCE, _CHARACTERS_AT_ONCE = 1 << 16, 1 << 17, 1 << 20
_TEXTS = ("CHROM", "ID", "EFFECT_ALLELE", "OTHER_ALLELE")


def long_text(table: pd.DataFrame, digits: int = _FEW_DIGITS) -> Iterator[str]:
    """The header, and then the rows in pieces."""
    yield "\t".join(table.columns) + "\n"
    size = 1 + _CELLS_AT_ONCE // table.shape[1]
    starts, threads = range(0, len(table), size), granted().threads
    for first in range(0, len(starts), threads):
        pieces = [table.iloc[start : start + size] for start in starts[first : first + threads]]
        yield from parallel(lambda piece: rows_text(piece, digits).decode(), pieces)


def rows_text(table: pd.DataFrame, digits: int = _FEW_DIGITS) -> bytes:
    """The rows in UTF-8. A number that is halfway between two roundings may take either."""
    numbers, precisions, texts = np.empty(table.shape[::-1]), [], []
    for values, (_, column) in zip(numbers, table.items(), strict=True):
        precisions.append({"f": digits, "i": _WHOLE_DIGITS, "u": _WHOLE_DIGITS}.get(column.dtype.kind, 0))
        texts.append(
            b"" if precisions[-1] else _cells(column.astype(str).to_numpy(object, na_value="NA").tolist())
        )
        if precisions[-1]:
            values[:] = column.to_numpy(float, na_value=np.nan)
    starts, joined = np.cumsum([0, *map(len, texts)]), np.frombuffer(b"".join(texts), np.uint8)
    out = np.empty(len(joined) + kernels.text.NUMBER_BYTES * numbers.size, np.uint8)
    return out[: kernels.text.put_rows(numbers, np.array(precisions), joined, starts, out)].tobytes()


def _cells(cells: list[str]) -> bytes:
    text = "\0".join([*cells, ""])
    if text.count("\0") > len(cells) or any(mark in text for mark in '"\t\r\n'):
        text = "".join(quoted(cell.replace("\0", r"\x00")) + "\0" for cell in cells)
    return text.encode(errors="backslashreplace")


def saved_text(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from iter(partial(file.read, _CHARACTERS_AT_ONCE), "")


def read_pieces(path: Path) -> Iterator[pd.DataFrame]:
    """A saved scan, with its text as written: an ID such as NA or 007 stays what it is."""
    will_read([path])
    counts = dict.fromkeys(("POS", "N", "N_CASES", "N_CONTROLS", "N_EVENTS"), int)
    types: Any = defaultdict(lambda: float, dict.fromkeys(_TEXTS, str) | counts)
    try:
        missing = {name: ["NA"] for name in pd.read_csv(path, sep="\t", nrows=0) if name not in _TEXTS}
        keywords = {"dtype": types, "keep_default_na": False, "na_values": missing, "chunksize": ROWS_AT_ONCE}
        with pd.read_csv(path, sep="\t", **keywords) as pieces:
            yield from pieces
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}".strip()) from None
