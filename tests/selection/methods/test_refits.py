"""Least squares, logistic regression, and the lassos of two stages, against statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import gwsel
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.selection.folds import Folds
from gwsel.selection.method import Recipe
from gwsel.selection.methods import two_stage
from gwsel.selection.tune import tune
from tests.support.cohorts import SHARED_DATA, load
from tests.support.methods import (
    AGE,
    CASE,
    COPIES,
    FOLD,
    MASKS,
    N,
    X,
    Y,
    Z,
    cv_loss,
    fit,
    least_squares,
    selected,
)
from tests.support.oracle import beta_of


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the prostate data")
def test_prostate_table():
    data = pd.read_csv(SHARED_DATA / "prostate.tsv", sep="\t")
    is_training = data.train.astype(str).isin(["T", "TRUE", "True", "1"])
    x = data[["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]]
    x = x / np.sqrt((x[is_training] ** 2).sum() / 66)
    result = gwsel.fit(x[is_training], data.lpsa[is_training], method="ols")
    table = result.tables["coefficients"]
    assert list(table.TERM) == ["INTERCEPT", *x.columns]
    estimates = [0.4292, 1.0466, 2.2623, -1.2477, 0.2123, 0.3515, -0.2924, -0.2012, 0.3737]
    assert_allclose(table.BETA, estimates, atol=5e-5)
    assert_allclose(table["T"], [0.276, 5.366, 2.751, -1.396, 2.056, 2.469, -1.867, -0.147, 1.738], atol=5e-4)
    assert not table.AFTER_SELECTION.any()
    errors = data.lpsa - result.predict(x, fixed=True).to_numpy()
    assert_allclose([errors[is_training].min(), errors[is_training].max()], [-1.64870, 1.48675], atol=5e-6)
    assert_allclose((errors[~is_training] ** 2).mean(), 0.5213, atol=5e-5)


def assert_table(table, model):
    expected = np.column_stack([model.params, model.bse, model.tvalues, model.pvalues])
    assert_allclose(table[["BETA", "SE", "T", "P"]], expected, rtol=1e-5)


def test_tables_match_statsmodels():
    design, weights = np.column_stack([Z, X[:, :10]]), np.random.default_rng(0).uniform(0.3, 2, N)
    result = fit(10, method="ols")
    assert_table(result.tables["coefficients"], sm.OLS(Y, design).fit())
    assert_allclose(result.summary["cv_loss"], cv_loss([least_squares(range(10), mask)[1] for mask in MASKS]))
    assert_table(fit(10, CASE, method="ols").tables["coefficients"], sm.Logit(CASE, design).fit(disp=False))
    weighted = sm.WLS(Y, design, weights).fit(cov_type="HC1", use_t=True)
    assert_table(fit(10, method="ols", sample_weights=weights).tables["coefficients"], weighted)


def test_an_aliased_variant_has_no_estimate():
    table = gwsel.fit(COPIES[:, [0, 1, 0, 2]], Y, method="ols").tables["coefficients"]
    assert list(table.BETA.isna()) == [False, False, False, True, False]
    assert_table(table.dropna(), sm.OLS(Y, sm.add_constant(X[:, :3])).fit())


def test_separation_is_reported():
    result = gwsel.fit(np.column_stack([CASE, X[:, 0]]), CASE, method="ols", folds=3)
    assert any("separates cases from controls" in line for line in result.log)


@pytest.mark.parametrize(
    "options", [{"refit": True}, {"method": "ols", "screen_top": 5}, {"method": "relaxed"}]
)
def test_a_refit_of_selected_variants_says_so(options):
    result = fit(40, **options)
    assert_table(result.tables["coefficients"], sm.OLS(Y, np.column_stack([Z, X[:, selected(result)]])).fit())
    assert result.tables["coefficients"].AFTER_SELECTION.all()
    assert result.summary["p_values_after_selection"]
    assert any("p-values are too small" in line for line in result.log)


def lasso(lam, mask, factors):
    """The effects and the prediction, with the covariates projected out."""
    both = np.column_stack([Y, X[:, : len(factors)]])
    left = both - Z @ np.linalg.lstsq(Z[mask], both[mask])[0]
    scale = both[mask, 1:].std(axis=0) * factors
    beta = (
        Lasso(lam, tol=1e-12, max_iter=100_000).fit((left[:, 1:] / scale)[mask], left[mask, 0]).coef_ / scale
    )
    return beta, Y - left[:, 0] + left[:, 1:] @ beta


@pytest.mark.parametrize("small", [0, 64])
def test_relaxed_lasso_blends_within_each_fold(small, monkeypatch):
    monkeypatch.setattr(two_stage, "_SMALL", small)
    result = fit(40, method="relaxed", lambdas=[0.4, 0.2, 0.1], no_early_stop=True)
    assert len(result.cv) == 15
    for row in result.cv.itertuples():
        etas = []
        for mask in MASKS:
            beta, eta = lasso(row.LAMBDA, mask, np.ones(40))
            etas.append(row.GAMMA * eta + (1 - row.GAMMA) * least_squares(np.flatnonzero(beta), mask)[1])
        assert_allclose(row.CV_LOSS, cv_loss(etas), rtol=1e-4)
        if result.cv.CV_LOSS.min() == row.CV_LOSS:
            assert result.summary["settings"]["GAMMA"] == row.GAMMA < 1
            assert_allclose(X[:, :40] @ beta_of(result, 40) + Z @ result.fixed.BETA, etas[-1], atol=1e-4)


def test_relaxed_logistic_lasso_ends_at_the_refit():
    table = fit(y=CASE, method="relaxed", lambdas=[0.1]).cv.set_index("GAMMA")
    etas = []
    for mask in MASKS[:3]:
        alone = gwsel.fit(X[mask], CASE[mask], covar=AGE[mask], lambdas=[0.1], folds=2, mac=1)
        design = np.column_stack([Z, X[:, selected(alone)]])
        etas.append(design @ sm.Logit(CASE[mask], design[mask]).fit(disp=False).params)
    assert_allclose(
        table.CV_LOSS[0], 2 * np.logaddexp(0, (1 - 2 * CASE) * np.choose(FOLD, etas)).mean(), rtol=1e-5
    )


def test_adaptive_lasso_takes_its_weights_from_each_fold():
    first, result = (
        fit(40).summary["lambda"],
        fit(40, method="adaptive", lambdas=[0.05, 0.01], no_early_stop=True),
    )
    with np.errstate(divide="ignore"):
        factors = [
            Y[mask].std() / np.abs(lasso(first, mask, np.ones(40))[0] * X[mask, :40].std(axis=0))
            for mask in MASKS
        ]
    for row in result.cv.itertuples():
        fits = [lasso(row.LAMBDA, mask, each) for mask, each in zip(MASKS, factors, strict=True)]
        assert_allclose(row.CV_LOSS, cv_loss([eta for _, eta in fits]), rtol=3e-4)
    assert_allclose(
        beta_of(result, 40), lasso(result.summary["lambda"], MASKS[-1], factors[-1])[0], atol=1e-3
    )


@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0}, {"method": "adaptive"}, {"method": "l0", "max_size": 5}]
)
def test_samples_outside_the_mask_have_no_say(options):
    seen, recipe = np.arange(N) % 5 > 0, Recipe(parse_options(FitOptions, options))
    one, other = (
        tune(load(COPIES[:, :40], pheno=y, covar=AGE), Folds.of(FOLD), recipe, seen)
        for y in (Y, np.where(seen, Y, 100 - Y))
    )
    assert one.solution.beta.any()
    assert_allclose(one.curve.losses(), other.curve.losses(), rtol=1e-9)
    assert_allclose(one.solution.predictor.eta, other.solution.predictor.eta, rtol=1e-9)
