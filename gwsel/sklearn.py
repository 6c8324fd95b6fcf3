"""`gwsel.fit` and the filters as scikit-learn estimators and selectors. They need the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from gwsel import fit
from gwsel.cohort.load import open_study
from gwsel.errors import InputError
from gwsel.models.problem import make_trainings
from gwsel.runtime.options.base import parse_options, require
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.run import running
from gwsel.selection.filters import rankings

__all__ = ["FilterSelector", "GwselClassifier", "GwselRegressor", "GwselSelector"]


class _Adapter(BaseEstimator):
    """X may hold NaN, except in `covariates`: columns, by position or name, that are never penalised."""

    covariates: Any
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _validate(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2)
        names = list(getattr(self, "feature_names_in_", []))
        self._is_covariate = np.zeros(X.shape[1], bool)
        for column in [] if self.covariates is None else np.atleast_1d(np.array(self.covariates, object)):
            if column in names:
                column = names.index(column)
            elif isinstance(column, bool | np.bool_) or column not in range(-X.shape[1], X.shape[1]):
                raise InputError(
                    f"covariates holds {column!r}, which is no name or position of a column of X"
                )
            self._is_covariate[column] = True
        return X, y

    def _covariates_of(self, X: np.ndarray) -> np.ndarray:
        values = X[:, self._is_covariate].astype(np.float64)
        for column in np.flatnonzero(self._is_covariate)[np.isnan(values).any(axis=0)][:1]:
            raise InputError(f"column {column} of X is a covariate, so it cannot hold NaN")
        return values

    def _arguments(self, X: np.ndarray, y: np.ndarray, family: str) -> tuple[np.ndarray, dict[str, Any]]:
        """The variants, and keywords that keep every column that varies and take -9 for a number."""
        keywords = {
            "pheno": y.astype(np.float64),
            "family": family,
            "mac": 1,
            "no_input_missing_phenotype": True,
        }
        if not self._is_covariate.any():
            return X, keywords
        return X[:, ~self._is_covariate], keywords | {"covar": self._covariates_of(X)}

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _as_trait(y: np.ndarray) -> tuple[np.ndarray, str]:
    """For a selector: any two values are classes, and more are a quantitative trait."""
    levels, codes = np.unique(y, return_inverse=True)
    return (codes, "binomial") if len(levels) == 2 else (y, "gaussian")


class _Tuned(_Adapter):
    """`cv` is the most folds to draw, or a splitter whose test sets share out the samples.

    `options` holds any other keywords of `gwsel.fit`, and `result_` is what that returned.
    """

    def __init__(
        self,
        method: str = "lasso",
        *,
        l1_ratio: Any = 1.0,
        filter: str | None = None,
        screen_top: Any = None,
        select: str = "min",
        cv: Any = 10,
        covariates: Any = None,
        random_state: Any = 1,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method, self.l1_ratio, self.filter, self.screen_top = method, l1_ratio, filter, screen_top
        self.select, self.cv, self.covariates = select, cv, covariates
        self.random_state, self.options = random_state, options

    def _fit(self, X: np.ndarray, y: np.ndarray, family: str, groups: Any) -> np.ndarray:
        """Returns the coefficients (p,)."""
        variants, keywords = self._arguments(X, y, family)
        keywords |= self._folds(X, y, groups, family != "gaussian") | {"seed": self._seed()}
        keywords |= {
            name: getattr(self, name) for name in ("method", "l1_ratio", "filter", "screen_top", "select")
        }
        keywords |= self.options or {}
        for name in filter(keywords.get, ("dominance", "interactions", "pcs")):
            raise InputError(f"{name} adds terms that are not columns of X; use gwsel.fit")
        keywords["pcs"] = 0
        self.result_ = result = fit(variants, **keywords)

        columns = np.flatnonzero(~self._is_covariate)[result.weights.ID.to_numpy(int)]
        coefficients, self._means = np.zeros((2, X.shape[1]))
        coefficients[columns], self._means[columns] = result.weights.BETA, 2 * result.weights.FREQ
        if len(result.fixed) != 1 + self._is_covariate.sum():
            raise InputError("options may not add covariates; make them columns of X, named in covariates")
        self._intercept, *coefficients[self._is_covariate] = result.fixed.BETA
        self.lambda_ = result.summary["lambda"]
        return coefficients

    def _folds(self, X: Any, y: np.ndarray, groups: Any, by_class: bool) -> dict[str, Any]:
        if isinstance(self.cv, int | np.integer):
            if groups is not None:
                raise InputError("groups needs a cv that uses them, such as GroupKFold()")
            fewest = np.bincount(y).min() if by_class else len(y)
            return {"folds": min(self.cv, max(2, int(fewest)))}
        tests = [test for _, test in check_cv(self.cv).split(X, y, groups)]
        if not np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(y))):
            raise InputError("cv must put every sample in exactly one test set, as KFold does")
        folds = np.empty(len(y), int)
        folds[np.concatenate(tests)] = np.repeat(range(len(tests)), [len(test) for test in tests])
        return {"fold_file": folds}

    def _linear_predictor(self, X: Any) -> np.ndarray:
        """A missing value takes its column's mean in the training data."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        coefficients = self.coef_.ravel()
        used = np.flatnonzero((coefficients != 0) & ~self._is_covariate)
        values = np.where(np.isnan(X[:, used]), self._means[used], X[:, used])
        fixed = self._covariates_of(X) @ coefficients[self._is_covariate]
        return self._intercept + fixed + values @ coefficients[used]


class GwselRegressor(RegressorMixin, _Tuned):
    """A linear model of a quantitative trait, by any of gwsel's methods, tuned by cross-validation."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.coef_ = self._fit(*self._validate(X, y), "gaussian", groups)
        self.intercept_ = self._intercept
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._linear_predictor(X)


class GwselClassifier(ClassifierMixin, _Tuned):
    """A logistic model of two classes, by any of gwsel's methods, tuned by cross-validation."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = self._validate(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise InputError(f"Only binary classification is supported. y has {len(self.classes_)} classes")
        self.coef_ = self._fit(X, codes, "binomial", groups)[None]
        self.intercept_ = np.array([self._intercept])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]`."""
        return self._linear_predictor(X)

    def predict(self, X: Any) -> np.ndarray:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def _has_probabilities(self) -> bool:
        return (self.options or {}).get("family") != "hinge"

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return expit(self.decision_function(X)[:, None] * [-1, 1])


class GwselSelector(SelectorMixin, _Tuned):
    """Keeps the covariates and the columns that the tuned model selects. A y of two values is two classes."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = self._validate(X, y)
        self.coef_ = self._fit(X, *_as_trait(y), groups)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return (self.coef_ != 0) | self._is_covariate


class FilterSelector(SelectorMixin, _Adapter):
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
        variants, keywords = self._arguments(X, *_as_trait(y))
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
