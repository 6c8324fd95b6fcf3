"""The result of `gwsel.assess`."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from gwsel.results.base import RECORDS, Result
from gwsel.results.files import Prefix, path_of
from gwsel.results.fit import FitResult

_TITLES = {
    "nested": "Nested cross-validation",
    "cv": "Plain cross-validation, which flatters a method a little by tuning on the folds that it reports",
    "split": "The test set",
    "loo": "Leave-one-out",
}


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """The tables of `gwsel.assess` and `gwsel.compare`, as in OUT.assess.*.

    performance: a row for each method, and one for the covariates alone.
    pairs:       the difference in loss between each two methods, paired fold by fold.
    folds:       each test's losses, and the model that was chosen for it.
    predictions: each held-out sample's linear predictor.
    random:      the performance of the sets of `random_sets`.
    final:       under a split, the best method fitted on all samples. It is saved as OUT.final.*.
    """

    _STEM = "assess"
    _FILES: ClassVar = {
        "tsv": "performance",
        **{f"{name}.tsv": name for name in ("pairs", "folds", "predictions", "random")},
        **RECORDS,
    }

    performance: pd.DataFrame
    pairs: pd.DataFrame
    folds: pd.DataFrame
    predictions: pd.DataFrame
    random: pd.DataFrame | None = None
    final: FitResult | None = None

    def __repr__(self) -> str:
        table = self.performance.drop(columns=["LOSS", "LOSS_SE", "TUNING_LOSS"])
        text = table.to_string(
            index=False, na_rep="", float_format="{:.4f}".format, formatters={"N_SELECTED": "{:,.0f}".format}
        )
        return f"{_TITLES[self.summary['scheme']]}: {self.summary['trait']}\n{text}"

    def save(self, prefix: Prefix) -> None:
        if self.final is not None:
            self.final.save(path_of(prefix, "final"))
        super().save(prefix)
