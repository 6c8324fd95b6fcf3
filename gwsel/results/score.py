"""The result of `gwsel.score`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from gwsel.results.base import Result
from gwsel.results.fit import drawn
from gwsel.results.report import page, score_page
from gwsel.results.report.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ScoreResult(Result):
    """The result of `gwsel.score`, as in OUT.scores.tsv, .matches.tsv, .score.json, .score.log and .score.html.

    scores:    FID, IID and SCORE of each sample, and from a fit also Z, PERCENTILE and its components.
    matches:   a row for each variant of the model, which says how it was matched.
    plot_data: what the plots of an evaluation need.
    """

    _FILES: ClassVar = {
        "scores.tsv": "scores",
        "matches.tsv": "matches",
        "score.html": "_page",
        "score.log": "log",
        "score.json": "summary",
    }
    _HEADLINE = "{n_samples} samples: {n_matched} of {n_variants} variants matched"

    scores: pd.DataFrame
    matches: pd.DataFrame
    plot_data: dict[str, Any] = field(default_factory=dict)

    @property
    def _page(self) -> str | None:
        if self.summary["evaluation"] is None:
            return None
        return page.document(
            f"Score for {self.summary['evaluation']['trait']} · gwsel", score_page.parts(self)
        )

    def _repr_html_(self) -> str | None:
        return self.summary["evaluation"] and page.fragment(score_page.parts(self))

    def plot_deciles(self) -> Figure:
        """The trait by decile of the score, as observed and as predicted."""
        return drawn(score_page.deciles_figure(self), "deciles, which need a trait and enough samples")

    def plot_roc(self) -> Figure:
        """The ROC curve of the score."""
        return drawn(score_page.roc_figure(self), "ROC curve, which needs enough cases and controls")

    def plot_percentiles(self) -> Figure:
        """How the samples are spread over the percentiles of the training cohort."""
        return drawn(score_page.percentiles_figure(self), "percentiles, which need a fit as the model")
