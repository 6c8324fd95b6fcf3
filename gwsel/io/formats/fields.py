"""The text files that come with genotypes: .bim, .fam, .pvar, .psam and .sample.

Their formats fix the layout, as fields separated by tabs or spaces, and an ID may hold any other character.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.cells import Lines, plain_numbers, unpack
from gwsel.io.paths import open_text

PART_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class FieldFile:
    """`comments` are the leading lines that start with #; the first row of data has `width` fields."""

    path: Path
    comments: list[str]
    skipped: int
    width: int

    @classmethod
    def open(cls, path: Path) -> "FieldFile":
        comments: list[str] = []
        for number, line in _lines(path):
            if not line.startswith("#"):
                if "\0" in line:
                    raise InputError(f"{path}, line {number}: this is not UTF-8 text")
                return cls(path, comments, number - 1, len(line.split()))
            comments.append(line)
        raise InputError(f"{path}: the file has no rows")

    def header(self, *starts: str) -> list[str] | None:
        """The column names in capitals, if the last comment begins with one of `starts`."""
        names = self.comments[-1][1:].upper().split() if self.comments else []
        return names if names and names[0] in starts else None

    def read(self, columns: dict[str, int]) -> pd.DataFrame:
        return pd.concat(map(pd.DataFrame, self.parts(columns)), ignore_index=True)

    def parts(self, columns: dict[str, int], exact: bool = True) -> Iterator[dict[str, np.ndarray]]:
        """Some columns by position, as text but for POS, which holds whole numbers; a few rows at a time.

        If `exact`, all rows must be as wide as the first; else wide enough for the columns.
        """
        last, n_before = max(columns.values()), 0
        if last >= self.width:
            self.refuse(0, f"expected {last + 1} fields separated by tabs or spaces, found {self.width}")
        for lines in self._blocks():
            widths = lines.widths[lines.widths > 0]
            for row in np.flatnonzero(widths != self.width if exact else widths <= last)[:1]:
                self.refuse(n_before + row, f"found {widths[row]} fields, but the first row has {self.width}")
            yield {name: self._cells(name, lines, place, n_before) for name, place in columns.items()}
            n_before += len(widths)

    def _cells(self, name: str, lines: Lines, place: int, n_before: int) -> np.ndarray:
        if name not in ("ID", "IID", "POS"):
            # Equal cells share one string.
            codes, cells = lines.coded(place)
            places, distinct = pd.factorize(cells)
            return distinct[places][codes]
        (column,) = lines.columns([place])
        if name != "POS":
            return unpack(column)
        # R writes the position 100000 as 1e+05.
        if (numbers := plain_numbers(column)) is None:
            numbers = pd.to_numeric(unpack(column), errors="coerce").astype(float)
        for row in np.flatnonzero(~((numbers == numbers.round()) & (np.abs(numbers) < 2**53)))[:1]:
            self.refuse(n_before + row, f"POS is {unpack(column)[row]!r}, which is not a whole number")
        return numbers.astype(np.int64)

    def _blocks(self) -> Iterator[Lines]:
        with open_text(self.path) as file:
            for _ in range(self.skipped):
                file.readline()
            while text := file.read(PART_CHARACTERS) + file.readline():
                if not text.isspace():
                    yield Lines(text, " ")

    def refuse(self, row: int, cause: str) -> NoReturn:
        number, _ = next(itertools.islice(_lines(self.path), len(self.comments) + row, None))
        raise InputError(f"{self.path}, line {number}: {cause}")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if stripped := line.strip(" \t\n"):
                yield number, stripped
