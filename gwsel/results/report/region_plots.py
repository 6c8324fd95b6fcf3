"""The regional plot of a locus, from its entry in OUT.plots.json.

An entry has the `locus`, its `title`, the label `across` the x axis, and the limits `x` and `y`. Its `points` are
rows of three 16-bit numbers in base64: a mark of `MARKS`, and a place on each axis from 0 to `FULL`. The rows that
matter most come first. Each of its `labels` is such a place and a text.
"""

import base64
import json
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.results.report import svg
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import GENOME_WIDE_LINE
from gwsel.results.report.marks import COLOURS, INK, Axis, Label, Layout, Mark, Ticks, round_ticks
from gwsel.results.report.text import counted, escaped, note, shortened

FULL = 65535
ROW_TYPE = np.dtype("<u2")
R2_EDGES = (0.2, 0.4, 0.6, 0.8)
_SHADES = {
    "r² < 0.2": "#aab4bf",
    "0.2–0.4": "#6cb8e6",
    "0.4–0.6": "#0b6aa8",
    "0.6–0.8": "#e8a91c",
    "≥ 0.8": "#cf3d0e",
}
_SETS = {"first credible set": INK, "second set": COLOURS[2], "further sets": COLOURS[3]}
MARKS = [
    *(Mark("points", [], [], colour, 6, name) for name, colour in _SHADES.items()),
    Mark("points", [], [], "#6a1b9a", 8, "lead"),
    Mark("dashes", [], [], GENOME_WIDE_LINE.colour, 1.2, GENOME_WIDE_LINE.name),
    Mark("segments", [], [], "#52606d", 4),
    *(Mark("rings", [], [], colour, 11, name) for name, colour in _SETS.items()),
]
LEAD, LINE, GENES, FIRST_SET = range(len(_SHADES), len(_SHADES) + 4)
_CAPTION = "The test of each variant near the lead, coloured by its r² with the lead and thinned where points overlap."
# At this width the legend has two lines with credible sets or without, so every region has the same frame.
BLANK = Figure("", _CAPTION, Axis("", limits=(0, 1)), Axis("−log₁₀ P", limits=(0, 1)), MARKS, size=(640, 460))
FRAME = Layout.of(BLANK)
# What all the regions may add to a page, in characters, and what a point takes of it.
_ROOM, _POINT = 6_000_000, 8
_FEWEST_POINTS, _MOST_LISTED = 60, 5

RegionalPlot = dict[str, Any]


def _ticks(region: RegionalPlot) -> tuple[Ticks, Ticks]:
    """The genes lie below zero."""
    (left, right), (_, top) = region["x"], region["y"]
    return round_ticks(left, right, "linear", 5), round_ticks(0, top, "linear", 5)


def region_figure(regions: list[RegionalPlot], locus: int) -> Figure:
    region = next((each for each in regions if each["locus"] == locus), None)
    if region is None:
        held = f"those of loci 1 to {len(regions):,}" if regions else "none"
        raise InputError(f"this result has no regional plot of locus {locus}; it has {held}")
    rows = np.frombuffer(base64.b64decode(region["points"]), ROW_TYPE).reshape(-1, 3)
    (x, y), (x_ticks, y_ticks) = (tuple(region[axis]) for axis in "xy"), _ticks(region)

    def values(across: Any, up: Any) -> dict[str, Any]:
        return {"x": np.interp(across, (0, FULL), x), "y": np.interp(up, (0, FULL), y)}

    marks = [replace(mark, **values(*rows[rows[:, 0] == i, 1:].T), top=None) for i, mark in enumerate(MARKS)]
    return replace(
        BLANK,
        title=region["title"],
        x=Axis(region["across"], limits=x, ticks=x_ticks),
        y=replace(BLANK.y, limits=y, ticks=y_ticks),
        marks=[mark for mark in marks if len(mark.x) or mark.kind != "rings"],
        labels=[Label(**values(across, up), text=text) for across, up, text in region["labels"]],
    )


def _set_lines(credible: pd.DataFrame) -> dict[int, list[str]]:
    """By locus, a line for each credible set that names its likeliest variants."""
    named: dict[tuple[int, int, int], list[str]] = {}
    likeliest = credible.groupby("SET").head(_MOST_LISTED)[["LOCUS", "SET", "SET_SIZE", "ID", "PIP"]]
    for *key, name, chance in likeliest.itertuples(index=False):
        named.setdefault(tuple(key), []).append(f"{shortened(name, 30)} ({chance:.2f})")
    lines: dict[int, list[str]] = {}
    for (locus, _, size), names in named.items():
        more = ", …" * (size > len(names))
        lines.setdefault(locus, []).append(f"{counted(size, 'variant')}: {', '.join(names)}{more}")
    return lines


def _as_script(data: Any) -> str:
    """JSON in which nothing can end its script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")


def regions_html(
    regions: list[RegionalPlot], credible: pd.DataFrame | None, advice: str
) -> tuple[str, set[int]]:
    """A dialog with one blank plot that the page's script fills in, and the loci that it can show.

    If the regions exceed their room, each loses its weakest points.
    """
    if not regions:
        return "", set()
    sets = {} if credible is None else _set_lines(credible)

    def words(region: RegionalPlot) -> str:
        ticks = {
            axis: [(round((value - low) / (high - low) * FULL), text) for value, text in own]
            for axis, own, (low, high) in zip("xy", _ticks(region), (region["x"], region["y"]), strict=True)
        }
        texts = {key: region[key] for key in ("locus", "title", "across", "labels")}
        return _as_script(texts | ticks | {"sets": sets.get(region["locus"], [])})

    texts = list(map(words, regions))
    count = sum(total <= _ROOM for total in accumulate(len(text) + _FEWEST_POINTS * _POINT for text in texts))
    texts, room = texts[:count], _ROOM - sum(map(len, texts[:count]))
    points = [region["points"] for region in regions[:count]]
    if sum(map(len, points)) > room:
        points = [each[: room // count // _POINT * _POINT] for each in points]
        advice += " This page has so many loci that its plots leave out their weakest variants."
    frame = {
        "x": FRAME.x.pixels,
        "y": FRAME.y.pixels,
        "full": FULL,
        "steps": list(map(svg.step_of, MARKS)),
        "sets": len(_SETS),
    }
    entries = ",\n".join(f"[{text},{_as_script(own)}]" for text, own in zip(texts, points, strict=True))
    html = (
        '<dialog id="region"><nav><a rel="prev">‹ Previous</a> <a rel="next">Next ›</a>'
        '<form method="dialog"><button autofocus>Close</button></form></nav>'
        f"<figure>{BLANK.svg()}<figcaption>{escaped(_CAPTION)}</figcaption></figure>"
        "<section><h3>Credible sets, with each variant’s inclusion probability</h3><ol></ol></section>"
        f"{note(advice)}</dialog>"
        f'<script type="application/json" id="regions">[{_as_script(frame)},[{entries}]]</script>'
    )
    return html, {region["locus"] for region in regions[:count]}
