"""The result of `gwsel.scan` with a model, whose table may be too long to hold."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gwsel.errors import InputError
from gwsel.results.files import Prefix, path_of
from gwsel.results.long_tables import read_pieces, saved_text
from gwsel.results.report.figure import Figure
from gwsel.results.scan import ScanResult
from gwsel.runtime.ledger import stamp_of


class SavedTable:
    """A scan's file, as long as no other run replaces it. `owner` may keep a temporary folder alive."""

    def __init__(self, path: Path, owner: object = None) -> None:
        self._path, self._stamp, self._owner = path.absolute(), stamp_of(path), owner

    def _checked(self) -> Path:
        if stamp_of(self._path) != self._stamp:
            raise InputError(f"{self._path} has been removed or replaced since this scan wrote it")
        return self._path

    def __iter__(self) -> Iterator[str]:
        return saved_text(self._checked())

    def pieces(self) -> Iterator[pd.DataFrame]:
        return read_pieces(self._checked())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StreamedScan(ScanResult):
    """Its `table` is read from the `source` when it is first asked for. Plots show the `thinned` one."""

    table: pd.DataFrame = field(init=False)
    source: Any
    thinned: pd.DataFrame

    @classmethod
    def written(cls, prefix: Prefix, text: Iterator[str], owner: object, **parts: Any) -> "StreamedScan":
        """Save a scan whose table has this `text`, and return one that reads it from there."""
        cls(source=text, **parts).save(prefix)
        return cls(source=SavedTable(path_of(prefix, "scan.tsv"), owner), **parts)

    def __getattr__(self, name: str) -> Any:
        if name != "table":
            raise AttributeError(name)
        object.__setattr__(self, name, pd.concat(self.source.pieces()))
        return self.table

    @property
    def _text(self) -> Iterator[str]:
        return super()._text if "table" in vars(self) else iter(self.source)

    def pieces(self) -> Iterator[pd.DataFrame]:
        return super().pieces() if "table" in vars(self) else self.source.pieces()

    @property
    def _shown(self) -> ScanResult:
        return ScanResult(self.thinned, self.plot_data, summary=self.summary)

    @property
    def _page(self) -> str:
        return self._shown._page

    def _repr_html_(self) -> str:
        return self._shown._repr_html_()

    def plot_manhattan(self) -> Figure:
        return self._shown.plot_manhattan()

    def plot_qq(self) -> Figure:
        return self._shown.plot_qq()
