"""The plots of a fit, from what it saves."""

from typing import Any, Protocol

import pandas as pd

from gwsel.results.report import sample_plots
from gwsel.results.report.figure import Figure
from gwsel.results.report.genome_plots import GENOME_WIDE_LINE, calibration_qq, manhattan
from gwsel.results.report.marks import COLOURS, GREY, ORANGE, PALE, Axis, Mark, Rule, estimates
from gwsel.results.report.text import shortened

LOSSES = {
    "gaussian": "Mean squared error",
    "binomial": "Binomial deviance",
    "cox": "Partial-likelihood deviance",
    "hinge": "Hinge loss",
}
LAMBDA_AXIS = Axis("λ (the penalty falls to the right)", "log", is_reversed=True)
SIZE_AXIS = Axis("Variants in the model")
_SCORE = "out-of-fold score"
_NAMED_PATHS = 6
_SYMBOLS = {"L1_RATIO": "α", "GAMMA": "γ"}


class Reported(Protocol):
    """What the plots and the page read of a `FitResult`."""

    @property
    def summary(self) -> dict[str, Any]: ...
    @property
    def plot_data(self) -> dict[str, Any]: ...
    @property
    def cv(self) -> pd.DataFrame: ...
    @property
    def loci(self) -> pd.DataFrame: ...
    @property
    def members(self) -> pd.DataFrame: ...
    @property
    def fixed(self) -> pd.DataFrame: ...
    @property
    def weights(self) -> pd.DataFrame: ...
    @property
    def pcs(self) -> pd.DataFrame | None: ...
    @property
    def credible(self) -> pd.DataFrame | None: ...


def is_from_gwas(summary: dict[str, Any]) -> bool:
    """Whether it was fitted to summary statistics alone."""
    return "agreement" in summary


def _curves(fit: Reported) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The chosen curve of the CV table, and all curves by name, that one first."""
    settings = {"L1_RATIO": fit.summary["l1_ratio"]} | fit.summary.get("settings", {})
    keys = [key for key in settings if key in fit.cv and fit.cv[key].nunique() > 1]
    if not keys:
        return fit.cv, {"": fit.cv}

    def name(values: Any) -> str:
        texts = (value if isinstance(value, str) else f"{value:g}" for value in values)
        words = (_SYMBOLS.get(key, key.lower().replace("_", " ")) for key in keys)
        return ", ".join(map(" = ".join, zip(words, texts, strict=True)))

    curves = {name(values): curve for values, curve in fit.cv.groupby(keys, sort=False, dropna=False)}
    chosen = name(settings[key] for key in keys)
    return curves[chosen], {chosen: curves[chosen]} | curves


def _path_axis(fit: Reported) -> tuple[str, Axis, list[Rule]]:
    """The column of the CV table that models lie along, its axis, and the lines that mark the choice."""
    summary = fit.summary
    if summary.get("method") == "pcs":
        count = summary["screen_top"]
        return "SCREEN_TOP", Axis("Principal components"), [Rule("x", count, ORANGE, f"chosen: {count}")]
    if summary["lambda"] is None:
        size = summary["n_selected"]
        sizes = fit.cv["N_SELECTED"]
        axis = Axis(SIZE_AXIS.label, "sqrt") if sizes.max() > 10 * len(sizes) else SIZE_AXIS
        return "N_SELECTED", axis, [Rule("x", size, ORANGE, f"chosen: {size:,}")]
    values = {
        "1se": summary["lambda_1se"],
        "min": summary["lambda_min"],
        summary["select"]: summary["lambda"],
    }
    rules = [
        Rule("x", value, ORANGE, f"λ {rule} = {value:.3g} (chosen)")
        if rule == summary["select"]
        else Rule("x", value, GREY, f"λ {rule} = {value:.3g}")
        for rule, value in values.items()
    ]
    return "LAMBDA", LAMBDA_AXIS, rules


def sizes_above(curve: pd.DataFrame) -> Axis:
    steps = curve.iloc[:: -(-len(curve) // 10)]
    return Axis(
        SIZE_AXIS.label, ticks=list(zip(steps["LAMBDA"], steps["N_SELECTED"].map("{:,}".format), strict=True))
    )


def cv_figure(fit: Reported) -> Figure:
    (chosen, curves), (column, axis, rules) = _curves(fit), _path_axis(fit)
    marks = estimates(chosen[column], chosen["CV_LOSS"], chosen["CV_SE"], name=next(iter(curves)))
    is_few = len(curves) < len(COLOURS)
    others = [
        Mark(
            "line",
            curve[column],
            curve["CV_LOSS"],
            *((COLOURS[2 + i], 1.4, name) if is_few else (PALE, 1.4, "")),
        )
        for i, (name, curve) in enumerate(list(curves.items())[1:])
    ]
    held_out, loss = "samples", LOSSES.get(fit.summary["family"], "Held-out loss")
    if is_from_gwas(fit.summary):
        held_out, loss = "parts of the statistics", "Share of the variance that is left"
    return Figure(
        "Cross-validation",
        f"The loss on held-out {held_out}, with one standard error. Lower is better.",
        axis,
        Axis(loss),
        [*others, *marks],
        rules,
        above=sizes_above(chosen) if column == "LAMBDA" and chosen["N_SELECTED"].nunique() > 1 else None,
    )


def paths_figure(fit: Reported) -> Figure | None:
    data = fit.plot_data.get("paths")
    if not data or not data["ids"]:
        return None
    _, axis, rules = _path_axis(fit)
    colours = [colour for colour in COLOURS if colour != ORANGE]
    marks = [
        Mark("line", data["x"], effects, colours[i], 2, shortened(name, 24))
        if i < _NAMED_PATHS
        else Mark("line", data["x"], effects, PALE, 1)
        for i, (name, effects) in enumerate(zip(data["ids"], data["effects"], strict=True))
    ]
    model = "chosen model" if fit.summary["n_selected"] else "largest model tried"
    return Figure(
        "Coefficient paths",
        f"The {len(marks)} largest effects of the {model}, along the path. The orange line is the choice.",
        axis,
        Axis("Effect per standard deviation"),
        marks[_NAMED_PATHS:] + marks[:_NAMED_PATHS],
        [Rule("x", rule.value, rule.colour) for rule in rules],
    )


def deciles_figure(fit: Reported) -> Figure | None:
    caption = "Each sample is scored by a model that did not see it."
    return sample_plots.deciles_figure(fit.plot_data, fit.summary["trait"], _SCORE, caption)


def roc_figure(fit: Reported) -> Figure | None:
    return sample_plots.roc_figure(fit.plot_data, _SCORE)


def manhattan_figure(fit: Reported) -> Figure | None:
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


def qq_figure(fit: Reported) -> Figure | None:
    if not (data := fit.plot_data.get("qq")):
        return None
    # The inflation in a fit of 0.1.0 is that before its test was divided by it.
    loci = fit.summary["loci"]
    inflations = [loci["plain_inflation"], loci["inflation"]] if "plain_inflation" in loci else [None, None]
    return calibration_qq(data, fit.plot_data.get("plain_qq"), inflations)
