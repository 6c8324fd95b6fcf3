"""A plot as data. `svg` draws it for the page and for notebooks, and `pyplot` for matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

# Told apart with any kind of colour vision.
COLOURS = ("#0b6aa8", "#d55e00", "#009e73", "#b5579b", "#d99a00", "#4fa8dd", "#5b4ea3", "#7a5230")
INK, GREY, PALE = "#1f2933", "#7b8794", "#c3cbd4"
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
    colour: str = COLOURS[0]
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


def estimates(x: Any, y: Any, error: Any, colour: str = COLOURS[0], name: str = "") -> list[Mark]:
    """Points with bars of ± `error`."""
    y, error = np.asarray(y, float), np.asarray(error, float)
    return [Mark("bars", x, y - error, PALE, 1.2, top=y + error), Mark("points", x, y, colour, 5, name)]
