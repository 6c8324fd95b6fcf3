import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gwsel
from gwsel.sklearn import FilterSelector, GwselClassifier, GwselRegressor, GwselSelector
from tests.support.oracle import imputed, linked_copies, trait_of

N, P = 200, 60
COPIES = linked_copies(N, P)
X, Y, CASE = imputed(COPIES), trait_of(COPIES), trait_of(COPIES, "binomial")
# A short path on few folds, since the checks make hundreds of fits.
QUICK = {"cv": 3, "options": {"n_lambda": 3, "lambda_min_ratio": 0.2, "threads": 1}}


@parametrize_with_checks(
    [GwselRegressor(**QUICK), GwselClassifier(**QUICK), GwselSelector(**QUICK), FilterSelector(k=2)]
)
def test_scikit_learn_s_own_checks(estimator, check):
    check(estimator)


def test_the_regressor_is_the_lasso_and_fills_missing_calls():
    weights = np.random.default_rng(0).uniform(0.5, 2, N)
    model = GwselRegressor(cv=3, options={"sample_weights": weights}).fit(COPIES, Y)
    scaled = StandardScaler().fit(X, sample_weight=weights).transform(X)
    expected = Lasso(model.lambda_, tol=1e-10, max_iter=100_000).fit(scaled, Y, weights).predict(scaled)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(COPIES), expected, atol=2e-3)


def test_rare_columns_and_minus_nine_are_data():
    x = np.column_stack([np.arange(N) < 2, np.zeros(N), np.nan_to_num(COPIES[:, 0])])
    y = x[:, 2] - 9 * x[:, 0] - 9
    assert_allclose(GwselRegressor(cv=2, options={"lambdas": [1e-6]}).fit(x, y).coef_, [-9, 0, 1], atol=1e-3)


def test_covariates_are_unpenalised_and_always_kept():
    frame = pd.DataFrame(X).add_prefix("v").assign(age=np.linspace(40, 70, N))
    y = Y + 0.01 * frame.age
    model = GwselRegressor(covariates=["age"], cv=2, options={"lambdas": [100]}).fit(frame, y)
    assert_allclose(model.predict(frame), LinearRegression().fit(frame[["age"]], y).predict(frame[["age"]]))
    for selector in (FilterSelector(k=3, covariates=[-1]), GwselSelector(covariates="age", cv=3)):
        assert clone(selector).fit(frame, y).get_feature_names_out()[-1] == "age"


def test_the_f_score_selector_is_select_k_best():
    labels = np.array(["control", "case"])[CASE.astype(int)]
    expected = SelectKBest(f_classif, k=7).fit(X, labels).get_support()
    assert_array_equal(FilterSelector("f-score", k=7).fit(COPIES, labels).get_support(), expected)


def test_pipelines_and_searches():
    pipeline = make_pipeline(FilterSelector("mutual-information"), GwselClassifier(**QUICK))
    search = GridSearchCV(pipeline, {"filterselector__k": [1, 15]}, cv=2, scoring="roc_auc").fit(COPIES, CASE)
    assert search.best_score_ > 0.6
    assert cross_val_score(make_pipeline(GwselSelector(**QUICK), LinearRegression()), X, Y, cv=2).min() > 0.1


def test_groups_stay_in_one_fold():
    groups = np.arange(N) // 5
    folds = GwselRegressor(cv=GroupKFold(3)).fit(COPIES, Y, groups=groups).result_.oof.FOLD
    assert folds.groupby(groups).nunique().max() == 1 and folds.nunique() == 3


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GwselRegressor(cv=ShuffleSplit(random_state=0)), "exactly one test set"),
        (GwselRegressor(covariates=["age"]), "no name or position"),
        (GwselRegressor(covariates=list(range(9))), "cannot hold NaN"),
        (GwselRegressor(cv=2, options={"covar": Y[::-1]}), "may not add covariates"),
        (GwselRegressor(options={"dominance": True}), "not columns of X"),
        (FilterSelector("pcs"), "selects columns"),
    ],
)
def test_refusals(estimator, message):
    with pytest.raises(gwsel.InputError, match=message):
        estimator.fit(COPIES, Y)
