"""All that `score` tells of each sample, for any number of models in one pass over the genotypes."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.apply import Scorer
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.partial import PartialScore
from gwsel.scoring.projection import Projection, TooFewMarkers
from gwsel.scoring.sums import Gaps, Sum
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

# With less of its variance than this, a sample's score has a correlation under a half with its whole score.
_LEAST_MATCHED = 0.25


class Columns:
    """One model's columns of the table of scores. It shares the components of any of the `others` that has its own."""

    def __init__(
        self, model: ScoringModel, target: Target, options: MatchOptions, others: Sequence["Columns"] = ()
    ) -> None:
        self.model, self.scorer = model, Scorer(model, target, options)
        account = self.scorer.account
        self.least = min(_LEAST_MATCHED, 1 if options.min_matched is None else options.min_matched)
        self._lacking = self.scorer.lacking(Gaps.of(account.table.SHARE.to_numpy() / len(account.models)))
        self.projection: Projection | None = None
        self._partial: PartialScore | None = None
        if account.shortfall:
            return
        if model.loadings is not None:
            alike = (each.projection for each in others if model.loadings.equals(each.model.loadings))
            try:
                self.projection = next(filter(None, alike), None) or Projection(model, target, options)
            except TooFewMarkers as error:
                log.warning("%s", error)
        if model.distribution and model.distribution.n_pcs == len(self.pc_names):
            self._partial = PartialScore(self.scorer)
        elif model.distribution:
            log.warning(
                "There are no z-scores or percentiles, since they depend on ancestry and that is not known"
            )

    @property
    def pc_names(self) -> list[str]:
        return self.model.pc_names if self.projection else []

    def sums(self) -> list[Sum]:
        return [*self.scorer.sums(), self._lacking, *(self._partial.sums if self._partial else ())]

    @cached_property
    def pcs(self) -> np.ndarray:
        return self.projection.pcs(self.model) if self.projection else np.zeros((len(self.matched), 0))

    @cached_property
    def matched(self) -> np.ndarray:
        """Each sample's share of the variance, ignoring LD. It was summed in float32."""
        return (1 - self._lacking.total[:, 0]).clip(0).round(6)

    @cached_property
    def has_too_little(self) -> np.ndarray:
        """Marks the samples that get no percentile, and on which the score is not evaluated."""
        return (self.matched < self.least) | (self.matched == 0) | np.isnan(self.pcs).any(axis=1)

    def ranking(self, score: np.ndarray) -> np.ndarray:
        """One of its scores, less the part of ancestry if that is known. Unlike Z, it shrinks where calls lack."""
        if not self._partial:
            return score
        return self._partial.distribution.z_scores(self._partial.completed(self.pcs), self.pcs, 1)

    @cached_property
    def further(self) -> pd.DataFrame:
        """The columns that follow the scores."""
        columns, model = dict[str, np.ndarray](), self.model
        if self._partial:
            z = np.where(self.has_too_little, np.nan, self._partial.z_scores(self.pcs))
            columns |= {"Z": z, "PERCENTILE": self._partial.distribution.percentiles(z)}
        columns |= dict(zip(self.pc_names, self.pcs.T, strict=True))
        if self.pc_names and model.fixed is not None:
            effects = model.fixed.set_index("TERM").BETA[self.pc_names].to_numpy()
            columns["WITH_PCS"] = self.scorer.scores[0] + self.pcs @ effects
        return pd.DataFrame(columns | {"MATCHED": self.matched})


def add_up(target: Target, models: Sequence[Columns]) -> None:
    projections = dict.fromkeys(each.projection for each in models if each.projection)
    sums = [each.sums() for each in models] + [projection.sums for projection in projections]
    target.add_up([each for own in sums for each in own])
