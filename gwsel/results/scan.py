"""The result of `gwsel.scan`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from gwsel.association.table import scan_rows
from gwsel.cohort.model import Cohort
from gwsel.report import page, scan_plots
from gwsel.report.figure import Figure
from gwsel.results.base import RECORDS, Result
from gwsel.results.long_tables import long_text
from gwsel.stats.significance import benjamini_hochberg, bonferroni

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

    table: each variant's test, in file order.
    """

    _STEM = "scan"
    _FILES: ClassVar = {"tsv": "_text", **RECORDS}
    _HEADLINE = "{trait} ({family}): {n_genome_wide} of {n_tested} variants at P < 5e-8"

    table: pd.DataFrame

    @property
    def _text(self) -> Iterator[str]:
        return long_text(self.table)

    def _repr_html_(self) -> str:
        line = "{n_genome_wide:,} of {n_tested:,} variants have P < 5×10⁻⁸ in {n_samples:,} samples"
        title = page.heading(self.summary["trait"], line.format_map(self.summary))
        return page.fragment([title, page.gallery(self.plot_manhattan(), self.plot_qq())])

    def plot_manhattan(self) -> Figure:
        """All tests along the genome, with each chromosome's strongest named if it has P < 5e-8."""
        return scan_plots.manhattan_figure(self.table, self.summary["trait"], GENOME_WIDE)

    def plot_qq(self) -> Figure:
        """All tests against their expectation under no association."""
        return scan_plots.qq_figure(self.table, self.summary["genomic_inflation"])
