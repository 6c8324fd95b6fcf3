"""Scores judged on traits, beyond the covariates and ancestry."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.conditions import conditioned
from gwsel.cohort.covariates import terms_of
from gwsel.cohort.phenotypes import read_phenotypes
from gwsel.errors import InputError
from gwsel.results.score_data import score_data
from gwsel.runtime.options.score import ScoreOptions
from gwsel.scoring import structure
from gwsel.scoring.columns import Columns
from gwsel.scoring.evaluation import evaluate
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)


class Judge:
    """With one trait, every score is judged on it. With several, each is judged on the trait that has its name."""

    def __init__(self, target: Target, options: ScoreOptions, names: list[str]) -> None:
        self.target, self.options = target, options.evaluation
        traits = conditioned(read_phenotypes(target.source.samples, options.trait), target.source)
        if len(traits) > 1 and len(names) == 1:
            raise InputError(f"a score is evaluated on one trait, but --pheno-name gives {len(traits)}")
        self.first, by_name = traits[0], {trait.name: trait for trait in traits}
        self.traits = dict.fromkeys(names, self.first) if len(traits) == 1 else by_name
        if not (n_judged := sum(name in self.traits for name in names)):
            raise InputError(
                f"with several traits, each model needs the one of its name, but none is {names[0]}"
            )
        if n_judged < len(names):
            log.info("Models without a trait of their name: %s", f"{len(names) - n_judged:,}")
        self.n_terms = sum(len(covariate.levels or [1]) for covariate in self.first.covariates)
        self.n_bytes = structure.search_bytes(target, self.options.structure)
        self._own: dict[Any, np.ndarray] = {}

    def _own_components(self, columns: Columns) -> np.ndarray:
        """Those that the cohort has beyond the model's, for the samples that can be evaluated, and else NaN."""
        key, kept = (columns.projection, columns.has_too_little.tobytes()), self.target.kept
        if key not in self._own:
            usable = ~np.any(
                [columns.has_too_little, *(mask[kept] for mask in self.first.gaps.values())], axis=0
            )
            found = np.zeros((0, 0))
            if usable.any():
                known = np.c_[terms_of(self.first.covariates, kept[usable]), columns.pcs[usable]]
                found = structure.own_components(
                    self.target.only(kept[usable]), known, self.options.structure
                )
            self._own[key] = np.full((len(kept), found.shape[1]), np.nan)
            self._own[key][usable] = found
        return self._own[key]

    def judge(
        self, name: str, score: np.ndarray, columns: Columns, kinship: np.ndarray | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The figures of one of a model's scores, and what their plots need."""
        own = self._own_components(columns)
        values = np.c_[score, columns.ranking(score), columns.pcs, own]
        values[columns.has_too_little] = np.nan
        figures, trait, ranking, expected = evaluate(
            self.traits[name],
            pd.DataFrame(values, self.target.kept),
            columns.scorer.trained,
            None if kinship is None else kinship > 0,
            self.options.prevalence,
        )
        figures["n_own_pcs"] = own.shape[1]
        figures["out_of_fold_gain"] = columns.model.gains.get((trait.name, figures["metric"]))
        return figures, score_data(trait, np.arange(len(ranking)), ranking, expected)
