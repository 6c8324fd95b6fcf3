"""The plots and the page of `gwsel pca`."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.results.report import page
from gwsel.results.report.component_plots import density_figures
from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import COLOURS, GREY, Axis, Mark, Rule
from gwsel.results.report.text import counted

# Of the samples in one cell of a grid this fine, one is drawn.
_CELLS = 150
_MOST_PAIRS = 5


def samples_figure(pcs: pd.DataFrame, x: str, y: str) -> Figure:
    points = pcs[[x, y]].to_numpy()
    _, shown = np.unique(np.round(points / np.ptp(points, axis=0) * _CELLS), axis=0, return_index=True)
    caption = "Each point is a sample, thinned where they overlap."
    return Figure(
        f"{x} and {y}",
        caption,
        Axis(x),
        Axis(y),
        [Mark("points", points[shown, 0], points[shown, 1], size=3.5)],
    )


def variances_figure(summary: dict[str, Any]) -> Figure:
    variances, count = summary["variances"], summary["n_ancestry"] or 0
    numbers = np.arange(1, len(variances) + 1)
    groups = (slice(count), COLOURS[1], "ancestry"), (slice(count, None), GREY, "others" * bool(count))
    return Figure(
        "Variance of each component",
        "LD, relatives and chance alone lift the first components above the average.",
        Axis("Component", ticks=[(number, str(number)) for number in numbers[:: 1 + len(numbers) // 21]]),
        Axis("Variance", "log" if variances[0] > 10 else "linear"),
        [
            Mark("points", numbers[some], variances[some], colour, 8, name)
            for some, colour, name in groups
            if variances[some]
        ],
        [Rule("y", 1, name="an average direction")],
    )


def finding(summary: dict[str, Any]) -> str:
    count = summary["n_ancestry"]
    verdicts = {None: "", 0: " None stands out as ancestry.", 1: " The first stands out as ancestry."}
    return (
        f"{counted(summary['n_pcs'], 'component')} of {counted(summary['n_samples'], 'sample')}, from "
        f"{counted(summary['n_markers'], 'unlinked variant')}."
    ) + verdicts.get(count, f" The first {count} stand out as ancestry.")


def parts(pcs: pd.DataFrame, summary: dict[str, Any]) -> list[str]:
    return [
        page.heading("Principal components", finding(summary)),
        page.gallery(variances_figure(summary), *density_figures(pcs, _MOST_PAIRS)),
    ]
