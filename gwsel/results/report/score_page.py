"""A score's evaluation in words, for the log, and as OUT.score.html."""

import math
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gwsel.results.report import page, plots
from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import Axis, Mark, Rule
from gwsel.results.report.text import counted, escaped

_SHARES = ("model", "covariates", "gain", "liability_r2")
_RATIOS = {"binary": "Odds ratio", "survival": "Hazard ratio"}


class Scored(plots.Plotted, Protocol):
    """What the page reads of a `ScoreResult`."""

    @property
    def scores(self) -> pd.DataFrame: ...


def estimates(figures: dict[str, Any]) -> dict[str, str]:
    """Each figure of an evaluation with its interval, by what it is."""
    metric, ratio = figures["metric"].replace("R2", "R²"), _RATIOS.get(figures["kind"])
    names = {
        "model": f"{metric} with the score",
        "covariates": f"{metric} of the covariates alone",
        "gain": f"{metric} that the score adds",
        "liability_r2": f"Liability R² that it adds, at a prevalence of {100 * (figures['prevalence'] or 0):g}%",
        "effect_per_sd": f"{ratio or 'Effect'} per standard deviation",
        "top_tenth": f"{ratio or 'Difference'} of the top tenth against the rest",
        "calibration_slope": "Calibration slope (ideally 1)",
    }
    texts = {}
    for key in (key for key in names if figures[key] is not None):
        values = [figures[key], *figures.get(f"{key}_interval", [])]
        if key == "effect_per_sd" and ratio:
            values = [math.exp(min(value, 700)) for value in values]
        value, *interval = (f"{value:{'.4f' if key in _SHARES else '#.3g'}}" for value in values)
        texts[names[key]] = value + f" ({' to '.join(interval)})" * bool(interval)
    return texts


def _columns(figures: dict[str, Any]) -> dict[str, dict[str, str]]:
    columns = {counted(figures["n_samples"], "sample"): estimates(figures)}
    if unrelated := figures["without_relatives"]:
        columns[f"the {unrelated['n_samples']:,} without a relative in the training set"] = estimates(
            unrelated
        )
    return columns


def lines(figures: dict[str, Any]) -> list[str]:
    return [
        line
        for samples, texts in _columns(figures).items()
        for line in (
            f"In {samples}, with 95% intervals:",
            *(f"  {name}: {text}" for name, text in texts.items()),
        )
    ]


def cautions(figures: dict[str, Any]) -> list[str]:
    metric, found = figures["metric"], []
    if figures["effect_per_sd"] < 0:
        what = "hazard" if figures["kind"] == "survival" else "trait"
        found.append(f"The {what} falls as the score rises, and the {metric} does not show that")
    honest = "the fit's summary has the out-of-fold figure"
    if figures["out_of_fold_gain"] is not None:
        honest = f"out of fold in the fit, the score added {figures['out_of_fold_gain']:.4f}"
    if figures["in_sample"]:
        found.append(f"This {metric} is too high, as the model was trained on these samples; {honest}")
    elif figures["n_related"]:
        if unrelated := figures["without_relatives"]:
            honest = f"without them the score adds {unrelated['gain']:.4f}, and not {figures['gain']:.4f}"
        found.append(
            f"{figures['n_related']:,} of these {figures['n_samples']:,} samples are close relatives of training "
            f"samples, which flatters the score; {honest}"
        )
    return found


def unknown(figures: dict[str, Any]) -> str:
    """What could make the figures too good, and was not checked."""
    if figures["in_sample"] is None and figures["n_related"] is None:
        return "Whether these samples were in the training set is not known"
    if figures["n_related"] is None and not figures["in_sample"]:
        return (
            "Whether these samples are related to the training samples is not known; see --training-genotypes"
        )
    return ""


def deciles_figure(result: Scored) -> Figure | None:
    if (data := result.plot_data.get("deciles")) is None:
        return None
    caption = "The line is what the score predicts as it stands, beside covariates that are refitted here."
    return plots.deciles(data, result.summary["evaluation"]["trait"], "score", caption)


def roc_figure(result: Scored) -> Figure | None:
    return plots.roc(result.plot_data["roc"], "score") if "roc" in result.plot_data else None


def percentiles_figure(result: Scored) -> Figure | None:
    if "PERCENTILE" not in result.scores:
        return None
    counts, edges = np.histogram(result.scores.PERCENTILE, 10, (0, 100))
    shares = 100 * counts / counts.sum()
    return Figure(
        "Percentiles of all scored samples",
        "If this cohort is like the training cohort, each tenth holds 10% of it.",
        Axis("Percentile in the training cohort", limits=(0, 100), ticks=[(x, f"{x:g}") for x in edges]),
        Axis("Share of the samples, %", limits=(0, 1.15 * shares.max())),
        [Mark("line", edges.repeat(2), [0, *shares.repeat(2), 0], size=2.2)],
        [Rule("y", 10)],
    )


def parts(result: Scored) -> list[str]:
    """They name no file and no sample."""
    summary, figures = result.summary, result.summary["evaluation"]
    numbers = {
        "samples evaluated": f"{figures['n_samples']:,}",
        f"of {counted(summary['n_variants'], 'variant')} found": f"{summary['n_matched']:,}",
        "of the score's variance": f"{summary['share_of_variance']:.0%}",
        f"{figures['metric'].replace('R2', 'R²')} that the score adds": f"{figures['gain']:.3f}",
    }
    provenance, columns = summary["provenance"], _columns(figures)
    notes = [*cautions(figures), unknown(figures)]
    if summary["n_pcs"]:
        notes.append(f"The figures are adjusted for {counted(summary['n_pcs'], 'component')} of ancestry")
    header = "".join(f"<th>In {escaped(samples)}" for samples in columns)
    rows = (
        f'<tr><td class="text">{escaped(name)}'
        + "".join(f"<td>{texts.get(name, '')}" for texts in columns.values())
        for name in estimates(figures)
    )
    return [
        page.heading(
            f"Score for {figures['trait']}", f"gwsel {provenance['version']} · {provenance['date'][:10]}"
        ),
        page.cards(numbers),
        *(f"<p>{escaped(note)}.</p>" for note in notes if note),
        f'<table><tr><th class="text">Estimate (95% interval){header}{"".join(rows)}</table>',
        page.gallery(deciles_figure(result), roc_figure(result), percentiles_figure(result)),
    ]
