"""Tables as HTML, which the page's script sorts, and the columns that tables of loci share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gwsel.results.report.text import Markup, escaped, p_value, shortened, signed
from gwsel.stats import Z_95

MOST_ROWS, NOTEBOOK_ROWS = 3000, 10
_LONGEST_CELL, _LONGEST_ALLELE = 40, 8
_RATIOS = {"binomial": "Odds ratio", "hinge": "Odds ratio", "cox": "Hazard ratio"}


class Column(NamedTuple):
    """`cells` are text, unless they are `Markup`. Numbers have the `keys` that they sort by."""

    title: str
    cells: Sequence[str]
    keys: Sequence[float] | None = None


def texts(title: str, values: pd.Series) -> Column:
    return Column(title, [shortened(value, _LONGEST_CELL) for value in values.to_numpy(object, na_value="")])


def link(text: object, address: str | None) -> Markup:
    """A cell that leads to the `address`, if there is one."""
    name = escaped(shortened(text, _LONGEST_CELL))
    return Markup(f'<a href="{escaped(address)}">{name}</a>' if address else name)


def numbers(title: str, values: pd.Series, write: Callable[[Any], str] = "{:,.0f}".format) -> Column:
    keys = values.to_numpy(float, na_value=float("nan")).tolist()
    return Column(title, [signed(write(key)) if key == key else "" for key in keys], keys)


def p_values(title: str, strengths: pd.Series) -> Column:
    """From -log10 P."""
    return numbers(title, -strengths, lambda key: p_value(-key))


def positions(values: pd.Series) -> Column:
    return numbers("Position", values.where(values > 0))


def intervals(low: pd.Series, high: pd.Series, write: Callable[[float], str]) -> Column:
    cells = [signed(f"{write(a)} to {write(b)}") if a == a else "" for a, b in zip(low, high, strict=True)]
    return Column("95% interval", cells, low.tolist())


def lead_column(numbers: pd.Series, names: pd.Series, plotted: set[int]) -> Column:
    """The lead of a locus that is `plotted` opens its regional plot."""
    addresses = (f"#locus-{number}" if number in plotted else None for number in numbers)
    return Column("Lead variant", list(map(link, names.fillna(""), addresses)))


def variant_columns(variants: pd.DataFrame) -> list[Column]:
    """Where each variant is, and its effect allele and other allele. Those of an array have none."""
    alleles = [
        "" if pair == (".", ".") else "/".join(shortened(allele, _LONGEST_ALLELE) for allele in pair)
        for pair in zip(variants["EFFECT_ALLELE"], variants["OTHER_ALLELE"], strict=True)
    ]
    return [
        texts("Chr", variants["CHROM"]),
        positions(variants["POS"]),
        texts("Alleles", pd.Series(alleles, dtype=object)),
        numbers("Freq.", variants["FREQ"], "{:.3f}".format),
    ]


def effect_columns(beta: pd.Series, error: pd.Series, family: str) -> list[Column]:
    """Effects with their intervals. Those on a log scale become ratios."""
    values = beta.to_numpy(float) + np.outer([0, -Z_95, Z_95], error)
    effect, low, high = map(pd.Series, np.exp(values.clip(-700, 700)) if family in _RATIOS else values)
    # All get the decimals that show two digits of a usual margin, unless they are very large or small.
    decimals = 1 - int(np.floor(np.log10(np.nan_to_num((high - low).median() / 2) or 1)))

    def write(value: float) -> str:
        return f"{value:.{decimals}f}" if 0 <= decimals <= 6 and abs(value) < 1e6 else f"{value:.3g}"

    return [numbers(_RATIOS.get(family, "Effect"), effect, write), intervals(low, high, write)]


def set_sizes(credible: pd.DataFrame | None, numbers: pd.Series) -> Column:
    sizes: dict[int, list[int]] = {number: [] for number in numbers}
    if credible is not None:
        for locus, size in credible.drop_duplicates("SET")[["LOCUS", "SET_SIZE"]].to_numpy().tolist():
            sizes.get(locus, []).append(size)
    cells = [shortened(", ".join(map(str, sizes[number])), _LONGEST_CELL) for number in numbers]
    return Column("Set sizes", cells, [max(sizes[number], default=0) for number in numbers])


def table_html(columns: Iterable[Column], is_sortable: bool = True, styles: Iterable[str] = ()) -> str:
    """A column without content is left out. `styles` are the classes of the first rows."""
    filled = [column for column in columns if any(column.cells)]
    headings = (
        f"<th{' class=text' * (keys is None)}>" + (f"<button>{title}</button>" if is_sortable else title)
        for title, _, keys in filled
    )
    classes = iter(styles)
    rows = (
        (f"<tr class={style}>" if (style := next(classes, "")) else "<tr>") + "".join(cells)
        for cells in zip(*map(_cells, filled), strict=True)
    )
    return (
        f'<div class="rows"><table><thead><tr>{"".join(headings)}</thead>'
        f"<tbody>{chr(10).join(rows)}</tbody></table></div>"
    )


def _cells(column: Column) -> list[str]:
    if column.keys is None:
        return [f"<td class=text>{escaped(cell)}" for cell in column.cells]
    return [
        f"<td data-key={key:.10g}>{escaped(cell)}"
        for key, cell in zip(column.keys, column.cells, strict=True)
    ]
