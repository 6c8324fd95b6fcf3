"""A plot as data, and its layout: the range and ticks of its axes, and which labels have room."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gwsel.results.report.text import shortened, signed

# Told apart with any kind of colour vision.
COLOURS = ("#0b6aa8", "#d55e00", "#009e73", "#b5579b", "#d99a00", "#4fa8dd", "#5b4ea3", "#7a5230")
BLUE, ORANGE, GREEN = COLOURS[:3]
INK, GREY, PALE = "#1f2933", "#7b8794", "#c3cbd4"
FORWARD: dict[str, Any] = {"linear": np.positive, "log": np.log10, "sqrt": np.sqrt}
BACKWARD: dict[str, Any] = {"linear": np.positive, "log": lambda value: 10.0**value, "sqrt": np.square}
# In pixels: the mean width of a character, and the height of a line.
CHARACTER, LINE = 7.0, 15
_PADDING = 0.04
LONGEST_LABEL = 24

Ticks = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Axis:
    """Without `limits` it spans the marks, and without `ticks` it has round numbers."""

    label: str
    scale: Literal["linear", "log", "sqrt"] = "linear"
    limits: tuple[float, float] | None = None
    ticks: Ticks | None = None
    is_reversed: bool = False


@dataclass(frozen=True)
class Mark:
    """Points or rings, a line through them all or segments between each two, or a bar from each up to `top`.

    `size` is a diameter or a width in pixels. A mark with a `name` is in the legend.
    """

    kind: Literal["points", "rings", "line", "dashes", "segments", "bars"]
    x: Any
    y: Any
    colour: str = BLUE
    size: float = 1.8
    name: str = ""
    top: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "top", self.y if self.top is None else self.top)
        for name in ("x", "y", "top"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), float))


@dataclass(frozen=True)
class Rule:
    """A dashed line across the plot, where the axis `along` has `value`."""

    along: Literal["x", "y"]
    value: float
    colour: str = GREY
    name: str = ""


@dataclass(frozen=True)
class Label:
    """Text above a point. It is left out if it would cover an earlier label."""

    x: float
    y: float
    text: str


@dataclass(frozen=True, repr=False)
class Plot:
    """`above` is a second labelling of the x axis; `size` is in pixels."""

    title: str
    caption: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    rules: Sequence[Rule] = ()
    labels: Sequence[Label] = ()
    above: Axis | None = None
    size: tuple[int, int] = (520, 360)


def estimates(x: Any, y: Any, error: Any, colour: str = BLUE, name: str = "") -> list[Mark]:
    """Points with bars of ± `error`."""
    y, error = np.asarray(y, float), np.asarray(error, float)
    return [Mark("bars", x, y - error, PALE, 1.2, top=y + error), Mark("points", x, y, colour, 5, name)]


@dataclass(frozen=True)
class Scale:
    """An axis laid out: its `limits` fall on the `pixels`."""

    axis: Axis
    limits: tuple[float, float]
    pixels: tuple[float, float]

    def __call__(self, values: Any) -> Any:
        forward = FORWARD[self.axis.scale]
        first, last = forward(self.limits)
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (forward(values) - first) / (last - first)
        return self.pixels[0] + share * (self.pixels[1] - self.pixels[0])

    def ticks(self, given: Ticks | None, is_level: bool) -> Ticks:
        """Those of `given`, or of round numbers, that have room."""
        low, high = sorted(self.limits)
        if given is None:
            count = np.ptp(self.pixels) / (85 if is_level else 55)
            given = round_ticks(low, high, self.axis.scale, count)
        kept: list[tuple[float, str]] = []
        for value, text in given:
            if not low <= value <= high:
                continue
            if kept:
                needed = CHARACTER * (len(text) + len(kept[-1][1])) / 2 + 4 if is_level else LINE
                if abs(self(value) - self(kept[-1][0])) < needed:
                    continue
            kept.append((value, text))
        return kept


@dataclass(frozen=True)
class Layout:
    """`legend` has each entry's place in pixels, its mark and name. `labels` are those with room."""

    x: Scale
    y: Scale
    legend: list[tuple[float, float, Mark, str]]
    labels: list[Label]

    @classmethod
    def of(cls, figure: Plot) -> "Layout":
        width, height = figure.size
        left = max([72, *(12 + round(CHARACTER * len(text)) for _, text in figure.y.ticks or ())])
        legend = _legend(figure, left)
        top = (legend[-1][1] if legend else 18) + (48 if figure.above else 16)
        xs = [mark.x for mark in figure.marks]
        ys = [values for mark in figure.marks for values in (mark.y, mark.top)]
        for rule in figure.rules:
            (xs if rule.along == "x" else ys).append(np.array([rule.value]))
        x = Scale(figure.x, _limits(figure.x, xs, _PADDING), (left, width - 16))
        y = Scale(figure.y, _limits(figure.y, ys, 0.1 if figure.labels else _PADDING), (height - 46, top))
        return cls(x, y, legend, _labels_with_room(figure, x, y))


def _limits(axis: Axis, arrays: list[np.ndarray], padding_above: float) -> tuple[float, float]:
    limits = axis.limits
    if limits is None:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = FORWARD[axis.scale](np.concatenate([np.zeros(0), *arrays]))
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
        span = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
        low = 0.0 if axis.scale == "sqrt" else low - _PADDING * span
        limits = (BACKWARD[axis.scale](low), BACKWARD[axis.scale](high + padding_above * span))
    return limits[::-1] if axis.is_reversed else limits


def round_ticks(low: float, high: float, scale: str, count: float) -> Ticks:
    """About `count` of them."""
    return [(value, _tick_text(value)) for value in _round_numbers(low, high, scale, count)]


def _round_numbers(low: float, high: float, scale: str, count: float) -> list[float]:
    if scale == "sqrt" or (scale == "log" and high > 4 * low):
        powers = range(math.floor(math.log10(low)) if low else 0, math.ceil(math.log10(high)) + 1)
        span = high / low if scale == "log" else 100
        leading = (1,) if span > 1000 else (1, 2, 5) if span > 20 else (1, 2, 3, 5)
        return [0.0, *(digit * 10.0**power for power in powers for digit in leading)]
    rough = (high - low) / max(count, 2)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = min((digit * unit for digit in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / rough)))
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _tick_text(value: float) -> str:
    return signed(f"{value:.3g}" if abs(value) >= 1e6 else f"{value:,.9g}")


def _legend(figure: Plot, left: float) -> list[tuple[float, float, Mark, str]]:
    marks = [*figure.marks, *(Mark("dashes", [], [], rule.colour, name=rule.name) for rule in figure.rules)]
    entries, x, y = [], left, 38.0
    for mark in (mark for mark in marks if mark.name):
        name = shortened(mark.name, 40)
        width = 34 + CHARACTER * len(name)
        if x > left and x + width > figure.size[0]:
            x, y = left, y + LINE + 1
        entries.append((x, y, mark, name))
        x += width
    return entries


def _labels_with_room(figure: Plot, x: Scale, y: Scale) -> list[Label]:
    """A label at the plot's edge is moved inside."""
    kept: list[Label] = []
    for label in figure.labels:
        text = shortened(label.text, LONGEST_LABEL)
        half = CHARACTER * len(text) / 2
        centre = float(np.clip(x(label.x), x.pixels[0] + half, x.pixels[1] - half))
        if all(
            abs(centre - x(other.x)) > half + CHARACTER * len(other.text) / 2
            or abs(y(label.y) - y(other.y)) > 1.4 * LINE
            for other in kept
        ):
            value = np.interp(centre, x.pixels, FORWARD[x.axis.scale](x.limits))
            kept.append(Label(float(BACKWARD[x.axis.scale](value)), label.y, text))
    return kept
