"""The result of `gwsel.scan`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gwsel.association.table import scan_rows
from gwsel.cohort.model import Cohort
from gwsel.results.base import RECORDS, Result
from gwsel.results.long_tables import ROWS_AT_ONCE, long_text
from gwsel.results.report import scan_page
from gwsel.results.report.figure import Figure
from gwsel.results.report.region_plots import region_figure
from gwsel.stats import benjamini_hochberg, bonferroni

GENOME_WIDE = 5e-8


def scan_table(cohort: Cohort, tests: np.ndarray) -> pd.DataFrame:
    """The `scan_rows` of all variants, with the corrections that need them all."""
    table = scan_rows(cohort.variants, cohort.matrix, cohort.trait, tests)
    for name, correct in (("P_BONFERRONI", bonferroni), ("P_BH", benjamini_hochberg)):
        table.insert(list(table).index("OTHER_ALLELE"), name, correct(table.P.to_numpy()))
    return table


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult(Result):
    """The result of `gwsel.scan` for one trait, as in OUT.scan.*.

    table:     each variant's test, in file order.
    plot_data: what the plots need beyond the table.
    regions:   with a `model`, the significant regions.
    credible:  with a `model`, the credible sets of those regions.
    """

    _STEM = "scan"
    _FILES: ClassVar = {
        "tsv": "_text",
        "regions.tsv": "regions",
        "credible.tsv": "credible",
        "report.html": "_page",
        **RECORDS,
    }
    _HEADLINE = "{trait} ({family}): {n_genome_wide} of {n_tested} variants at P < 5e-8"

    table: pd.DataFrame
    plot_data: dict[str, Any] = field(default_factory=dict)
    regions: pd.DataFrame | None = None
    credible: pd.DataFrame | None = None

    @property
    def _text(self) -> Iterator[str]:
        return long_text(self.table)

    @property
    def _page(self) -> str:
        return scan_page.scan_page(self)

    def pieces(self) -> Iterator[pd.DataFrame]:
        """The table, some rows at a time. With a `model`, they are read from its file and not kept."""
        return (self.table[start : start + ROWS_AT_ONCE] for start in range(0, len(self.table), ROWS_AT_ONCE))

    def _repr_html_(self) -> str:
        return scan_page.notebook_view(self)

    def plot_manhattan(self) -> Figure:
        """All tests along the genome, with the tallest peaks named."""
        return scan_page.manhattan_figure(self)

    def plot_locus(self, locus: int) -> Figure:
        """The regional plot of one of the tallest peaks; the tallest is 1."""
        return region_figure(self.plot_data.get("regions", []), locus)

    def plot_qq(self) -> Figure:
        """All tests against their expectation under no association."""
        return scan_page.qq_figure(self)
