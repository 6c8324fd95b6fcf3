"""scikit-learn estimators and selectors. They need the `sklearn` extra."""

from gwsel.sklearn.estimators import GwselClassifier, GwselRegressor, GwselSelector
from gwsel.sklearn.filters import FilterSelector

__all__ = ["FilterSelector", "GwselClassifier", "GwselRegressor", "GwselSelector"]
