"""The result of `gwsel.score`, with its evaluation in words for the log and the page."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gwsel.results.base import Result, drawn
from gwsel.results.report import page
from gwsel.results.report.figure import Figure
from gwsel.results.report.marks import Axis, Mark, Rule
from gwsel.results.report.sample_plots import deciles_figure, roc_figure
from gwsel.results.report.text import counted, escaped, metric_name, paragraph
from gwsel.results.tsv import ALL_DIGITS, table_text

log = logging.getLogger(__name__)

# Thousands of scores make a large file, so they have fewer digits.
_DIGITS_OF_MANY = 12
_SHARES = ("model", "covariates", "gain", "liability_r2")
_RATIOS = {"binary": "Odds ratio", "survival": "Hazard ratio"}


@dataclass(frozen=True, eq=False, repr=False)
class ScoreResult(Result):
    """The result of `gwsel.score`, as in OUT.scores.tsv, .matches.tsv, .score.json, .score.log and .score.html.

    scores:    FID, IID, SCORE and MATCHED of each sample, and from a fit also Z, PERCENTILE and its components.
               With several models, each score's column has the name of its model.
    matches:   a row for each variant of the model, which says how it was matched.
    plot_data: what the plots of an evaluation need.
    models:    with several models, a row for each with its matches and its evaluation, as in OUT.models.tsv.
    """

    _FILES: ClassVar = {
        "scores.tsv": "_scores_text",
        "matches.tsv": "matches",
        "models.tsv": "models",
        "score.html": "_page",
        "score.log": "log",
        "score.json": "summary",
    }
    _HEADLINE = "{n_samples} samples: {n_matched} of {n_variants} variants matched"
    _TITLE = "Score for {evaluation[trait]} · gwsel"

    scores: pd.DataFrame
    matches: pd.DataFrame
    plot_data: dict[str, Any] = field(default_factory=dict)
    models: pd.DataFrame | None = None

    @property
    def _scores_text(self) -> Iterator[bytes]:
        return table_text(self.scores, ALL_DIGITS if self.models is None else _DIGITS_OF_MANY)

    def _parts(self) -> list[str]:
        summary, figures = self.summary, self.summary["evaluation"]
        if figures is None:
            return []
        numbers = {
            "samples evaluated": f"{figures['n_samples']:,}",
            f"of {counted(summary['n_variants'], 'variant')} found": f"{summary['n_matched']:,}",
            "of the score's variance": f"{summary['share_of_variance']:.0%}",
            f"{metric_name(figures['metric'])} that the score adds": f"{figures['gain']:.3f}",
        }
        provenance, columns = summary["provenance"], _columns(figures)
        notes = [*_cautions(figures), _unknown(figures)]
        if n_pcs := summary["n_pcs"] + figures["n_own_pcs"]:
            notes.append(f"The figures are adjusted for {counted(n_pcs, 'component')} of ancestry")
        header = "".join(f"<th>In {escaped(samples)}" for samples in columns)
        rows = {name: [texts.get(name, "") for texts in columns.values()] for name in _estimates(figures)}
        return [
            page.heading(
                f"Score for {figures['trait']}", f"gwsel {provenance['version']} · {provenance['date'][:10]}"
            ),
            page.cards(numbers),
            *(paragraph(f"{note}.") for note in notes if note),
            f'<table><tr><th class="text">Estimate (95% interval){header}{page.labelled_rows(rows)}</table>',
            page.gallery(self._deciles(), roc_figure(self.plot_data, "score"), self._percentiles()),
        ]

    def _deciles(self) -> Figure | None:
        caption = (
            "The line is what the score predicts as it stands, beside covariates that are refitted here."
        )
        figures = self.summary["evaluation"]
        return figures and deciles_figure(self.plot_data, figures["trait"], "score", caption)

    def _percentiles(self) -> Figure | None:
        if "PERCENTILE" not in self.scores or self.scores.PERCENTILE.isna().all():
            return None
        counts, edges = np.histogram(self.scores.PERCENTILE.dropna(), 10, (0, 100))
        shares = 100 * counts / counts.sum()
        return Figure(
            "Percentiles of all scored samples",
            "If this cohort is like the training cohort, each tenth holds 10% of it.",
            Axis("Percentile in the training cohort", limits=(0, 100), ticks=[(x, f"{x:g}") for x in edges]),
            Axis("Share of the samples, %", limits=(0, 1.15 * shares.max())),
            [Mark("line", edges.repeat(2), [0, *shares.repeat(2), 0], size=2.2)],
            [Rule("y", 10)],
        )

    def plot_deciles(self) -> Figure:
        """The trait by decile of the score, as observed and as predicted."""
        return drawn(self._deciles(), "deciles, which need a trait and enough samples")

    def plot_roc(self) -> Figure:
        """The ROC curve of the score."""
        return drawn(roc_figure(self.plot_data, "score"), "ROC curve, which needs enough cases and controls")

    def plot_percentiles(self) -> Figure:
        """How the samples are spread over the percentiles of the training cohort."""
        return drawn(self._percentiles(), "percentiles, which need a fit as the model")


def _estimates(figures: dict[str, Any]) -> dict[str, str]:
    """Each figure of an evaluation with its interval, by what it is."""
    metric, ratio = metric_name(figures["metric"]), _RATIOS.get(figures["kind"])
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
    columns = {counted(figures["n_samples"], "sample"): _estimates(figures)}
    if unrelated := figures["without_relatives"]:
        columns[f"the {unrelated['n_samples']:,} without a relative in the training set"] = _estimates(
            unrelated
        )
    return columns


def evaluation_row(figures: dict[str, Any]) -> dict[str, Any]:
    """For OUT.models.tsv, where NAME_L95 and NAME_U95 bound an estimate."""
    row: dict[str, Any] = {}
    for key, value in figures.items():
        if key.endswith("_interval") and value:
            row |= {
                key.replace("interval", bound): end for bound, end in zip(("L95", "U95"), value, strict=True)
            }
        elif isinstance(value, str | int | float):
            row[key] = value
    if unrelated := figures["without_relatives"]:
        row["gain_without_relatives"] = unrelated["gain"]
    return {key.replace("model", "with_score").upper(): value for key, value in row.items()}


def log_evaluation(figures: dict[str, Any]) -> None:
    for reason, count in figures["excluded"].items():
        log.info("Not evaluated on %s of the samples: %s", f"{count:,}", reason)
    for samples, texts in _columns(figures).items():
        log.info("In %s, with 95%% intervals:", samples)
        for name, text in texts.items():
            log.info("  %s: %s", name, text)
    log_cautions(figures)


def log_cautions(figures: dict[str, Any], label: str = "") -> None:
    for caution in _cautions(figures):
        log.warning("%s%s", label, caution)
    if doubt := _unknown(figures):
        log.info("%s%s", label, doubt)


def _cautions(figures: dict[str, Any]) -> list[str]:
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


def _unknown(figures: dict[str, Any]) -> str:
    """What could make the figures too good, and was not checked."""
    if figures["in_sample"] is None and figures["n_related"] is None:
        return "Whether these samples were in the training set is not known"
    if figures["n_related"] is None and not figures["in_sample"]:
        return (
            "Whether these samples are related to the training samples is not known; see --training-genotypes"
        )
    return ""
