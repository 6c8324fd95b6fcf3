"""The filters as a selector."""

from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from gwsel.cohort.load import open_study
from gwsel.models.problem import make_trainings
from gwsel.runtime.options.base import parse_options, require
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.run import running
from gwsel.selection.filters import rankings
from gwsel.sklearn.inputs import Adapter, as_trait


class FilterSelector(SelectorMixin, Adapter):
    """Keeps the covariates and the first `k` columns by one of gwsel's filters, which `ranked_` lists in order.

    A y of two values is two classes. `options` holds further keywords of `gwsel.fit`, such as `forest_trees`.
    """

    def __init__(
        self,
        filter: str = "marginal",
        *,
        k: int = 10,
        covariates: Any = None,
        random_state: Any = 1,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.filter, self.k, self.covariates = filter, k, covariates
        self.random_state, self.options = random_state, options

    def fit(self, X: Any, y: Any) -> Self:
        require(self.filter != "pcs", "filter", self.filter, "one that selects columns")
        X, y = self._validate(X, y)
        variants, keywords = self._arguments(X, *as_trait(y))
        keywords |= {"filter": self.filter, "screen_top": [self.k]}
        options = parse_options(FitOptions, keywords | (self.options or {}))
        with running(False, options):
            cohort = open_study(variants, options.genotypes, options.trait, options.subsets).cohort()
            trainings = make_trainings(cohort, [np.ones(len(cohort.source_samples), bool)])
            (ranking,) = rankings(
                trainings, np.ones(len(cohort.source_variants)), options.filters, self._seed(), spare=0
            )
        self.ranked_ = np.flatnonzero(~self._is_covariate)[cohort.source_variants[ranking]]
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.ranked_) | self._is_covariate
