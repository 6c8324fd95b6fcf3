"""A figure as SVG, with no style sheet and no reference to anything outside it."""

from collections.abc import Iterator

import numpy as np

from gwsel.report.layout import Layout
from gwsel.report.marks import GREY, INK, Mark, Plot
from gwsel.report.text import escaped, shortened

_FONT = "system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif"
_GRID, _MUTED = "#e9edf1", "#52606d"
_DASHES = ' stroke-dasharray="5 4"'


def draw(figure: Plot) -> str:
    (width, height), layout = figure.size, Layout.of(figure)
    x, y = layout.x, layout.y
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" role="img" aria-label="{escaped(figure.title)}" font-family="{_FONT}" '
        f'font-size="12" fill="{INK}" text-anchor="middle"><rect width="100%" height="100%" fill="#fff"/>',
        _text(
            8, 18, shortened(figure.title, width // 9), 'text-anchor="start" font-size="14" font-weight="600"'
        ),
        *_axes(figure, layout),
        *(_mark(mark, x(mark.x), y(mark.y), y(mark.top)) for mark in figure.marks),
    ]
    for rule in figure.rules:
        if rule.along == "x":
            course = f"M{x(rule.value):.1f} {y.pixels[0]}V{y.pixels[1]}"
        else:
            course = f"M{x.pixels[0]} {y(rule.value):.1f}H{x.pixels[1]}"
        parts.append(_path(course, rule.colour, 1.2, _DASHES))
    halo = 'font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke"'
    parts += [_text(x(label.x), y(label.y) - 9, label.text, halo) for label in layout.labels]
    for left, level, kind, colour, name in layout.legend:
        course, size = (
            (f"M{left + 9:.0f} {level - 4}h0", 8) if kind == "points" else (f"M{left:.0f} {level - 4}h15", 2)
        )
        parts.append(_path(course, colour, size, _DASHES * (kind == "dashes")))
        parts.append(_text(left + 20, level, name, f'text-anchor="start" font-size="11" fill="{_MUTED}"'))
    return "".join(parts) + "</svg>"


def _axes(figure: Plot, layout: Layout) -> Iterator[str]:
    x, y, muted = layout.x, layout.y, f'font-size="11" fill="{_MUTED}"'
    (left, right), (bottom, top) = x.pixels, y.pixels
    for value, text in y.ticks(figure.y.ticks, is_level=False):
        yield _path(f"M{left} {y(value):.1f}H{right}", _GRID, 1)
        yield _text(left - 6, y(value) + 4, text, f'text-anchor="end" {muted}')
    for value, text in x.ticks(figure.x.ticks, is_level=True):
        yield _path(f"M{x(value):.1f} {bottom}v4", GREY, 1) + _text(x(value), bottom + 17, text, muted)
    if figure.above:
        for value, text in x.ticks(figure.above.ticks, is_level=True):
            yield _path(f"M{x(value):.1f} {top}v-4", GREY, 1) + _text(x(value), top - 8, text, muted)
        yield _text((left + right) / 2, top - 24, figure.above.label, muted)
    yield _path(f"M{left} {top}V{bottom}H{right}", GREY, 1)
    yield _text((left + right) / 2, bottom + 37, shortened(figure.x.label, 70))
    yield _text(-(top + bottom) / 2, 16, shortened(figure.y.label, 46), 'transform="rotate(-90)"')


def _mark(mark: Mark, x: np.ndarray, y: np.ndarray, top: np.ndarray) -> str:
    """All of a mark is one path: a point is a stroke of no length with round ends."""
    rows = np.column_stack([x, y, top] if mark.kind == "bars" else [x, y])
    rows = rows[np.isfinite(rows).all(axis=1)]
    step = {"points": "M%.1f %.1fh0", "bars": "M%.1f %.1fV%.1f"}.get(mark.kind, "L%.1f %.1f")
    course = step * len(rows) % tuple(rows.ravel().tolist())
    return (
        _path("M" + course[1:], mark.colour, mark.size, _DASHES * (mark.kind == "dashes")) if course else ""
    )


def _path(course: str, colour: str, width: float, more: str = "") -> str:
    return (
        f'<path d="{course}" fill="none" stroke="{escaped(colour)}" stroke-width="{width}" '
        f'stroke-linecap="round" stroke-linejoin="round"{more}/>'
    )


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escaped(text)}</text>'
