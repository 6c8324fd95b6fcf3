"""The result of `gwsel.pca`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.results.base import RECORDS, Result
from gwsel.results.files import Prefix, path_of
from gwsel.results.fit import saved_tables
from gwsel.results.report import page
from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import GREY, ORANGE, Axis, Mark, Rule
from gwsel.results.report.sample_plots import density_figures
from gwsel.results.report.text import counted

# Of the samples in one cell of a grid this fine, one is drawn.
_CELLS = 150
_MOST_PAIRS = 5


@dataclass(frozen=True, eq=False, repr=False)
class PcaResult(Result):
    """The result of `gwsel.pca`, as in OUT.pcs.tsv and OUT.pca.*.

    pcs:      FID, IID and the components of each sample.
    loadings: what a copy of each variant's effect allele adds to each component.
    """

    _FILES: ClassVar = {"pcs.tsv": "pcs", "pca.loadings.tsv": "loadings", "pca.html": "_page"} | {
        f"pca.{suffix}": name for suffix, name in RECORDS.items()
    }
    _HEADLINE = "{n_samples} samples: {n_pcs} components"
    _TITLE = "Principal components · gwsel"

    pcs: pd.DataFrame
    loadings: pd.DataFrame

    @classmethod
    def _place(cls, prefix: Prefix) -> Prefix:
        if "pcs" in saved_tables(prefix):
            raise InputError(f"{path_of(prefix, 'pcs.tsv')} belongs to a fit; give another --out")
        return prefix

    def _parts(self) -> list[str]:
        figures = self.plot_variances(), *density_figures(self.pcs, _MOST_PAIRS)
        return [page.heading("Principal components", finding(self.summary)), page.gallery(*figures)]

    def plot_samples(self, x: str = "PC1", y: str = "PC2") -> Figure:
        """The samples on two of the components."""
        points = self.pcs[[x, y]].to_numpy()
        _, shown = np.unique(np.round(points / np.ptp(points, axis=0) * _CELLS), axis=0, return_index=True)
        caption = "Each point is a sample, thinned where they overlap."
        mark = Mark("points", points[shown, 0], points[shown, 1], size=3.5)
        return Figure(f"{x} and {y}", caption, Axis(x), Axis(y), [mark])

    def plot_variances(self) -> Figure:
        """The variance along each component."""
        variances, count = self.summary["variances"], self.summary["n_ancestry"] or 0
        numbers = np.arange(1, len(variances) + 1)
        groups = (slice(count), ORANGE, "ancestry"), (slice(count, None), GREY, "others" * bool(count))
        return Figure(
            "Variance of each component",
            "LD, relatives and chance alone lift the first components above the average.",
            Axis("Component", ticks=[(number, str(number)) for number in numbers[:: 1 + len(numbers) // 21]]),
            Axis("Variance", "log" if variances[0] > 10 else "linear"),
            [
                Mark("points", numbers[some], variances[some], colour, 8, name)
                for some, colour, name in groups
                if variances[some]
            ],
            [Rule("y", 1, name="an average direction")],
        )


def finding(summary: dict[str, Any]) -> str:
    count = summary["n_ancestry"]
    verdicts = {None: "", 0: " None stands out as ancestry.", 1: " The first stands out as ancestry."}
    return (
        f"{counted(summary['n_pcs'], 'component')} of {counted(summary['n_samples'], 'sample')}, from "
        f"{counted(summary['n_markers'], 'unlinked variant')}."
    ) + verdicts.get(count, f" The first {count} stand out as ancestry.")
