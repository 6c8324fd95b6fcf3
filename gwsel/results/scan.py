"""The result of `gwsel.scan`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import pandas as pd

from gwsel.results.base import RECORDS, Result
from gwsel.results.files import Prefix, path_of
from gwsel.results.report import scan_page
from gwsel.results.report.figure import Figure
from gwsel.results.report.region_plots import region_figure
from gwsel.results.saved import Saved
from gwsel.results.tsv import FEW_DIGITS, ROWS_AT_ONCE, table_text

_FIGURES = ("BETA", "SE", "P", "NEG_LOG10_P", "FREQ", "INFO")
_COLUMNS = " ".join(["CHROM POS ID EFFECT_ALLELE OTHER_ALLELE N", *_FIGURES])


class SavedScan(Saved):
    """Yields the table of OUT.scan.tsv in pieces, as long as no other run replaces it.

    Its `owner` may be a temporary folder, which so lives as long as the result.
    """

    def __init__(self, out: Prefix, owner: object = None) -> None:
        super().__init__(path_of(out, "scan"))
        self._owner = owner

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for piece in self.pieces("tsv", _COLUMNS, self.summary["n_variants"], ROWS_AT_ONCE):
            # A piece may have only whole numbers in one of these columns.
            yield piece.astype({name: float for name in (*_FIGURES, "P_BONFERRONI", "P_BH") if name in piece})


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult(Result):
    """The result of `gwsel.scan` for one trait, as in OUT.scan.*.

    regions:   the significant regions, in file order. LOCUS numbers them by strength.
    credible:  the credible sets of those regions, or None without fine-mapping.
    plot_data: what the plots show.
    source:    the pieces of the `table`, in memory or in its file.
    """

    _STEM = "scan"
    _FILES: ClassVar = {
        "tsv": "_text",
        "regions.tsv": "regions",
        "credible.tsv": "credible",
        "report.html": "_page",
        **RECORDS,
    }
    _TITLE = "Scan of {trait}"
    _HEADLINE = "{trait} ({family}): {n_genome_wide} of {n_tested} variants at P < 5e-8"

    regions: pd.DataFrame
    credible: pd.DataFrame | None
    plot_data: dict[str, Any]
    source: Iterable[pd.DataFrame]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each variant's test, in file order. If it is in a file, this reads all of it into memory."""
        return pd.concat(self.source, ignore_index=True)

    def pieces(self) -> Iterator[pd.DataFrame]:
        """The table, some rows at a time. Those that are read from its file are not kept."""
        for part in [self.table] if "table" in vars(self) else self.source:
            yield from (part[start : start + ROWS_AT_ONCE] for start in range(0, len(part), ROWS_AT_ONCE))

    @property
    def _text(self) -> Iterator[bytes]:
        for number, piece in enumerate(self.pieces()):
            # Each piece's text starts with the header.
            yield from islice(table_text(piece, FEW_DIGITS), min(number, 1), None)

    def _parts(self) -> list[str]:
        return scan_page.page_parts(self)

    def _repr_html_(self) -> str:
        return scan_page.notebook_view(self)

    def plot_manhattan(self) -> Figure:
        """All tests along the genome, with the tallest peaks named."""
        return scan_page.manhattan_figure(self)

    def plot_locus(self, locus: int) -> Figure:
        """The regional plot of one of the `regions`; the strongest is 1."""
        return region_figure(self.plot_data["regions"], locus)

    def plot_qq(self) -> Figure:
        """All tests against their expectation under no association."""
        return scan_page.qq_figure(self)
