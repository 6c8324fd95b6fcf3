"""The result of `gwsel.cis`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, ClassVar

import numpy as np
import pandas as pd

from gwsel.io.predixcan import database
from gwsel.results.base import RECORDS, Result
from gwsel.results.report import page, table
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import qq, qq_data
from gwsel.results.report.marks import BLUE, PALE, Axis, Mark, Rule
from gwsel.results.report.text import counted, note
from gwsel.results.tables import weights_of
from gwsel.stats import benjamini_hochberg

_FIGURES = ["N_VARIANTS", "log_p", "lead", "LEAD_BETA", "R2", "N_SELECTED", "N", "LAMBDA", "CV_LOSS", "NOTE"]
_COLUMNS = "GENE CHROM POS N_VARIANTS LEAD_ID P Q_VALUE R2 N_SELECTED"
_COLUMNS += " NEG_LOG10_P LEAD_POS EFFECT_ALLELE LEAD_BETA N_SETS N LAMBDA CV_LOSS NOTE"


@dataclass(frozen=True, eq=False, repr=False)
class CisResult(Result):
    """The result of `gwsel.cis`. `save` also writes PrediXcan's database and the covariances of S-PrediXcan.

    genes:    each gene's test and the accuracy of its model, in the order of the trait file.
    weights:  the variants of all the models, by GENE.
    credible: the variants of all the credible sets, by GENE.
    folds:    each sample's FOLD. `score` knows the training samples by it.
    """

    _FILES: ClassVar = {f"{name}.tsv": name for name in ("genes", "weights", "credible", "folds")} | {
        "db": "_database",
        "covariances.txt.gz": "_covariance_pieces",
        "report.html": "_page",
        **RECORDS,
    }
    _HEADLINE = "{n_genes} genes: {n_significant} significant, {n_models} with a model"
    _TITLE = "Molecular traits · gwsel"

    genes: pd.DataFrame
    weights: pd.DataFrame
    credible: pd.DataFrame
    folds: pd.DataFrame
    _names: np.ndarray
    _covariances: IO[bytes]

    @property
    def _database(self) -> bytes:
        return database(self.genes, self.weights, self._names)

    @property
    def _covariance_pieces(self) -> Iterator[bytes]:
        self._covariances.seek(0)
        return iter(partial(self._covariances.read, 1 << 20), b"")

    def _parts(self) -> list[str]:
        summary, shown = self.summary, self.genes.nlargest(table.MOST_ROWS, "NEG_LOG10_P")
        columns = [
            table.texts("Gene", shown.GENE),
            table.texts("Chr", shown.CHROM),
            table.numbers("Position", shown.POS),
            table.numbers("Variants", shown.N_VARIANTS),
            table.texts("Lead variant", shown.LEAD_ID),
            table.p_values("P", shown.NEG_LOG10_P),
            table.numbers("Q", shown.Q_VALUE, "{:.2g}".format),
            table.numbers("R²", shown.R2, "{:.3f}".format),
            table.numbers("Weights", shown.N_SELECTED),
            table.numbers("Sets", shown.N_SETS),
        ]
        methods = (
            "Each gene was analysed on the variants within {window:,} bases, beside {terms}. Its p-value compares the "
            "strongest variant with those of up to 1,024 permutations, and Q is by Benjamini and Hochberg. Its model "
            "({method}) was tuned by {n_folds}-fold cross-validation, and R² is out of fold and beyond the covariates."
        ).format(terms=counted(len(summary["covariates"]), "covariate"), **summary)
        return [
            page.heading("Molecular traits", page.byline(counted(summary["n_samples"], "sample"), summary)),
            note(finding(summary)),
            page.gallery(self.plot_qq(), self.plot_accuracy()),
            "<h2>Genes, the strongest first</h2>",
            table.table_html(columns),
            *page.closing(summary, methods),
        ]

    def plot_qq(self) -> Figure:
        """The genes' p-values against those of genes without a signal."""
        data = qq_data(self.genes.NEG_LOG10_P.to_numpy())
        return qq({"genes": (data, None)}, "A tail above the line is genes with a signal in their window.")

    def plot_accuracy(self) -> Figure:
        """Each gene's R² against the distance to its lead variant."""
        genes = self.genes.dropna(subset="R2")
        genes = genes.iloc[:: 1 + len(genes) // table.MOST_ROWS]
        groups = (
            (genes[genes.Q_VALUE > 0.05], PALE, "others"),
            (genes[genes.Q_VALUE <= 0.05], BLUE, "Q ≤ 0.05"),
        )
        return Figure(
            "Accuracy and distance",
            "True signals mostly lie close to their gene. Of many genes, evenly spaced ones are shown.",
            Axis("From the gene to its lead variant (kb)"),
            Axis("R² out of fold"),
            [
                Mark("points", (own.LEAD_POS - own.POS) / 1e3, own.R2, *(colour, 4, name))
                for own, colour, name in groups
                if len(own)
            ],
            [Rule("y", 0)],
        )


def finding(summary: dict[str, Any]) -> str:
    return (
        "{n_significant:,} of {n_tested:,} genes have a signal at a false discovery rate of 5%, and {n_models:,} a "
        "model. The mean R² is {mean_r2:.3f}, and there are {n_sets:,} credible sets."
    ).format_map(summary)


def tables_of(
    places: pd.DataFrame, variants: pd.DataFrame, records: list[dict[str, Any]]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, np.ndarray]:
    """From each gene's record of `analyse_block`: the three tables, and the NAME of each weight's variant."""
    genes = places.join(pd.DataFrame(records, columns=_FIGURES))
    lead = variants[["ID", "POS", "EFFECT_ALLELE"]].reindex(genes.lead).set_axis(genes.index)
    genes = genes.assign(
        LEAD_ID=lead.ID, LEAD_POS=lead.POS, EFFECT_ALLELE=lead.EFFECT_ALLELE, P=np.exp(genes.log_p)
    )
    genes["Q_VALUE"], genes["NEG_LOG10_P"] = (
        benjamini_hochberg(genes.P.to_numpy(), genes.P.count()),
        genes.log_p.abs() / np.log(10),
    )

    def joined(key: str) -> tuple[np.ndarray, np.ndarray]:
        own = [record.get(key, ()) for record in records]
        return np.repeat(np.arange(len(own)), list(map(len, own))), np.array(
            [each for part in own for each in part], float
        )

    (owners, chosen), beta = joined("weighted"), joined("beta")[1]
    chosen = chosen[order := np.lexsort((chosen, owners))].astype(np.int64)
    weights = weights_of(variants, chosen, beta[order]).assign(GENE=genes.GENE.to_numpy()[owners])

    owners, rows = joined("sets")
    number, members, pip, size, purity, coverage = rows.reshape(-1, 6).T
    sets = np.unique(np.c_[owners, number], axis=0, return_inverse=True)
    credible = variants.take(members.astype(np.int64)).reset_index(drop=True)
    credible = credible.assign(
        SET=sets[1].ravel() + 1, LOCUS=owners + 1, PIP=pip, GENE=genes.GENE.to_numpy()[owners]
    )
    credible = credible[
        ["SET", "LOCUS", "CHROM", "POS", "ID", "PIP", "GENE", "EFFECT_ALLELE", "OTHER_ALLELE"]
    ]
    credible = credible.assign(SET_SIZE=size.astype(np.int64), PURITY=purity, COVERAGE=coverage).round(6)
    genes["N_SETS"] = np.bincount(sets[0][:, 0].astype(np.int64), minlength=len(genes))
    whole = dict.fromkeys(["POS", "N_VARIANTS", "N_SELECTED", "LEAD_POS", "N"], "Int64")
    return genes[_COLUMNS.split()].astype(whole), weights, credible, variants.NAME.to_numpy()[chosen]
