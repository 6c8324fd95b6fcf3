"""OUT.overview.html: several traits at a glance."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gwsel.results.report import page, table
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_data import genome_axis
from gwsel.results.report.marks import COLOURS, GREY, PALE, Axis, Mark
from gwsel.results.report.prose import METRICS
from gwsel.results.report.table import Column
from gwsel.results.report.text import counted, escaped, joined, note, shortened

# The plot has this many traits, and the table this many shared loci, each with this many of its traits.
_MOST_DRAWN, _MOST_SHARED, _MOST_NAMED = 40, 1000, 12
_ROW = 22

Link = Callable[[Any, str], str]
"""Markup for the trait of a row of either table. It leads to an anchor in that trait's page, if there is one."""


def loci_figure(traits: pd.DataFrame, loci: pd.DataFrame) -> Figure | None:
    if loci.empty:
        return None
    drawn = traits[traits["N_CONFIDENT"] > 0].nlargest(_MOST_DRAWN, "N_CONFIDENT").sort_index()
    caption = "Each point is a confident locus. A line joins those that lie together."
    if len(drawn) < (traits["N_CONFIDENT"] > 0).sum():
        caption += f" These are the {len(drawn)} traits with the most loci."
    # Each chromosome gets its start and some room past its last locus.
    leads = loci[["CHROM", "LEAD_POS"]].rename(columns={"LEAD_POS": "POS"})
    last = leads[leads["POS"] > 0].groupby("CHROM", as_index=False).max()
    x, numbers, axis = genome_axis(
        pd.concat([leads, last.assign(POS=1), last.assign(POS=last["POS"] * 21 // 20)])
    )
    levels = pd.Index(drawn["PREFIX"]).get_indexer(loci["PREFIX"])
    points = pd.DataFrame(
        {"x": x[: len(loci)], "y": levels, "group": loci["SHARED"].to_numpy(float, na_value=np.nan)}
    )
    points = points[levels >= 0]
    joins = points.groupby("group").agg(x=("x", "first"), y=("y", "min"), top=("y", "max"))
    alone, shared = points[points["group"].isna()], points.dropna()
    ends = pd.Series(x).groupby(numbers).agg(["min", "max"]).to_numpy()
    borders = (ends[1:, 0] + ends[:-1, 1]) / 2
    names = [(level, shortened(name, 22)) for level, name in enumerate(drawn["TRAIT"])]
    return Figure(
        "Confident loci along the genome",
        caption,
        Axis(axis["label"], limits=(x.min(), x.max()) if np.ptp(x) else None, ticks=axis["ticks"]),
        Axis("", limits=(-0.7, len(drawn) - 0.3), ticks=names, is_reversed=True),
        [
            Mark("bars", borders, 0 * borders - 0.7, PALE, 0.6, top=0 * borders + len(drawn) - 0.3),
            Mark("bars", joins["x"], joins["y"], "#f0c3a0", 1.2, top=joins["top"]),
            Mark("points", alone["x"], alone["y"], GREY, 5, "of one trait"),
            Mark("points", shared["x"], shared["y"], COLOURS[1], 6.5, "shared with another trait"),
        ],
        size=(1064, 110 + _ROW * len(drawn)),
    )


def parts(traits: pd.DataFrame, loci: pd.DataFrame, reach: int, link: Link, is_sortable: bool) -> list[str]:
    """The cause of a failure stays out, since it can name a sample."""
    failed = traits["STATUS"] == "failed"
    counts = {
        "traits fitted": (~failed).sum(),
        **({"failed": failed.sum()} if failed.any() else {}),
        "confident loci": len(loci),
        "shared loci": loci["SHARED"].nunique(),
    }
    builds = traits["GENOME_BUILD"][~failed].astype(object).fillna("not stated").unique().tolist() or [
        "not stated"
    ]
    text = "Each trait's prediction is measured out of fold, on samples that its model had not seen."
    text += " The column CAUSE of the overview's table says why a trait failed." * bool(failed.any())
    return [
        page.heading(
            counted(len(traits), "trait"), f"Genome-wide models · genome build {joined(builds)} · gwsel"
        ),
        page.cards({name: f"{count:,}" for name, count in counts.items()}),
        "<h2>Traits</h2>",
        note(text),
        table.table_html(_trait_columns(traits, link), is_sortable, np.where(failed, "failed", "")),
        "<h2>Loci that traits share</h2>",
        page.gallery(loci_figure(traits, loci)),
        _shared_html(loci[loci["SHARED"].notna()], reach, link, is_sortable),
    ]


def _trait_columns(traits: pd.DataFrame, link: Link) -> list[Column]:
    decimals, failed = "{:.3f}".format, traits["STATUS"] == "failed"
    names = [
        escaped(shortened(row.TRAIT, table.LONGEST_CELL)) if row.STATUS == "failed" else link(row, "")
        for row in traits.itertuples()
    ]
    return [
        Column("Trait", names),
        table.texts("Family", traits["FAMILY"].mask(failed, "failed")),
        table.numbers("Samples", traits["N_SAMPLES"]),
        table.numbers("Confident loci", traits["N_CONFIDENT"]),
        table.numbers("Shared", traits["N_SHARED"]),
        table.numbers("In the model", traits["N_SELECTED"]),
        table.texts("Measure", traits["METRIC"].replace(METRICS)),
        table.numbers("Out of fold", traits["OUT_OF_FOLD"], decimals),
        table.intervals(traits["OUT_OF_FOLD_L95"], traits["OUT_OF_FOLD_U95"], decimals),
        table.numbers("Covariates alone", traits["COVARIATES_ALONE"], decimals),
        table.numbers("Heritability", traits["HERITABILITY"], decimals),
        table.numbers("Inflation", traits["INFLATION"], decimals),
    ]


def _shared_html(shared: pd.DataFrame, reach: int, link: Link, is_sortable: bool) -> str:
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
        links[row.SHARED].append(link(row, f"#locus-{row.LOCUS}"))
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
        Column("Strongest first", names),
    ]
    return note(text) + table.table_html(columns, is_sortable)
