"""Manhattan and QQ plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_data import TALLEST_LINEAR
from gwsel.results.report.marks import BLUE, COLOURS, GREY, INK, ORANGE, PALE, Axis, Label, Mark, Rule
from gwsel.results.report.plots import Fit

GENOME_WIDE_LINE = Rule("y", -np.log10(5e-8).item(), INK, "P = 5×10⁻⁸")
_MOST_LABELS = 25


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


def manhattan_figure(fit: Fit) -> Figure | None:
    if "manhattan" not in fit.plot_data:
        return None
    loci, summary = fit.loci[fit.loci["CONFIDENT"] == 1], fit.summary["loci"]
    names = loci["NEAREST_GENE"].fillna(loci["LEAD_ID"]) if "NEAREST_GENE" in loci else loci["LEAD_ID"]
    caption = (
        "The calibrated test of every variant, thinned where points overlap. A locus is judged given the stronger "
        "signals on its chromosome, so its place against the lines alone does not decide."
    )
    line = Rule(
        "y", summary["neg_log10_p_threshold"], ORANGE, f"{100 * summary['fdr']:g}% false discovery rate"
    )
    marked = {"confident": "lead of a confident locus", "selected": "lead of another selected locus"}
    title = f"Genome-wide association with {fit.summary['trait']}"
    return manhattan(
        fit.plot_data["manhattan"], title, caption, [line, GENOME_WIDE_LINE], marked, names.tolist()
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
    scale = "sqrt" if tallest > TALLEST_LINEAR else "linear"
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


def qq_figure(fit: Fit) -> Figure | None:
    if not (data := fit.plot_data.get("qq")):
        return None
    # The inflation in a fit of 0.1.0 is that before its test was divided by it.
    loci = fit.summary["loci"]
    inflations = [loci["plain_inflation"], loci["inflation"]] if "plain_inflation" in loci else [None, None]
    return calibration_qq(data, fit.plot_data.get("plain_qq"), inflations)
