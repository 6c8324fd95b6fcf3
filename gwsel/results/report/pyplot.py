"""A figure in matplotlib, to restyle or to save in any of its formats."""

from pathlib import Path
from typing import Any

import numpy as np

from gwsel.io.optional import import_optional
from gwsel.results.report.layout import Layout, Scale
from gwsel.results.report.marks import Plot, Ticks

_PIXELS_AN_INCH, _POINTS_A_PIXEL = 80, 0.9
# A dollar in a trait's name starts no formula.
_AS_TEXT = {"parse_math": False}
_LEGEND = {
    "fontsize": "small",
    "frameon": False,
    "borderaxespad": 0,
    "columnspacing": 1,
    "handletextpad": 0.4,
}


def new_axes(figure: Plot, shown: bool) -> Any:
    """Axes that pyplot knows of if they are to be `shown`."""
    module = import_optional("matplotlib.pyplot" if shown else "matplotlib.figure", "plot")
    inches = [pixels / _PIXELS_AN_INCH for pixels in figure.size]
    return (module.figure if shown else module.Figure)(figsize=inches, layout="constrained").subplots()


def save(figure: Plot, path: Path, dpi: int) -> None:
    ax = draw(figure, new_axes(figure, shown=False))
    # Journals refuse the Type 3 fonts that are matplotlib's default.
    with import_optional("matplotlib", "plot").rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        ax.figure.savefig(path, dpi=dpi)


def draw(figure: Plot, ax: Any) -> Any:
    layout = Layout.of(figure)
    for mark in figure.marks:
        style, size = {"color": mark.colour, "label": mark.name or None}, mark.size * _POINTS_A_PIXEL
        if mark.kind == "bars":
            ax.vlines(mark.x, mark.y, mark.top, linewidth=size, **style)
        elif mark.kind == "points":
            ax.plot(mark.x, mark.y, "o", markersize=size, markeredgewidth=0, **style)
        elif mark.kind == "rings":
            ax.plot(mark.x, mark.y, "o", markersize=size, markerfacecolor="none", **style)
        elif mark.kind == "segments":
            ax.plot(
                *(ends.reshape(-1, 2).T for ends in (mark.x, mark.y)),
                linewidth=size,
                solid_capstyle="butt",
                **style,
            )
        else:
            ax.plot(mark.x, mark.y, "--" if mark.kind == "dashes" else "-", linewidth=size, **style)
    for rule in figure.rules:
        across = ax.axvline if rule.along == "x" else ax.axhline
        across(rule.value, color=rule.colour, linestyle="--", linewidth=1, label=rule.name or None)
    for label in layout.labels:
        place = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
        ax.annotate(label.text, (label.x, label.y), fontsize="small", **place, **_AS_TEXT)
    for name, scale in (("x", layout.x), ("y", layout.y)):
        _set_scale(ax, name, scale)
        _label(getattr(ax, f"{name}axis"), scale.axis.label, scale.ticks(scale.axis.ticks, name == "x"))
    if figure.above:
        _label(ax.secondary_xaxis("top").xaxis, figure.above.label, layout.x.ticks(figure.above.ticks, True))
    ax.spines[["top", "right"]].set_visible(False)
    room = 38 * bool(figure.above)
    room += _legend(ax, layout, room)
    ax.set_title(figure.title, loc="left", y=1, pad=10 + room, **_AS_TEXT)
    return ax


def _legend(ax: Any, layout: Layout, gap: int) -> int:
    """It goes `gap` points above the plot, where it covers nothing. Returns its height."""
    from matplotlib.transforms import offset_copy

    if n_rows := len({level for _, level, _, _ in layout.legend}):
        place = {
            "bbox_to_anchor": (0, 1),
            "bbox_transform": offset_copy(ax.transAxes, ax.figure, y=gap, units="points"),
        }
        legend = ax.legend(loc="lower left", ncols=-(-len(layout.legend) // n_rows), **place, **_LEGEND)
        for text in legend.get_texts():
            text.set(**_AS_TEXT)
    return 15 * n_rows


def _set_scale(ax: Any, name: str, scale: Scale) -> None:
    set_scale = getattr(ax, f"set_{name}scale")
    if scale.axis.scale == "sqrt":
        set_scale("function", functions=(lambda value: np.sqrt(np.maximum(value, 0)), np.square))
    else:
        set_scale(scale.axis.scale)
    ax.set(**{f"{name}lim": scale.limits})


def _label(axis: Any, label: str, ticks: Ticks) -> None:
    axis.set_label_text(label, **_AS_TEXT)
    axis.set_ticks([value for value, _ in ticks], [text for _, text in ticks], **_AS_TEXT)
    axis.set_ticks([], minor=True)
