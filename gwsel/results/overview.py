"""Several traits side by side: a row for each, and the loci that they share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from gwsel.ld.genome import Genome
from gwsel.results.base import drawn
from gwsel.results.files import Prefix, path_of, write_files
from gwsel.results.report import page, table
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import genome_axis
from gwsel.results.report.marks import GREY, ORANGE, PALE, Axis, Mark
from gwsel.results.report.table import Column
from gwsel.results.report.text import Markup, counted, joined, metric_name, note, shortened

STEM = "overview"
SUFFIXES = ("tsv", "shared.tsv", "html")
_COUNTS = ["N_SAMPLES", "N_VARIANTS", "N_SELECTED", "N_CONFIDENT", "N_SHARED"]
_FIGURES = "OUT_OF_FOLD OUT_OF_FOLD_L95 OUT_OF_FOLD_U95 COVARIATES_ALONE HERITABILITY INFLATION".split()  # noqa: SIM905
_SOURCE = ["GENOME_BUILD", "PREFIX", "DATE", "CAUSE"]
_TRAITS = ["TRAIT", "STATUS", "FAMILY", "METHOD", *_COUNTS, "METRIC", *_FIGURES, *_SOURCE]
_LOCI = "LOCUS CHROM LEAD_POS LEAD_ID NEAREST_GENE EFFECT_ALLELE JOINT_BETA CALIBRATED_NEG_LOG10_P".split()  # noqa: SIM905
# The plot has this many traits, and the table this many shared loci, each with this many of its traits.
_MOST_DRAWN, _MOST_SHARED, _MOST_NAMED = 40, 1000, 12
_ROW = 22

# The address of each trait's page, by its prefix. A notebook has none, and its tables do not sort.
Pages = dict[str, str] | None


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
        return page.fragment(_parts(self.traits, self.loci, self.reach, None))

    def plot_loci(self) -> Figure:
        """Each trait's confident loci along the genome."""
        return drawn(_loci_figure(self.traits, self.loci), "trait with a confident locus")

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
        parts = _parts(self.traits, self.loci, self.reach, addresses)
        html = page.document(f"{counted(len(self.traits), 'trait')} · gwsel", parts)
        contents: tuple[Any, ...] = (self.traits, self.loci[self.loci["SHARED"].notna()], html)
        write_files(path_of(prefix, STEM), dict(zip(SUFFIXES, contents, strict=True)))


def peaks_of(variants: pd.DataFrame, strength: np.ndarray, reach: int) -> np.ndarray:
    """For each of the `variants` (CHROM, POS, ID), the row of its peak.

    The strongest is a peak and takes all within `reach` base pairs, then the strongest of the rest, and so on.
    A variant without a position goes only with those of its own ID.
    """
    genome, names = Genome.of(variants), variants["ID"].to_numpy(object)
    apart = np.where(names == ".", len(names) + np.arange(len(names)), pd.factorize(names)[0])
    places = np.where(genome.placed, genome.coordinates, -(1 + apart) * (reach + 1) - reach)
    order = np.argsort(places)
    starts, stops = np.searchsorted(places[order], [places - reach, places + reach + 1])
    peaks = np.full(len(places), -1)
    for row in np.argsort(-strength, kind="stable").tolist():
        if peaks[row] < 0:
            near = order[starts[row] : stops[row]]
            peaks[near[peaks[near] < 0]] = row
    return peaks


def _numbered(loci: pd.DataFrame, reach: int) -> pd.DataFrame:
    """With SHARED, which is 1 for the place with the most traits. Within a place the strongest comes first."""
    loci = loci.sort_values("CALIBRATED_NEG_LOG10_P", ascending=False, kind="stable", ignore_index=True)
    leads = loci.rename(columns={"LEAD_POS": "POS", "LEAD_ID": "ID"})
    peaks = peaks_of(leads, loci["CALIBRATED_NEG_LOG10_P"].to_numpy(), reach)
    sizes = loci.groupby(peaks)["PREFIX"].nunique().sort_values(ascending=False, kind="stable")
    numbers = pd.Series(np.arange(1, len(sizes) + 1), sizes.index, "Int64").where(sizes > 1)
    loci["SHARED"] = numbers.loc[peaks].array
    return loci.sort_values("SHARED", kind="stable", ignore_index=True)


def _loci_figure(traits: pd.DataFrame, loci: pd.DataFrame) -> Figure | None:
    if loci.empty:
        return None
    shown = traits[traits["N_CONFIDENT"] > 0].nlargest(_MOST_DRAWN, "N_CONFIDENT").sort_index()
    caption = "Each point is a confident locus. A line joins those that lie together."
    if len(shown) < (traits["N_CONFIDENT"] > 0).sum():
        caption += f" These are the {len(shown)} traits with the most loci."
    # Each chromosome gets its start and some room past its last locus.
    leads = loci[["CHROM", "LEAD_POS"]].rename(columns={"LEAD_POS": "POS"})
    last = leads[leads["POS"] > 0].groupby("CHROM", as_index=False).max()
    x, numbers, axis = genome_axis(
        pd.concat([leads, last.assign(POS=1), last.assign(POS=last["POS"] * 21 // 20)])
    )
    levels = pd.Index(shown["PREFIX"]).get_indexer(loci["PREFIX"])
    points = pd.DataFrame(
        {"x": x[: len(loci)], "y": levels, "group": loci["SHARED"].to_numpy(float, na_value=np.nan)}
    )
    points = points[levels >= 0]
    joins = points.groupby("group").agg(x=("x", "first"), y=("y", "min"), top=("y", "max"))
    alone, shared = points[points["group"].isna()], points.dropna()
    ends = pd.Series(x).groupby(numbers).agg(["min", "max"]).to_numpy()
    borders = (ends[1:, 0] + ends[:-1, 1]) / 2
    names = [(level, shortened(name, 22)) for level, name in enumerate(shown["TRAIT"])]
    return Figure(
        "Confident loci along the genome",
        caption,
        Axis(axis["label"], limits=(x.min(), x.max()) if np.ptp(x) else None, ticks=axis["ticks"]),
        Axis("", limits=(-0.7, len(shown) - 0.3), ticks=names, is_reversed=True),
        [
            Mark("bars", borders, 0 * borders - 0.7, PALE, 0.6, top=0 * borders + len(shown) - 0.3),
            Mark("bars", joins["x"], joins["y"], "#f0c3a0", 1.2, top=joins["top"]),
            Mark("points", alone["x"], alone["y"], GREY, 5, "of one trait"),
            Mark("points", shared["x"], shared["y"], ORANGE, 6.5, "shared with another trait"),
        ],
        size=(1064, 110 + _ROW * len(shown)),
    )


def _parts(traits: pd.DataFrame, loci: pd.DataFrame, reach: int, pages: Pages) -> list[str]:
    """The cause of a failure stays out, since it can name a sample."""
    failed = traits["STATUS"] == "failed"
    counts = {
        "traits fitted": (~failed).sum(),
        **({"failed": failed.sum()} if failed.any() else {}),
        "confident loci": len(loci),
        "shared loci": loci["SHARED"].nunique(),
    }
    builds = traits["GENOME_BUILD"][~failed].astype(object).fillna("not stated").unique().tolist()
    line = f"Genome-wide models · genome build {joined(builds) or 'not stated'} · gwsel"
    text = "Each trait's prediction is measured out of fold, on samples that its model had not seen."
    text += " The column CAUSE of the overview's table says why a trait failed." * bool(failed.any())
    return [
        page.heading(counted(len(traits), "trait"), line),
        page.cards({name: f"{count:,}" for name, count in counts.items()}),
        "<h2>Traits</h2>",
        note(text),
        table.table_html(_trait_columns(traits, pages), pages is not None, np.where(failed, "failed", "")),
        "<h2>Loci that traits share</h2>",
        page.gallery(_loci_figure(traits, loci)),
        _shared_html(loci[loci["SHARED"].notna()], reach, pages),
    ]


def _link(row: Any, pages: Pages, anchor: str = "") -> Markup:
    """To the page of the trait of a row of either table."""
    address = (pages or {}).get(row.PREFIX)
    return table.link(row.TRAIT, address and address + anchor)


def _trait_columns(traits: pd.DataFrame, pages: Pages) -> list[Column]:
    decimals, failed = "{:.3f}".format, traits["STATUS"] == "failed"
    names = [
        table.link(row.TRAIT, None) if row.STATUS == "failed" else _link(row, pages)
        for row in traits.itertuples()
    ]
    return [
        Column("Trait", names),
        table.texts("Family", traits["FAMILY"].mask(failed, "failed")),
        table.numbers("Samples", traits["N_SAMPLES"]),
        table.numbers("Confident loci", traits["N_CONFIDENT"]),
        table.numbers("Shared", traits["N_SHARED"]),
        table.numbers("In the model", traits["N_SELECTED"]),
        table.texts("Measure", traits["METRIC"].map(metric_name, na_action="ignore")),
        table.numbers("Out of fold", traits["OUT_OF_FOLD"], decimals),
        table.intervals(traits["OUT_OF_FOLD_L95"], traits["OUT_OF_FOLD_U95"], decimals),
        table.numbers("Covariates alone", traits["COVARIATES_ALONE"], decimals),
        table.numbers("Heritability", traits["HERITABILITY"], decimals),
        table.numbers("Inflation", traits["INFLATION"], decimals),
    ]


def _shared_html(shared: pd.DataFrame, reach: int, pages: Pages) -> str:
    if shared.empty:
        return note("No two traits have a confident locus in the same place.")
    text = (
        f"A shared locus is the strongest lead of a place, with the other traits' leads within {reach / 1000:,.0f} kb "
        "of it. That alone does not show that they have the same causal variant."
    )
    if shared["SHARED"].max() > _MOST_SHARED:
        text += f" These are the {_MOST_SHARED:,} with the most traits; the table of loci has all."
    shared = shared[shared["SHARED"] <= _MOST_SHARED].drop_duplicates(["SHARED", "PREFIX"])
    groups, strongest = shared.groupby("SHARED"), shared.drop_duplicates("SHARED")
    links: dict[Any, list[str]] = {number: [] for number in strongest["SHARED"]}
    for row in groups.head(_MOST_NAMED).itertuples():
        links[row.SHARED].append(_link(row, pages, f"#locus-{row.LOCUS}"))
    names = [
        ", ".join(named) + f" and {size - len(named):,} more" * (size > len(named))
        for named, size in zip(links.values(), groups.size(), strict=True)
    ]
    columns = [
        table.numbers("#", strongest["SHARED"]),
        table.texts("Strongest lead", strongest["LEAD_ID"]),
        table.texts("Chr", strongest["CHROM"]),
        table.positions(strongest["LEAD_POS"]),
        table.texts("Nearest gene", strongest["NEAREST_GENE"]),
        table.p_values("Its P", strongest["CALIBRATED_NEG_LOG10_P"]),
        table.numbers("Traits", groups.size()),
        Column("Strongest first", list(map(Markup, names))),
    ]
    return note(text) + table.table_html(columns, pages is not None)
