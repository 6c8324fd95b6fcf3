"""A figure as SVG, with no style sheet and no reference to anything outside it.

The parts that have a class are those that the page's script fills in, to show one region after another.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from gwsel.results.report.marks import GREY, INK, Layout, Mark, Plot
from gwsel.results.report.text import escaped, shortened

_FONT = "system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif"
_GRID, _SMALL = "#e9edf1", 'font-size="11" fill="#52606d"'
_HALO = 'font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke"'
_RING_WIDTH = 1.4
_STYLES = {"dashes": 'stroke-dasharray="5 4"', "points": 'stroke-linecap="round"'}


def draw(figure: Plot) -> str:
    (width, height), layout = figure.size, Layout.of(figure)
    x, y = layout.x, layout.y
    title = 'class="title" text-anchor="start" font-size="14" font-weight="600"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" role="img" aria-label="{escaped(figure.title)}" font-family="{_FONT}" '
        f'font-size="12" fill="{INK}" text-anchor="middle" stroke-linejoin="round">'
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(8, 18, shortened(figure.title, width // 9), title),
        *_axes(figure, layout),
        _group("marks", (_mark(mark, x(mark.x), y(mark.y), y(mark.top)) for mark in figure.marks)),
    ]
    for rule in figure.rules:
        if rule.along == "x":
            course = f"M{x(rule.value):.1f} {y.pixels[0]}V{y.pixels[1]}"
        else:
            course = f"M{x.pixels[0]} {y(rule.value):.1f}H{x.pixels[1]}"
        parts.append(_path(course, rule.colour, 1.2, _STYLES["dashes"]))
    labels = (_text(x(label.x), y(label.y), label.text) for label in layout.labels)
    parts.append(_group("labels", labels, f'transform="translate(0 -9)" {_HALO}'))
    parts.append(_group("legend", (_key(*entry) for entry in layout.legend), f'text-anchor="start" {_SMALL}'))
    return "".join(parts) + "</svg>"


def _axes(figure: Plot, layout: Layout) -> Iterator[str]:
    x, y = layout.x, layout.y
    (left, right), (bottom, top) = x.pixels, y.pixels
    levels = [(y(value), text) for value, text in y.ticks(figure.y.ticks, is_level=False)]
    yield _path("".join(f"M{left} {at:.1f}H{right}" for at, _ in levels), _GRID, 1, 'class="grid"')
    beside = f'transform="translate(-6 4)" text-anchor="end" {_SMALL}'
    yield _group("y", (_text(left, at, text) for at, text in levels), beside)
    places = [(x(value), text) for value, text in x.ticks(figure.x.ticks, is_level=True)]
    yield _path("".join(f"M{at:.1f} {bottom}v4" for at, _ in places), GREY, 1, 'class="ticks"')
    yield _group(
        "x", (_text(at, bottom, text) for at, text in places), f'transform="translate(0 17)" {_SMALL}'
    )
    if figure.above:
        for value, text in x.ticks(figure.above.ticks, is_level=True):
            yield _path(f"M{x(value):.1f} {top}v-4", GREY, 1) + _text(x(value), top - 8, text, _SMALL)
        yield _text((left + right) / 2, top - 24, figure.above.label, _SMALL)
    yield _path(f"M{left} {top}V{bottom}H{right}", GREY, 1)
    yield _text((left + right) / 2, bottom + 37, shortened(figure.x.label, 70), 'class="across"')
    yield _text(-(top + bottom) / 2, 16, shortened(figure.y.label, 46), 'transform="rotate(-90)"')


def step_of(mark: Mark) -> str:
    """What each row of a mark's coordinates adds to its path. A point is a stroke of no length with round ends."""
    if mark.kind == "rings":
        radius, arc = mark.size / 2, f"a{mark.size / 2:g} {mark.size / 2:g} 0 1 0"
        return f"M%.1f %.1fm-{radius:g} 0{arc} {mark.size:g} 0{arc} -{mark.size:g} 0"
    steps = {"points": "M%.1f %.1fh0", "bars": "M%.1f %.1fV%.1f", "segments": "M%.1f %.1fL%.1f %.1f"}
    return steps.get(mark.kind, "L%.1f %.1f")


def _mark(mark: Mark, x: np.ndarray, y: np.ndarray, top: np.ndarray) -> str:
    """All of a mark is one path."""
    step = step_of(mark)
    rows = np.column_stack([x, y, top] if mark.kind == "bars" else [x, y]).reshape(-1, step.count("%"))
    rows = rows[np.isfinite(rows).all(axis=1)]
    course = step * len(rows) % tuple(rows.ravel().tolist())
    width = _RING_WIDTH if mark.kind == "rings" else mark.size
    return _path(course and "M" + course[1:], mark.colour, width, _STYLES.get(mark.kind, ""))


def _key(left: float, level: float, mark: Mark, name: str) -> str:
    """An entry of the legend."""
    is_round = mark.kind in ("points", "rings")
    x = np.array([left + 9] if is_round else [left, left + 15])
    y = np.full(len(x), level - 4)
    kind = mark.kind if is_round or mark.kind == "dashes" else "line"
    sample = _mark(Mark(kind, x, y, mark.colour, 8 if is_round else 2), x, y, y)
    return f"<g>{sample}{_text(left + 20, level, name)}</g>"


def _group(name: str, parts: Iterable[str], attributes: str = "") -> str:
    return f'<g class="{name}" {attributes}>{"".join(parts)}</g>'


def _path(course: str, colour: str, width: float, attributes: str = "") -> str:
    return f'<path d="{course}" fill="none" stroke="{escaped(colour)}" stroke-width="{width}" {attributes}/>'


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escaped(text)}</text>'
