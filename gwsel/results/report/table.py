"""Tables as HTML. The page's script sorts them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from gwsel.results.report.text import Markup, escaped, p_value, shortened, signed

LONGEST_CELL = 40


class Column(NamedTuple):
    """`cells` are text, unless they are `Markup`. Numbers have the `keys` that they sort by."""

    title: str
    cells: Sequence[str]
    keys: Sequence[float] | None = None


def texts(title: str, values: pd.Series) -> Column:
    return Column(title, [shortened(value, LONGEST_CELL) for value in values.to_numpy(object, na_value="")])


def link(text: object, address: str | None) -> Markup:
    """A cell that leads to the `address`, if there is one."""
    name = escaped(shortened(text, LONGEST_CELL))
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
