"""Manhattan and QQ plots, from the tests of all variants thinned to what they can show. The data suit JSON."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES
from gwsel.ld.genome import Genome
from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import BLUE, COLOURS, GREY, INK, ORANGE, PALE, Axis, Label, Mark, Rule
from gwsel.stats import normal_neg_log10_p

# One point stands for all in a cell of this grid, which is smaller than a drawn point.
_COLUMNS, _ROWS = 400, 110
# Beyond this -log10 P a Manhattan plot has a square-root axis, or one peak would flatten the rest.
_TALLEST_LINEAR = 40
_GAP = 0.005
_LEAST_NAMED = 0.004
_QQ_POINTS, _QQ_ALL_OF_TOP = 400, 300
GENOME_WIDE_LINE = Rule("y", -np.log10(5e-8).item(), INK, "P = 5×10⁻⁸")
_MOST_LABELS = 25


def _rounded(values: Any, decimals: int = 3) -> list[float]:
    return np.round(np.asarray(values, float), decimals).tolist()


def manhattan_data(
    variants: pd.DataFrame, strength: np.ndarray, marked: dict[str, np.ndarray]
) -> dict[str, Any]:
    """`strength` (p,) is -log10 P, NaN if untested. Each of `marked` lists variants to show apart.

    The result has `x` and `y` for the "odd" and the "even" chromosomes. Each of `marked` also has `rank`:
    where in its list the variants are that were not thinned away.
    """
    x, numbers, axis = genome_axis(variants)
    tested = np.isfinite(strength)
    tallest = strength[tested].max(initial=1.0)
    scale = "sqrt" if tallest > _TALLEST_LINEAR else "linear"
    heights = np.where(tested, np.maximum(strength, 0) / tallest, 0) ** (0.5 if scale == "sqrt" else 1)
    across = (x - x.min()) / (np.ptp(x) or 1)
    cells = (across * (_COLUMNS - 1)).astype(np.int64) * _ROWS + (heights * (_ROWS - 1)).astype(np.int64)

    def thinned(chosen: np.ndarray) -> np.ndarray:
        """Positions in `chosen`: of the strongest in each cell, and of the first among equals."""
        best, first = np.full(_COLUMNS * _ROWS, -np.inf), np.full(_COLUMNS * _ROWS, len(chosen))
        np.fmax.at(best, cells[chosen], np.where(tested[chosen], strength[chosen], np.nan))
        strongest = np.flatnonzero(strength[chosen] == best[cells[chosen]])
        np.minimum.at(first, cells[chosen[strongest]], strongest)
        return np.sort(first[first < len(chosen)])

    data: dict[str, Any] = axis | {"scale": scale}
    shades = {"odd": np.flatnonzero(numbers % 2 == 0), "even": np.flatnonzero(numbers % 2 == 1)}
    for name, chosen in (shades | marked).items():
        ranks = thinned(chosen)
        data[name] = {"x": _rounded(x[chosen[ranks]], 6), "y": _rounded(strength[chosen[ranks]])}
        if name in marked:
            data[name]["rank"] = ranks.tolist()
    return data


def genome_axis(variants: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Each variant's x, the number of its chromosome along the axis, and the axis's `label` and `ticks`."""
    genome = Genome.of(variants)
    codes, firsts, counts = np.unique(genome.chromosomes, return_index=True, return_counts=True)
    homes = np.searchsorted(codes, genome.chromosomes)
    names = [ALL_NUMBERS_AUTOSOMES.name(name) for name in variants["CHROM"].take(firsts)]
    anchors = genome.anchors / 1e6
    starts, ends = np.full(len(codes), np.inf), np.zeros(len(codes))
    np.minimum.at(starts, homes[genome.placed], anchors[genome.placed])
    np.maximum.at(ends, homes, anchors)
    has_map = ends > starts
    if len(codes) == 1:
        if has_map[0]:
            label = f"Position on chromosome {names[0]} (Mb)"
            return np.maximum(anchors, starts[0]), homes, {"label": label, "ticks": None}
        return genome.ranks.astype(float), homes, {"label": "Variant, in file order", "ticks": None}

    # A chromosome without positions has its variants in file order, as far apart as they are elsewhere.
    spacing = (ends - starts)[has_map].sum() / counts[has_map].sum() if has_map.any() else 1.0
    lengths = np.where(has_map, ends - starts, (counts - 1) * spacing)
    in_order = (genome.ranks - (counts.cumsum() - counts)[homes]) * spacing
    within = np.where(has_map[homes], np.maximum(anchors - starts[homes], 0), in_order)
    order = sorted(
        range(len(names)), key=lambda i: (codes[i] < 0, int(names[i]) if names[i].isdecimal() else np.inf)
    )
    widths = lengths + (lengths.sum() or 1.0) * min(_GAP, 0.2 / len(codes))
    numbers = np.argsort(order)
    offsets = (widths[order].cumsum() - widths[order])[numbers]
    named = [i for i in order if widths[i] >= _LEAST_NAMED * widths.sum()]
    ticks = [[round(offsets[i] + lengths[i] / 2, 6), names[i][:20]] for i in named]
    return offsets[homes] + within, numbers[homes], {"label": "Chromosome", "ticks": ticks}


def qq_data(strength: np.ndarray) -> dict[str, Any]:
    """Order statistics of -log10 P: `observed`, `expected`, and a 95% band for independent null tests."""
    observed = -np.sort(-strength[np.isfinite(strength)])
    return ranked_qq_data(len(observed), lambda ranks: observed[ranks - 1]) if len(observed) else {}


def ranked_qq_data(count: int, observed: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
    """`qq_data` of tests that are known only by rank, of which 1 is the strongest."""
    from scipy.special import betaincinv

    spread = np.geomspace(1, count, _QQ_POINTS).round()
    ranks = np.union1d(np.arange(1, min(count, _QQ_ALL_OF_TOP) + 1), spread).astype(np.int64)
    low, high = (-np.log10(betaincinv(ranks, count + 1 - ranks, level)) for level in (0.975, 0.025))
    return {
        "expected": _rounded(-np.log10((ranks - 0.5) / count)),
        "observed": _rounded(observed(ranks)),
        "low": _rounded(low),
        "high": _rounded(high),
    }


def plain_qq_data(deviates: np.ndarray | None) -> dict[str, Any]:
    return {} if deviates is None else qq_data(normal_neg_log10_p(deviates))


def _strength_axis(label: str, scale: Any, top: float) -> Axis:
    return Axis(label + " (square-root scale)" * (scale == "sqrt"), scale, (0, top))


def manhattan(
    data: dict[str, Any],
    title: str,
    caption: str,
    lines: Sequence[Rule],
    marked: dict[str, str],
    names: list[str],
) -> Figure:
    """`data` is from `manhattan_data`, and `marked` says what its "confident" and "selected" variants are.

    `names` are those of all the confident ones.
    """
    styles = {
        "odd": ("#8a99a8", 4.6),
        "even": ("#bcc6d0", 4.6),
        "selected": (BLUE, 4.6),
        "confident": (ORANGE, 7.5),
    }
    marks = [
        Mark("points", data[key]["x"], data[key]["y"], *style, marked.get(key, ""))
        for key, style in styles.items()
        if data.get(key, {}).get("x")
    ]
    peaks = data["confident"]
    tallest = sorted(zip(peaks["y"], peaks["x"], peaks["rank"], strict=True), reverse=True)[:_MOST_LABELS]
    across = np.concatenate([np.zeros(0), *(mark.x for mark in marks)])
    margin = 0.01 * np.ptp(across) if len(across) else 0
    top = max(*(line.value for line in lines), *(mark.y.max() for mark in marks), 1) * (
        1.25 if data["scale"] == "sqrt" else 1.12
    )
    return Figure(
        title,
        caption,
        Axis(
            data["label"],
            ticks=data["ticks"],
            limits=(across.min() - margin, across.max() + margin) if margin else None,
        ),
        _strength_axis("−log₁₀ P", data["scale"], top),
        marks,
        lines,
        [Label(x, y, names[rank]) for y, x, rank in tallest],
        size=(1064, 400),
    )


def qq(tests: dict[str, tuple[dict[str, Any], float | None]], caption: str) -> Figure:
    """By each test's name, its `qq_data` and genomic inflation. The last is the one that counts."""
    data, _ = [*tests.values()][-1]
    expected = data["expected"]
    marks = [
        Mark("line", expected, expected, GREY, 1.2, "no association"),
        Mark("dashes", expected, data["low"], PALE, 1.2, "95% band"),
        Mark("dashes", expected, data["high"], PALE, 1.2),
    ]
    for (name, (own, inflation)), colour in zip(
        tests.items(), (COLOURS[4], BLUE)[-len(tests) :], strict=True
    ):
        name += "" if inflation is None else f", inflation {inflation:.3f}"
        marks.append(Mark("points", own["expected"], own["observed"], colour, 4.5, name))
    tallest = max(mark.y.max() for mark in marks)
    scale = "sqrt" if tallest > _TALLEST_LINEAR else "linear"
    observed = _strength_axis("Observed −log₁₀ P", scale, 1.08 * tallest)
    return Figure("QQ plot", caption, Axis("Expected −log₁₀ P"), observed, marks)


def calibration_qq(data: dict[str, Any], plain: dict[str, Any] | None, inflations: Sequence[Any]) -> Figure:
    """The calibrated test, beside the `plain` one if that is known. `inflations` are the plain one's and its own."""
    tests = {"plain test": (plain, inflations[0])} if plain else {}
    caption = "The tests before and after calibration." if plain else "The tests of the Manhattan plot."
    caption += " A tail above the line is signal."
    if inflations[1] is not None:
        caption += " Both relatedness and a polygenic trait raise the genomic inflation."
    if plain and plain["expected"][0] < data["expected"][0]:
        caption += " The plain test is of evenly spaced variants, so its tail is shorter."
    return qq(tests | {"calibrated test": (data, inflations[1])}, caption)
