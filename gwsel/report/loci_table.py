"""The table of a fit's loci, as HTML."""

import math

import numpy as np
import pandas as pd

from gwsel.report import table
from gwsel.report.plots import Fit
from gwsel.report.table import Column
from gwsel.report.text import counted, note, p_value, shortened
from gwsel.stats.significance import Z_95

_RATIOS = {"binomial": "Odds ratio", "hinge": "Odds ratio", "cox": "Hazard ratio"}
MOST_ROWS = 3000
_LONGEST_ALLELE = 8
_SOMETIMES = ["NEAREST_GENE", "STABILITY"]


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
    # Three digits would not tell the ends of a narrow interval around 1 apart.
    form = "#.4g" if family in _RATIOS and (high - low).min() < 0.1 else "#.3g"
    return [
        table.numbers(_RATIOS.get(family, "Effect"), effect, lambda value: format(value, form)),
        table.intervals(low, high, form),
    ]


def _probability(value: float) -> str:
    return p_value(-math.log10(value)) if value > 0 else "< 10⁻³⁰⁰"


def loci_html(fit: Fit, most: int, is_sortable: bool) -> str:
    """Up to `most` loci, the surest first."""
    if fit.loci.empty:
        return note("The model has no loci.")
    loci = fit.loci.sort_values("Q_VALUE", kind="stable").head(most)
    loci = loci.reindex(columns=loci.columns.union(_SOMETIMES))
    leads = fit.members[fit.members["ROLE"] == "lead"].set_index("LOCUS").reindex(loci["LOCUS"])
    is_confident = loci["CONFIDENT"] == 1
    columns = [
        table.numbers("#", loci["LOCUS"], "{:.0f}".format),
        table.texts("Lead variant", loci["LEAD_ID"]),
        table.texts("Nearest gene", loci["NEAREST_GENE"]),
        *variant_columns(leads),
        *effect_columns(loci["JOINT_BETA"], loci["JOINT_SE"], fit.summary["family"]),
        table.p_values("P", loci["CALIBRATED_NEG_LOG10_P"]),
        table.numbers("q-value", loci["Q_VALUE"], _probability),
        table.numbers("Confident", loci["CONFIDENT"], lambda value: "yes" if value else "no"),
        table.numbers("Signals", loci["N_SIGNALS"]),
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
    text += " Click a heading to sort." * is_sortable
    return note(text) + table.table_html(
        columns, is_sortable, np.where(is_confident, "confident", "doubtful")
    )
