"""Each filter against scikit-learn on a fold's training samples, and through `gwsel.fit`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gwsel
from gwsel.cohort.structure.svd import Standardised, search, search_near
from gwsel.models.descent import JOINT_RIDGE
from gwsel.models.problem import make_trainings
from gwsel.runtime.options.model import FILTERS, FilterOptions
from gwsel.runtime.resources import granted
from gwsel.selection import filters
from gwsel.selection.filters import LEAST_LEAF, rankings
from gwsel.selection.methods.components import _standardised
from tests.support.cohorts import load
from tests.support.oracle import beta_of, imputed, linked_copies, trait_of

N, P = 301, 120
COPIES = linked_copies(N, P)
X, Y, CASE = imputed(COPIES), trait_of(COPIES), trait_of(COPIES, "binomial")
FOLD = np.arange(N) % 3
SEEN = FOLD > 0
AGE = np.random.default_rng(5).normal(size=N) + 0.3 * Y
QUICK = {"fold_file": FOLD, "mac": 1}


def training_of(genotypes, y, **keywords):
    return make_trainings(load(genotypes, pheno=y, mac=1, **keywords), [SEEN])[0]


def ranking(training, name, count, **keywords):
    return rankings([training], np.ones(P), FilterOptions(count, name, **keywords), 1, 0)[0]


@pytest.mark.parametrize("genotypes", [COPIES, X], ids=["calls", "numbers"])
def test_variance_and_f_score(genotypes):
    quantitative, binary = training_of(genotypes, Y), training_of(genotypes, CASE)
    assert_allclose(filters.variance(binary), X[SEEN].var(axis=0), rtol=1e-5)
    assert_allclose(filters.f_score(quantitative), f_regression(X[SEEN], Y[SEEN])[0], 1e-4, 1e-6)
    assert_allclose(filters.f_score(binary), f_classif(X[SEEN], CASE[SEEN])[0], 1e-4, 1e-6)


@pytest.mark.parametrize("y", [CASE, Y], ids=["binary", "quantitative"])
def test_mutual_information_of_calls_leaves_out_the_missing(y):
    classes = y[SEEN] if y is CASE else pd.qcut(y[SEEN], 4, labels=False)
    expected = [
        mutual_info_score(column[called].astype(int), classes[called]) * called.mean()
        for column, called in zip(COPIES[SEEN].T, ~np.isnan(COPIES[SEEN].T), strict=True)
    ]
    assert_allclose(filters.mutual_information(training_of(COPIES, y)), expected, atol=1e-12)


def test_mutual_information_of_numbers_takes_their_thirds():
    x = np.random.default_rng(0).normal(size=(N, 5)) * (1 + CASE[:, None])
    x[:, 0] = np.arange(N) % 7 > 0
    columns = [x[SEEN, 0], *(pd.qcut(column, 3, labels=False) for column in x[SEEN, 1:].T)]
    expected = [mutual_info_score(column, CASE[SEEN]) for column in columns]
    assert_allclose(filters.mutual_information(training_of(x, CASE)), expected, atol=1e-12)


def test_iterated_screening_follows_the_residual():
    x, y, kept = StandardScaler().fit_transform(X[SEEN]), Y[SEEN], []
    while len(kept) < 16:
        residual = y - Ridge(JOINT_RIDGE * len(y)).fit(x[:, kept], y).predict(x[:, kept]) if kept else y
        order = np.argsort(-np.abs(x.T @ residual), kind="stable")
        kept += [j for j in order if j not in kept][: max(1, len(kept))]
    assert_array_equal(ranking(training_of(COPIES, Y), "iterated", 12), kept[:12])


def test_iterated_screening_finds_a_variable_without_marginal_effect():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(N, P))
    x[:, 0] += x[:, 1]
    training = training_of(x, x[:, 0] - x[:, 1] + 0.2 * rng.normal(size=N))
    assert 1 in ranking(training, "iterated", 2) and 1 not in ranking(training, "marginal", 10)


def test_forest_ranks_the_screened_variants_by_importance():
    pool = np.sort(np.argsort(-f_regression(X[SEEN], Y[SEEN])[0], kind="stable")[:20])
    forest = RandomForestRegressor(20, max_features="sqrt", min_samples_leaf=LEAST_LEAF, random_state=1)
    expected = pool[np.argsort(-forest.fit(X[SEEN][:, pool], Y[SEEN]).feature_importances_)]
    found = ranking(training_of(COPIES, Y), "forest", 5, forest_pool=20, forest_trees=20)
    assert_array_equal(found, expected[:5])


@pytest.mark.parametrize("name", FILTERS)
def test_no_filter_sees_a_held_out_trait(name):
    options = {"filter": name, "screen_top": 8, "forest_trees": 5, "covar": AGE, **QUICK}
    options["lambdas"] = None if name == "pcs" else [0.01]
    changed = np.where(SEEN, Y, X[:, 77] * 5)
    one, other = (gwsel.fit(COPIES, y, **options) for y in (Y, changed))
    assert np.ptp((one.oof.SCORE - other.oof.SCORE)[~SEEN]) < 1e-4 < np.ptp(one.oof.SCORE[~SEEN])
    assert (one.summary["filter"], one.summary["screen_top"]) == (name, 8)
    assert any("hard filter" in line for line in one.log)


@pytest.mark.parametrize("name", ["marginal", "f-score", "mutual-information", "iterated", "pcs"])
def test_folds_share_their_passes(name):
    cohort = load(COPIES, pheno=Y, mac=1)

    def swept(n_fits):
        trainings = make_trainings(cohort, [SEEN] * n_fits)
        work, whole = granted().work, search(Standardised(cohort.matrix, None, None, np.float64), 3, 1)
        before = work["genotype bytes swept"]
        if name == "pcs":
            search_near(list(map(_standardised, trainings)), whole)
        else:
            rankings(trainings, np.ones(P), FilterOptions(4, name), 1, 1 << 30)
        return work["genotype bytes swept"] - before

    assert swept(4) == swept(1) > 0


@pytest.mark.parametrize("family", ["cox", "hinge"])
@pytest.mark.parametrize("name", [name for name in FILTERS if name != "variance"])
def test_other_losses_gain_from_every_filter(name, family):
    times = pd.DataFrame({"time": np.exp(-Y), "event": np.arange(N) % 5 > 0}).astype(float)
    trait = {"pheno": times, "event_name": "event"} if family == "cox" else {"pheno": CASE, "family": family}
    count, lambdas = (40, None) if name == "pcs" else (10, [0.02])
    result = gwsel.fit(
        COPIES, **trait, filter=name, screen_top=count, forest_trees=10, lambdas=lambdas, **QUICK
    )
    assert result.summary["out_of_fold"]["gain"] > 0.08


def test_traits_that_share_passes_keep_their_own_rankings(tmp_path):
    traits, options = pd.DataFrame({"a": Y, "b": CASE}), {"filter": "iterated", "screen_top": 4, **QUICK}
    both = gwsel.fit(COPIES, traits, pheno_name="all", lambdas=[0.01], out=tmp_path / "o", **options)
    for name in traits:
        gwsel.fit(COPIES, traits[name], lambdas=[0.01], out=tmp_path / name, **options)
        assert both[name].weights.equals(gwsel.load(tmp_path / name).weights)


def test_cv_chooses_the_number_kept():
    options = {"filter": "f-score", "lambdas": [0.1, 0.01], **QUICK}
    alone = {count: gwsel.fit(COPIES, Y, screen_top=count, **options) for count in (1, 10, 100)}
    best = min(alone, key=lambda count: alone[count].summary["cv_loss"])
    tuned = gwsel.fit(COPIES, Y, screen_top="100,1,10", **options)
    assert tuned.summary["screen_top"] == best and set(tuned.cv.SCREEN_TOP) == set(alone)
    assert_allclose(beta_of(tuned, P), beta_of(alone[best], P), atol=1e-4)


def test_unpenalised_variants_pass_every_filter():
    factors = pd.Series({"7": 0.0})
    result = gwsel.fit(
        COPIES, Y, filter="variance", screen_top=2, penalty_factors=factors, lambdas=[1e-4], **QUICK
    )
    assert set(result.weights.ID) == {"7", *map(str, np.argsort(-X.var(axis=0))[:2])}


@pytest.mark.parametrize("y", [Y, CASE], ids=["gaussian", "binomial"])
def test_components_are_each_fold_s_own_and_score_as_variants(y):
    def oracle(samples, count):
        scores = make_pipeline(StandardScaler(), PCA(count, svd_solver="full")).fit(X[samples]).transform(X)
        design = np.column_stack([AGE, scores])
        model = (
            LinearRegression() if y is Y else LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-9)
        )
        model.fit(design[samples], y[samples])
        return design @ model.coef_.ravel() + model.intercept_

    result = gwsel.fit(COPIES, y, covar=AGE, filter="pcs", screen_top=[2, 6], **QUICK)
    for count, found in zip(result.cv.SCREEN_TOP, result.cv.CV_LOSS, strict=True):
        eta = np.choose(FOLD, [oracle(fold != FOLD, int(count)) for fold in range(3)])
        loss = (y - eta) ** 2 if y is Y else 2 * np.logaddexp(0, (1 - 2 * y) * eta)
        assert found == pytest.approx(loss.mean(), rel=1e-4)
    intercept, age = result.fixed.BETA
    expected = oracle(FOLD >= 0, result.summary["screen_top"])
    assert_allclose(intercept + age * AGE + X @ beta_of(result, P), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"filter": "f-score"}, "needs --screen-top"),
        ({"screen_top": "1,000"}, "whole numbers"),
        ({"screen_top": 0}, "whole numbers"),
        ({"screen_top": 2.5}, "whole numbers"),
        ({"screen_top": 50, "filter": "forest", "forest_pool": 10}, "at least the 50"),
        ({"screen_top": 250, "filter": "pcs"}, "too many components"),
        ({"screen_top": 2, "filter": "pcs", "stability": 10}, "selects no variants"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(gwsel.InputError, match=message):
        gwsel.fit(COPIES, Y, **keywords, **QUICK)


def test_one_spelling_for_a_checkpoint():
    assert FilterOptions([10, np.int64(5), 5.0]) == FilterOptions("5, 10")
