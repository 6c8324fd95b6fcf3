"""Several traits side by side: a row for each, and the loci that they share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.results.files import Prefix, path_of, write_files
from gwsel.results.report import overview_page, page
from gwsel.results.report.figure import Figure
from gwsel.results.report.peaks import peaks_of
from gwsel.results.report.table import LONGEST_CELL
from gwsel.results.report.text import counted, escaped, shortened

STEM = "overview"
SUFFIXES = ("tsv", "shared.tsv", "html")
_COUNTS = ["N_SAMPLES", "N_VARIANTS", "N_SELECTED", "N_CONFIDENT", "N_SHARED"]
_FIGURES = "OUT_OF_FOLD OUT_OF_FOLD_L95 OUT_OF_FOLD_U95 COVARIATES_ALONE HERITABILITY INFLATION".split()  # noqa: SIM905
_TRAITS = [
    "TRAIT",
    "STATUS",
    "FAMILY",
    "METHOD",
    *_COUNTS,
    "METRIC",
    *_FIGURES,
    "GENOME_BUILD",
    "PREFIX",
    "DATE",
    "CAUSE",
]
_LOCI = "LOCUS CHROM LEAD_POS LEAD_ID NEAREST_GENE EFFECT_ALLELE JOINT_BETA CALIBRATED_NEG_LOG10_P".split()  # noqa: SIM905


@dataclass(frozen=True)
class Outcome:
    """A trait with the `summary` and `loci` of its fit, or else the `cause` of its failure.

    `prefix` is that of its files, without their folder.
    """

    trait: str
    prefix: str
    date: str
    cause: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    loci: pd.DataFrame | None = None

    @classmethod
    def of_fit(cls, prefix: str, summary: dict[str, Any], loci: pd.DataFrame) -> "Outcome":
        confident = loci[loci["CONFIDENT"] == 1].reindex(columns=_LOCI)
        return cls(summary["trait"], prefix, summary["provenance"]["date"], None, summary, confident)

    @property
    def is_fitted(self) -> bool:
        """A trait whose job has not ended has no date."""
        return bool(self.date) and self.cause is None

    def row(self) -> dict[str, Any]:
        row = {"TRAIT": self.trait, "PREFIX": self.prefix, "DATE": self.date, "CAUSE": self.cause}
        if not (summary := self.summary):
            return row | {"STATUS": "failed"}
        performance = summary["out_of_fold"]
        low, high = performance.get("model_interval", (None, None))
        return row | {
            "STATUS": "fitted",
            **{name: summary[name.lower()] for name in ("FAMILY", "METHOD", *_COUNTS[:3])},
            "N_CONFIDENT": summary["loci"]["n_confident"],
            "METRIC": performance["metric"],
            "OUT_OF_FOLD": performance["model"],
            "OUT_OF_FOLD_L95": low,
            "OUT_OF_FOLD_U95": high,
            "COVARIATES_ALONE": performance["covariates"],
            "HERITABILITY": summary.get("heritability"),
            "GENOME_BUILD": summary.get("genome_build"),
            "INFLATION": summary["loci"]["inflation"],
        }


@dataclass(frozen=True, eq=False, repr=False)
class Overview:
    """Several traits at a glance, as in OUT.overview.tsv and the page beside it.

    traits: a row for each trait, with the cause if it failed.
    loci:   the confident loci of all traits. Those with the same number in SHARED lie together.
    reach:  how far from the strongest lead of a shared locus the others may be, in base pairs.
    """

    traits: pd.DataFrame
    loci: pd.DataFrame
    reach: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Overview":
        """From the fit or the failure of each trait."""
        reach = max((each.summary["loci"]["reach"] for each in outcomes if each.summary), default=0)
        found = [
            each.loci.assign(TRAIT=each.trait, PREFIX=each.prefix)
            for each in outcomes
            if each.loci is not None and len(each.loci)
        ]
        columns = ["SHARED", "TRAIT", *_LOCI, "PREFIX"]
        loci = _numbered(pd.concat(found, ignore_index=True), reach) if found else pd.DataFrame()
        loci = loci.reindex(columns=columns)
        traits = pd.DataFrame([each.row() for each in outcomes], columns=_TRAITS)
        counts = traits["PREFIX"].map(loci.groupby("PREFIX")["SHARED"].count())
        traits["N_SHARED"] = counts.fillna(0).where(traits["STATUS"] == "fitted")
        return cls(
            traits.astype(dict.fromkeys(_COUNTS, "Int64") | dict.fromkeys(_FIGURES, float)), loci, reach
        )

    def __repr__(self) -> str:
        shared = counted(self.loci["SHARED"].nunique(), "shared locus", "shared loci")
        return f"<Overview of {counted(len(self.traits), 'trait')}: {shared}>"

    def _repr_html_(self) -> str:
        return page.fragment(
            overview_page.parts(self.traits, self.loci, self.reach, lambda row, _: _name(row), False)
        )

    def plot_loci(self) -> Figure:
        """Each trait's confident loci along the genome."""
        if (figure := overview_page.loci_figure(self.traits, self.loci)) is None:
            raise InputError("no trait has a confident locus")
        return figure

    def save(self, prefix: Prefix, fits: Prefix | None = None) -> None:
        """Write PREFIX.overview.tsv, .shared.tsv and .html. The page links to the pages saved under `fits`."""
        folder, home = (path_of(each, STEM).parent.resolve() for each in (fits or prefix, prefix))
        way = os.path.relpath(folder, home)
        pages = {name: f"{name}.report.html" for name in self.traits["PREFIX"]}
        addresses = {
            name: quote(os.fsencode(f"{way}/{file}"))
            for name, file in pages.items()
            if (folder / file).exists()
        }

        def link(row: Any, anchor: str) -> str:
            address = addresses.get(row.PREFIX)
            return f'<a href="{address}{escaped(anchor)}">{_name(row)}</a>' if address else _name(row)

        parts = overview_page.parts(self.traits, self.loci, self.reach, link, True)
        html = page.document(f"{counted(len(self.traits), 'trait')} · gwsel", parts)
        contents: tuple[Any, ...] = (self.traits, self.loci[self.loci["SHARED"].notna()], html)
        write_files(path_of(prefix, STEM), dict(zip(SUFFIXES, contents, strict=True)))


def _name(row: Any) -> str:
    return escaped(shortened(row.TRAIT, LONGEST_CELL))


def _numbered(loci: pd.DataFrame, reach: int) -> pd.DataFrame:
    """With SHARED, which is 1 for the place with the most traits. Within a place the strongest comes first."""
    loci = loci.sort_values("CALIBRATED_NEG_LOG10_P", ascending=False, kind="stable", ignore_index=True)
    leads = loci.rename(columns={"LEAD_POS": "POS", "LEAD_ID": "ID"})
    peaks = peaks_of(leads, loci["CALIBRATED_NEG_LOG10_P"].to_numpy(), reach)
    sizes = loci.groupby(peaks)["PREFIX"].nunique().sort_values(ascending=False, kind="stable")
    numbers = pd.Series(np.arange(1, len(sizes) + 1), sizes.index, "Int64").where(sizes > 1)
    loci["SHARED"] = numbers.loc[peaks].array
    return loci.sort_values("SHARED", kind="stable", ignore_index=True)
