"""Tables with a row for every variant or sample. Their text is that of `tsv`, made by compiled code."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.results.tsv import quoted

# Significant digits: of a test's figures, as in PLINK, and of whole numbers.
_FEW_DIGITS, _WHOLE_DIGITS = 6, 15
_CELLS_AT_ONCE = 1 << 17


def long_text(table: pd.DataFrame, digits: int = _FEW_DIGITS) -> Iterator[str]:
    """The header, and then the rows in pieces."""
    yield "\t".join(table.columns) + "\n"
    size = 1 + _CELLS_AT_ONCE // table.shape[1]
    for start in range(0, len(table), size):
        yield rows_text(table.iloc[start : start + size], digits).decode()


def rows_text(table: pd.DataFrame, digits: int = _FEW_DIGITS) -> bytes:
    """The rows in UTF-8. A number that is halfway between two roundings may take either."""
    numbers, precisions, texts = np.empty(table.shape[::-1]), [], []
    for values, (_, column) in zip(numbers, table.items(), strict=True):
        precisions.append({"f": digits, "i": _WHOLE_DIGITS, "u": _WHOLE_DIGITS}.get(column.dtype.kind, 0))
        texts.append(b"" if precisions[-1] else _cells(np.asarray(column.array).tolist()))
        if precisions[-1]:
            values[:] = column
    starts, joined = np.cumsum([0, *map(len, texts)]), np.frombuffer(b"".join(texts), np.uint8)
    out = np.empty(len(joined) + kernels.text.NUMBER_BYTES * numbers.size, np.uint8)
    return out[: kernels.text.put_rows(numbers, np.array(precisions), joined, starts, out)].tobytes()


def _cells(cells: list[str]) -> bytes:
    text = "\0".join([*cells, ""])
    if text.count("\0") > len(cells) or any(mark in text for mark in '"\t\r\n'):
        text = "".join(quoted(cell.replace("\0", r"\x00")) + "\0" for cell in cells)
    return text.encode(errors="backslashreplace")
