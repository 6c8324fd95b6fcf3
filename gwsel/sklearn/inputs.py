"""From scikit-learn's X and y to the arguments of `gwsel.fit`."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_random_state, validate_data

from gwsel.errors import InputError


class Adapter(BaseEstimator):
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


def as_trait(y: np.ndarray) -> tuple[np.ndarray, str]:
    """For a selector: any two values are classes, and more are a quantitative trait."""
    levels, codes = np.unique(y, return_inverse=True)
    return (codes, "binomial") if len(levels) == 2 else (y, "gaussian")
