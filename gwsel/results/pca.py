"""The result of `gwsel.pca`."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from gwsel.errors import InputError
from gwsel.results.base import RECORDS, Result
from gwsel.results.files import Prefix, path_of
from gwsel.results.fit import saved_tables
from gwsel.results.report import page, pca_page
from gwsel.results.report.figure import Figure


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

    pcs: pd.DataFrame
    loadings: pd.DataFrame

    @classmethod
    def _place(cls, prefix: Prefix) -> Prefix:
        if "pcs" in saved_tables(prefix):
            raise InputError(f"{path_of(prefix, 'pcs.tsv')} belongs to a fit; give another --out")
        return prefix

    @property
    def _page(self) -> str:
        return page.document("Principal components · gwsel", pca_page.parts(self.pcs, self.summary))

    def _repr_html_(self) -> str:
        return page.fragment(pca_page.parts(self.pcs, self.summary))

    def plot_samples(self, x: str = "PC1", y: str = "PC2") -> Figure:
        """The samples on two of the components."""
        return pca_page.samples_figure(self.pcs, x, y)

    def plot_variances(self) -> Figure:
        """The variance along each component."""
        return pca_page.variances_figure(self.summary)
