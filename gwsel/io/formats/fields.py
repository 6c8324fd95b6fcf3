"""The text files that come with genotypes: .bim, .fam, .pvar, .psam and .sample.

Their formats fix the layout, as fields separated by tabs or spaces, and an ID may hold any other character.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.paths import open_text

PART_CHARACTERS = 2 << 20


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
        return pd.concat(self.parts(columns), ignore_index=True)

    def parts(
        self, columns: dict[str, int], whole: str | None = None, exact: bool = True
    ) -> Iterator[pd.DataFrame]:
        """Some columns by position, as text but for `whole`, which holds whole numbers; a few rows at a time.

        If `exact`, all rows must be as wide as the first; else wide enough for the columns.
        """
        last, n_before = max(columns.values()), 0
        if last >= self.width:
            self.refuse(0, f"expected {last + 1} fields separated by tabs or spaces, found {self.width}")
        for text in self._texts():
            try:
                table = pd.read_csv(
                    io.StringIO(text),
                    sep=r"\s+",
                    header=None,
                    usecols=None if exact else list(columns.values()),
                    dtype={place: str for name, place in columns.items() if name != whole},
                    na_filter=False,
                    quoting=csv.QUOTE_NONE,
                    low_memory=False,
                )
            except ValueError:
                self._refuse_ragged(exact, last)
            if (exact and table.shape[1] != self.width) or "" in np.asarray(table.iloc[:, -1].array).tolist():
                self._refuse_ragged(exact, last)
            table = table[list(columns.values())].set_axis(list(columns), axis=1)
            if whole and table[whole].dtype != np.int64:
                # R writes the position 100000 as 1e+05.
                numbers = pd.to_numeric(table[whole], errors="coerce").astype(float)
                for row in np.flatnonzero(~((numbers == numbers.round()) & (numbers.abs() < 2**53)))[:1]:
                    cause = f"{whole} is {str(table[whole][row])!r}, which is not a whole number"
                    self.refuse(n_before + row, cause)
                table[whole] = numbers.astype(np.int64)
            yield table
            n_before += len(table)

    def _texts(self) -> Iterator[str]:
        """Whole lines. In chunks of its own, pandas would not check the width of each chunk's first row."""
        with open_text(self.path) as file:
            for _ in range(self.skipped):
                file.readline()
            while text := file.read(PART_CHARACTERS) + file.readline():
                if not text.isspace():
                    yield text

    def refuse(self, row: int, cause: str) -> NoReturn:
        number, _ = next(itertools.islice(_lines(self.path), len(self.comments) + row, None))
        raise InputError(f"{self.path}, line {number}: {cause}")

    def _refuse_ragged(self, exact: bool, last: int) -> NoReturn:
        for row, (_, line) in enumerate(itertools.islice(_lines(self.path), len(self.comments), None)):
            found = len(re.split("[ \t]+", line))
            if found != self.width if exact else found <= last:
                self.refuse(row, f"found {found} fields, but the first row has {self.width}")
        raise InputError(f"{self.path}: this is not a table of fields separated by tabs or spaces")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if stripped := line.strip(" \t\n"):
                yield number, stripped
