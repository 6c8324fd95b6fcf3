"""Principal components as densities, which show no single sample."""

import numpy as np
import pandas as pd

from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import COLOURS, Axis, Mark
from gwsel.results.report.plots import LEAST_GROUP
from gwsel.results.report.text import counted

# The least count of each shade.
_SHADES = {LEAST_GROUP: "#b5d3ea", 30: "#6aaed9", 100: "#1f78b4", 300: "#0a3d66"}
# About the room for the marks, in pixels.
_WIDTH, _HEIGHT = 400, 235


def density_figures(pcs: pd.DataFrame | None, most: int) -> list[Figure]:
    """The first components, two by two. An odd one out is shown beside the one before it."""
    names = [] if pcs is None else list(pcs.columns[2 : 2 + 2 * most])
    pairs = [names[: stop + 2][-2:] for stop in range(0, len(names), 2)]
    return [figure for pair in pairs if (figure := density_figure(pcs[pair]))] if pcs is not None else []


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
        bars = Mark("bars", centres[:, 0], 0 * counts, COLOURS[0], round(_WIDTH / across[0], 1), top=counts)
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
