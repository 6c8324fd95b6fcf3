"""A plot that draws itself: as SVG, or in matplotlib to restyle it or to save it in any format."""

import os
from typing import Any

import numpy as np

from gwsel.io.optional import import_optional
from gwsel.io.paths import user_path
from gwsel.results.report import svg
from gwsel.results.report.marks import Layout, Plot, Scale, Ticks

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


class Figure(Plot):
    """One plot. It shows itself in a notebook."""

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def svg(self) -> str:
        return svg.draw(self)

    _repr_svg_ = svg

    def matplotlib(self, ax: Any = None) -> Any:
        """Draw on the matplotlib axes `ax`, or on a new pyplot figure, and return the axes."""
        return _draw(self, self._new_axes(is_shown=True) if ax is None else ax)

    def save(self, path: str | os.PathLike[str], dpi: int = 300) -> None:
        """Write a file of the kind that its ending names. All but .svg need matplotlib."""
        path = user_path(path)
        if path.suffix.lower() == ".svg":
            path.write_text(self.svg(), encoding="utf-8")
            return
        ax = _draw(self, self._new_axes(is_shown=False))
        # Journals refuse the Type 3 fonts that are matplotlib's default.
        with import_optional("matplotlib", "plot").rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            ax.figure.savefig(path, dpi=dpi)

    def _new_axes(self, is_shown: bool) -> Any:
        """Axes that pyplot knows of if they are to be shown."""
        module = import_optional("matplotlib.pyplot" if is_shown else "matplotlib.figure", "plot")
        inches = [pixels / _PIXELS_AN_INCH for pixels in self.size]
        return (module.figure if is_shown else module.Figure)(figsize=inches, layout="constrained").subplots()


def _draw(figure: Plot, ax: Any) -> Any:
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
            x, y = (ends.reshape(-1, 2).T for ends in (mark.x, mark.y))
            ax.plot(x, y, linewidth=size, solid_capstyle="butt", **style)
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
