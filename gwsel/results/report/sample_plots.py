"""Plots of samples in groups, which show no individual: on the principal components, and by their score."""

from typing import Any

import numpy as np
import pandas as pd

from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import BLUE, GREY, ORANGE, Axis, Mark, Rule
from gwsel.results.report.text import counted, shortened

# A group has this many samples, and this many that differ from its commonest value: so cases, and controls.
LEAST_GROUP, LEAST_DIFFERENT = 10, 5
# The least count of each shade.
_SHADES = {LEAST_GROUP: "#b5d3ea", 30: "#6aaed9", 100: "#1f78b4", 300: "#0a3d66"}
# About the room for the marks, in pixels.
_WIDTH, _HEIGHT = 400, 235


def density_figures(pcs: pd.DataFrame, most: int) -> list[Figure]:
    """The first components, two by two. An odd one out is shown beside the one before it."""
    names = list(pcs.columns[2 : 2 + 2 * most])
    pairs = [names[: stop + 2][-2:] for stop in range(0, len(names), 2)]
    return [figure for pair in pairs if (figure := density_figure(pcs[pair]))]


def density_figure(values: pd.DataFrame) -> Figure | None:
    """Of one column or two. The grid comes from their spread alone, since an extreme is one sample's value."""
    # Cells to a standard deviation. The plot is wider than it is tall.
    fineness = np.clip(np.sqrt(len(values)) / np.array([18, 35] if values.shape[1] == 2 else [8]), 1, 8)
    widths = np.array([float(f"{width:.2g}") or 1.0 for width in values.std(ddof=0) / fineness])
    counts = np.floor(values / widths).value_counts().sort_index()
    if (counts := counts[counts >= LEAST_GROUP]).empty:
        return None
    cells = counts.index.to_frame().to_numpy()
    centres, across = (cells + 0.5) * widths, np.ptp(cells, axis=0) + 2
    axes = [
        Axis(name, limits=(place.min() - width, place.max() + width))
        for name, place, width in zip(values.columns, centres.T, widths, strict=True)
    ]
    caption = "The samples on the principal components, counted on a grid."
    if hidden := len(values) - counts.sum():
        caption += (
            f" Cells of fewer than {LEAST_GROUP} are not drawn, which leaves out {counted(hidden, 'sample')}."
        )
    if len(axes) == 1:
        bars = Mark("bars", centres[:, 0], 0 * counts, BLUE, round(_WIDTH / across[0], 1), top=counts)
        return Figure(
            axes[0].label, caption, axes[0], Axis("Samples", limits=(0, 1.05 * counts.max())), [bars]
        )
    size = round(float(np.clip(min(_WIDTH / across[0], _HEIGHT / across[1]), 3, 24)), 1)
    (x, y), shades = centres.T, np.searchsorted(list(_SHADES), counts, "right") - 1
    marks = [
        Mark(
            "points",
            x[shades == shade],
            y[shades == shade],
            colour,
            size,
            f"{least}+" + " samples" * (not shade),
        )
        for shade, (least, colour) in enumerate(_SHADES.items())
        if (shades == shade).any()
    ]
    return Figure(" and ".join(values.columns), caption, axes[0], axes[1], marks)


def deciles_figure(plot_data: dict[str, Any], trait: str, score: str, caption: str) -> Figure | None:
    """From what `score_data` gave. `score` says which score it is."""
    if (data := plot_data.get("deciles")) is None:
        return None
    sizes, trait = np.array(data["n"]), shortened(trait, 30)
    middles = 100 * (sizes.cumsum() - sizes / 2) / sizes.sum()
    label, least = {
        "mean": (f"Mean of {trait}", ""),
        "share": ("Share of cases", f", {LEAST_DIFFERENT} cases and {LEAST_DIFFERENT} controls"),
        "rate": ("Events per unit of time", f" and {LEAST_DIFFERENT} events"),
    }[data["kind"]]
    caption += " Raw values, with 95% intervals."
    line = [Mark("line", middles, data["expected"], ORANGE, 2, "predicted")] if "expected" in data else []
    if len(sizes) < 10:
        caption += f" Deciles are merged until each has {LEAST_GROUP} samples{least}."
    return Figure(
        "Trait by decile of the score",
        caption,
        Axis(
            f"Percentile of the {score}",
            limits=(0, 100),
            ticks=[(x, str(x)) for x in range(0, 101, 10)],
        ),
        Axis(label),
        [
            *line,
            Mark("bars", middles, data["low"], BLUE, 1.4, top=data["high"]),
            Mark("points", middles, data["mean"], BLUE, 8),
        ],
        [Rule("y", data["overall"], name="all samples")],
    )


def roc_figure(plot_data: dict[str, Any], score: str) -> Figure | None:
    if (data := plot_data.get("roc")) is None:
        return None
    x, y = (np.cumsum([0, *data[key]]) / sum(data[key]) for key in ("controls", "cases"))
    return Figure(
        "ROC curve",
        f"The {score} without the covariates. Each step has at least {LEAST_DIFFERENT} cases and "
        f"{LEAST_DIFFERENT} controls; the AUC is that of the full curve.",
        Axis("False positive rate", limits=(0, 1)),
        Axis("True positive rate", limits=(0, 1)),
        [
            Mark("dashes", [0, 1], [0, 1], GREY, 1.2, "chance"),
            Mark("line", x, y, BLUE, 2.2, f"genetic score alone, AUC {data['auc']:.3f}"),
        ],
    )
