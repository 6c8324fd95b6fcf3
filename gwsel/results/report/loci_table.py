"""The table of a fit's loci, as HTML."""

import math

import numpy as np
import pandas as pd

from gwsel.results.report import table
from gwsel.results.report.plots import Fit
from gwsel.results.report.table import Column
from gwsel.results.report.text import counted, note, p_value, shortened
from gwsel.stats import Z_95

_RATIOS = {"binomial": "Odds ratio", "hinge": "Odds ratio", "cox": "Hazard ratio"}
MOST_ROWS = 3000
_LONGEST_ALLELE = 8
_SOMETIMES = ["NEAREST_GENE", "STABILITY"]


def lead_column(numbers: pd.Series, names: pd.Series, plotted: set[int]) -> Column:
    """The lead of a locus that is `plotted` opens its regional plot."""
    addresses = (f"#locus-{number}" if number in plotted else None for number in numbers)
    return Column("Lead variant", list(map(table.link, names.fillna(""), addresses)))


def variant_columns(variants: pd.DataFrame) -> list[Column]:
    """Where each variant is, and its effect allele and other allele. Those of an array have none."""
    alleles = [
        "" if pair == (".", ".") else "/".join(shortened(allele, _LONGEST_ALLELE) for allele in pair)
        for pair in zip(variants["EFFECT_ALLELE"], variants["OTHER_ALLELE"], strict=True)
    ]
    return [
        table.texts("Chr", variants["CHROM"]),
        table.positions(variants["POS"]),
        table.texts("Alleles", pd.Series(alleles, dtype=object)),
        table.numbers("Freq.", variants["FREQ"], "{:.3f}".format),
    ]


def effect_columns(beta: pd.Series, error: pd.Series, family: str) -> list[Column]:
    """Effects with their intervals. Those on a log scale become ratios."""
    values = beta.to_numpy(float) + np.outer([0, -Z_95, Z_95], error)
    effect, low, high = map(pd.Series, np.exp(values.clip(-700, 700)) if family in _RATIOS else values)
    # All get the decimals that show two digits of a usual margin, unless they are very large or small.
    decimals = 1 - int(np.floor(np.log10(np.nan_to_num((high - low).median() / 2) or 1)))

    def write(value: float) -> str:
        return f"{value:.{decimals}f}" if 0 <= decimals <= 6 and abs(value) < 1e6 else f"{value:.3g}"

    return [table.numbers(_RATIOS.get(family, "Effect"), effect, write), table.intervals(low, high, write)]


def _probability(value: float) -> str:
    return p_value(-math.log10(value)) if value > 0 else "< 10⁻³⁰⁰"


def set_sizes(credible: pd.DataFrame | None, numbers: pd.Series) -> Column:
    sizes: dict[int, list[int]] = {number: [] for number in numbers}
    if credible is not None:
        for locus, size in credible.drop_duplicates("SET")[["LOCUS", "SET_SIZE"]].to_numpy().tolist():
            sizes.get(locus, []).append(size)
    cells = [shortened(", ".join(map(str, sizes[number])), table.LONGEST_CELL) for number in numbers]
    return Column("Set sizes", cells, [max(sizes[number], default=0) for number in numbers])


def loci_html(fit: Fit, most: int, plotted: set[int] | None) -> str:
    """Up to `most` loci, the surest first. The table sorts and opens the `plotted` loci, unless that is None."""
    if fit.loci.empty:
        return note("The model has no loci.")
    loci = fit.loci.sort_values("Q_VALUE", kind="stable").head(most)
    loci = loci.reindex(columns=loci.columns.union(_SOMETIMES))
    leads = fit.members[fit.members["ROLE"] == "lead"].set_index("LOCUS").reindex(loci["LOCUS"])
    is_confident = loci["CONFIDENT"] == 1
    columns = [
        table.numbers("#", loci["LOCUS"], "{:.0f}".format),
        lead_column(loci["LOCUS"], loci["LEAD_ID"], plotted or set()),
        table.texts("Nearest gene", loci["NEAREST_GENE"]),
        *variant_columns(leads),
        *effect_columns(loci["JOINT_BETA"], loci["JOINT_SE"], fit.summary["family"]),
        table.p_values("P", loci["CALIBRATED_NEG_LOG10_P"]),
        table.numbers("q-value", loci["Q_VALUE"], _probability),
        table.numbers("Confident", loci["CONFIDENT"], lambda value: "yes" if value else "no"),
        table.numbers("Signals", loci["N_SIGNALS"]),
        set_sizes(fit.credible, loci["LOCUS"]),
        table.numbers("Variance", loci["VARIANCE_EXPLAINED"], "{:.2%}".format),
        table.p_values("Marginal P", loci["NEG_LOG10_P"]),
        table.numbers("Stability", loci["STABILITY"], "{:.2f}".format),
    ]
    text = (
        "The frequency and the effect are those of the first allele. An effect is per copy, given the "
        "chromosome's other signals, and selection inflates it. P and the q-value are calibrated and allow for "
        "those signals; the marginal P is that of a plain test."
    )
    if len(loci) < len(fit.loci):
        text += f" These are {len(loci):,} of {counted(len(fit.loci), 'locus', 'loci')}; the table of loci has all."
    if plotted is not None:
        text += " Click a heading to sort" + ", or a lead for its regional plot" * bool(plotted) + "."
    styles = np.where(is_confident, "confident", "doubtful")
    return note(text) + table.table_html(columns, plotted is not None, styles)
