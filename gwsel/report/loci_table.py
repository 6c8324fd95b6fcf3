"""The table of loci, as HTML."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from gwsel.report.text import counted, escaped, p_value, shortened
from gwsel.stats.significance import Z_95

_LONGEST_CELL = 40


def _probability(value: float) -> str:
    return p_value(-math.log10(value)) if value > 0 else "< 10⁻³⁰⁰"


def _position(value: int) -> str:
    return f"{value:,}" if value > 0 else "–"


# Each column's heading, and how a number in it is written; None for text.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str] | None]] = {
    "LOCUS": ("#", str),
    "LEAD_ID": ("Lead variant", None),
    "CHROM": ("Chr", None),
    "LEAD_POS": ("Position", _position),
    "NEAREST_GENE": ("Nearest gene", None),
    "EFFECT_ALLELE": ("Allele", None),
    "FREQ": ("Freq.", "{:.3f}".format),
    "JOINT_BETA": ("Effect", "{:.3g}".format),
    "ODDS_RATIO": ("Odds ratio", "{:.3g}".format),
    "HAZARD_RATIO": ("Hazard ratio", "{:.3g}".format),
    "INTERVAL": ("95% interval", None),
    "CALIBRATED_NEG_LOG10_P": ("P", p_value),
    "NEG_LOG10_P": ("Marginal P", p_value),
    "Q_VALUE": ("q-value", _probability),
    "CONFIDENT": ("Confident", lambda value: "yes" if value else "no"),
    "VARIANCE_EXPLAINED": ("Variance", "{:.2%}".format),
    "N_SIGNALS": ("Signals", str),
    "N_SELECTED": ("Selected", str),
    "STABILITY": ("Stability", "{:.2f}".format),
}


_RATIOS = {"binomial": "ODDS_RATIO", "hinge": "ODDS_RATIO", "cox": "HAZARD_RATIO"}


def _with_intervals(loci: pd.DataFrame, family: str) -> pd.DataFrame:
    """Effects on a log scale become ratios. The ends are worked out here, since a table of 0.1.0 has none."""
    values = loci["JOINT_BETA"].to_numpy(float) + np.outer([0, -Z_95, Z_95], loci["JOINT_SE"])
    effect, low, high = np.exp(values.clip(-700, 700)) if family in _RATIOS else values
    texts = pd.Series(
        [f"{a:.3g} to {b:.3g}".replace("-", "−") for a, b in zip(low, high, strict=True)], loci.index
    )
    columns = {_RATIOS.get(family, "JOINT_BETA"): effect, "INTERVAL": texts.mask(np.isnan(low))}
    return loci.drop(columns="JOINT_BETA").assign(**columns)


def loci_html(loci: pd.DataFrame, family: str, most: int, is_sortable: bool) -> str:
    """Up to `most` loci, the surest first."""
    if not len(loci):
        return '<p class="note">The model has no loci.</p>'
    shown = _with_intervals(loci.sort_values("Q_VALUE", kind="stable").head(most), family)
    names = [name for name in _COLUMNS if name in shown and shown[name].notna().any()]
    headings = []
    for name in names:
        title, write = _COLUMNS[name]
        headings.append(
            f"<th{' class=text' * (write is None)}>" + (f"<button>{title}</button>" if is_sortable else title)
        )
    starts = ["<tr class=confident>" if value else "<tr>" for value in shown["CONFIDENT"]]
    rows = map("".join, zip(starts, *(_cells(shown[name]) for name in names), strict=True))
    note = "Effects are per allele copy, given the chromosome's other signals. Selection inflates them."
    note += " P and the q-value allow for relatedness and for those signals; the marginal P does not."
    if len(shown) < len(loci):
        note += (
            f" These are {len(shown):,} of {counted(len(loci), 'locus', 'loci')}; the table of loci has all."
        )
    return (
        f'<p class="note">{note}{" Click a heading to sort." * is_sortable}</p>'
        f'<div class="loci"><table><thead><tr>{"".join(headings)}</thead>'
        f"<tbody>{chr(10).join(rows)}</tbody></table></div>"
    )


def _cells(column: pd.Series) -> list[str]:
    """A number's cell holds what it sorts by, which for -log10 P is the reverse."""
    write, sign = _COLUMNS[str(column.name)][1], -1 if str(column.name).endswith("NEG_LOG10_P") else 1
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    if write is None:
        return [
            f"<td class=text>{'' if absent else escaped(shortened(value, _LONGEST_CELL))}"
            for value, absent in cells
        ]
    return [
        "<td>" if absent else f"<td data-key={sign * value:.10g}>{escaped(write(value)).replace('-', '−')}"
        for value, absent in cells
    ]
