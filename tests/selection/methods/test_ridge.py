"""Ridge, by each solver, against the closed form and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, RidgeCV

import gwsel
from gwsel.selection.methods import ridge
from tests.support.cohorts import SHARED_DATA, load
from tests.support.methods import AGE, CASE, COPIES, FOLD, MASKS, N, P, X, Y, Z, fit
from tests.support.oracle import beta_of, result_violation


def closed_form(x, lam, weights, factors=1.0, power=1.0):
    """The effects, the prediction, and the hat matrix's trace beyond the covariates."""
    weights = weights / weights.sum()
    scale = np.sqrt(np.diag(np.cov(np.column_stack([Y, x]).T, aweights=weights, ddof=0)))
    design = np.column_stack([Z, x])
    gram = design.T * weights @ design
    inverse = np.linalg.inv(gram + np.diag([0, 0, *(lam * factors * scale[1:] ** (2 * power) / scale[0])]))
    effects = inverse @ (design.T @ (weights * Y))
    return effects[2:], design @ effects, np.trace(inverse @ gram) - 2


@pytest.mark.parametrize("solver", ["direct", "cg"])
@pytest.mark.parametrize(("p", "plain"), [(P, True), (P, False), (30, False)])
def test_every_fold_matches_the_closed_form(solver, p, plain):
    rng = np.random.default_rng(0)
    weights, factors, power = np.ones(N), np.ones(p), 1.0
    if not plain:
        weights, factors, power = rng.uniform(0.3, 2, N), rng.uniform(0.5, 3, p) * (np.arange(p) != 7), 0.5
    given = {"sample_weights": weights, "penalty_factors": factors, "scale_power": power}
    result = fit(p, l1_ratio=0, ridge_solver=solver, **given)
    for row in result.cv[::4].itertuples():
        fits = [closed_form(X[:, :p], row.LAMBDA, weights * mask, factors, power) for mask in MASKS]
        errors = Y - np.choose(FOLD, [eta for _, eta, _ in fits[:3]])
        assert_allclose(row.CV_LOSS, np.average(errors**2, weights=weights), rtol=1e-4)
        freedom = fits[-1][2]
        # Eight random traits estimate it with a variance of at most a quarter of itself.
        assert abs(row.DF - freedom) < (1e-5 if solver == "direct" else 1.5 * np.sqrt(freedom))
        loss = np.average((Y - fits[-1][1]) ** 2, weights=weights)
        assert_allclose(row.GCV, loss / (1 - (row.DF + 2) / N) ** 2, rtol=1e-3)
    assert 0 < result.cv.CV_LOSS.argmin() < len(result.cv) - 1
    fits = [closed_form(X[:, :p], result.summary["lambda"], weights * mask, factors, power) for mask in MASKS]
    score = X[:, :p] @ fits[-1][0]
    assert np.abs(X[:, :p] @ beta_of(result, p) - score).max() < 1e-4 * score.std()
    held_out = np.choose(FOLD, [(X - X.mean(axis=0))[:, :p] @ beta for beta, _, _ in fits[:3]])
    assert np.abs(result.oof.SCORE - score.mean() - held_out).max() < 2e-4 * score.std()
    model = {"factors": factors, "weights": weights}
    assert result_violation(result, COPIES[:, :p], Y, AGE, **model) < 1e-3


def test_leave_one_out_matches_scikit_learn():
    result = gwsel.fit(COPIES, Y, l1_ratio=0, fold_file=FOLD, mac=1, lambdas=[30, 3, 0.3], no_early_stop=True)
    oracle = RidgeCV(N * result.cv.LAMBDA.to_numpy() / Y.std(), store_cv_results=True).fit(
        X / X.std(axis=0), Y
    )
    assert_allclose(result.cv.LOO, oracle.cv_results_.mean(axis=0), rtol=1e-5)


def test_logistic_ridge_matches_scikit_learn():
    result = gwsel.fit(COPIES, CASE, l1_ratio=0, fold_file=FOLD, mac=1)
    lam, scores = result.summary["lambda"], []
    for mask in MASKS:
        x = X / X[mask].std(axis=0)
        model = LogisticRegression(C=1 / (lam * mask.sum()), solver="newton-cholesky", tol=1e-12)
        scores.append(model.fit(x[mask], CASE[mask]).decision_function(x))
    deviance = 2 * np.logaddexp(0, (1 - 2 * CASE) * np.choose(FOLD, scores[:3])).mean()
    assert_allclose(result.summary["cv_loss"], deviance, rtol=1e-4)
    own = X @ beta_of(result, P) + result.fixed.BETA[0]
    assert np.abs(own - scores[-1]).max() < 1e-4 * scores[-1].std()


def test_cox_ridge_meets_its_optimality_conditions():
    time, event = np.exp(-Y), np.arange(N) % 4 > 0
    table = pd.DataFrame({"time": time, "event": event.astype(int)})
    result = fit(y=table, pheno_name="time", event_name="event", family="cox", l1_ratio=0)
    beta, lam = beta_of(result, P), result.summary["lambda"]
    risks = np.exp(X @ beta + AGE * result.fixed.BETA[0]) * (time >= time[event, None])
    residual = (event - (risks / risks.sum(axis=1, keepdims=True)).sum(axis=0)) / N
    assert np.abs(residual @ X / X.std(axis=0) - lam * X.std(axis=0) * beta).max() < 1e-3 * lam


@pytest.mark.parametrize(("shift", "unit"), [(1e7, 1), (0, 1e-9)])
def test_the_unit_and_the_origin_of_the_trait_do_not_matter(shift, unit):
    usual, moved = fit(30, l1_ratio=0), fit(30, shift + unit * Y, l1_ratio=0, ridge_solver="cg")
    assert_allclose(moved.weights.BETA / unit, usual.weights.BETA, atol=1e-5)


def test_few_directions_give_the_same_model(monkeypatch):
    usual = fit(l1_ratio=0, ridge_solver="direct")
    monkeypatch.setattr(ridge, "_MOST_DIRECTIONS", 8)
    cramped = fit(l1_ratio=0, ridge_solver="cg")
    assert_allclose(cramped.cv.CV_LOSS, usual.cv.CV_LOSS, rtol=2e-4)
    assert_allclose(beta_of(cramped, P), beta_of(usual, P), atol=1e-5)


@pytest.mark.parametrize("solver", ["direct", "cg"])
def test_orthonormal_design(solver):
    design = np.linalg.qr(np.column_stack([np.ones(N), X[:, :12]]))[0][:, 1:] * np.sqrt(N)
    plain, given = design.T @ Y / N, {"lambdas": [0.1], "fold_file": FOLD}
    shrunk = gwsel.fit(design, Y, l1_ratio=0, ridge_solver=solver, **given)
    assert_allclose(beta_of(shrunk, 12), plain / (1 + 0.1 / Y.std()), rtol=1e-5)
    soft = np.sign(plain) * np.maximum(np.abs(plain) - 0.1, 0)
    assert 0 < np.count_nonzero(soft) < 12
    assert_allclose(beta_of(gwsel.fit(design, Y, **given), 12), soft, atol=1e-4)


def test_ridge_competes_with_the_lasso_and_follows_a_filter():
    both = fit(l1_ratio=[0, 1], screen_top=25)
    assert set(both.cv.L1_RATIO) == {0, 1}
    assert both.summary["cv_loss"] == both.cv.CV_LOSS.min()
    result = fit(l1_ratio=0, screen_top=25, lambdas=[1.0])
    kept = result.weights.ID.astype(int)
    assert len(kept) == 25
    assert_allclose(result.weights.BETA, closed_form(X[:, kept], 1.0, np.ones(N))[0], rtol=1e-4)


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the mouse data")
@pytest.mark.parametrize("solver", ["direct", "cg"])
def test_mice_have_an_interior_minimum(solver):
    mice = SHARED_DATA / "mouse"
    given = {
        "bfile": mice / "mouse_hs1940",
        "pheno": mice / "traits.tsv",
        "pheno_name": "CD8",
        "chr": "1,2,17",
    }
    result, cohort = gwsel.fit(**given, l1_ratio=0, ridge_solver=solver, folds=3), load(**given)
    assert 0 < result.cv.CV_LOSS.argmin() < len(result.cv) - 1
    x, y = cohort.matrix.decode(np.arange(cohort.matrix.n_variants)).T, cohort.trait.values
    kernel = (x / x.var(axis=0)) @ x.T
    shift = len(y) * result.summary["lambda"] / y.std()
    score = kernel @ np.linalg.solve(kernel + shift * np.eye(len(y)), y - y.mean())
    assert np.abs(x @ result.weights.BETA - score).max() < 1e-4 * score.std()


def test_a_filter_that_leaves_few_variants_converges():
    """In float32, the iterations on this cohort's three variants never ended."""
    rng = np.random.default_rng(1039)
    rng.integers(2, size=2)
    x = rng.binomial(2, rng.uniform(0.05, 0.5, 60), (240, 60)).astype(float)
    x[:, 5] = x[:, 4]
    centred = x - x.mean(axis=0)
    y = centred[:, 0] + (x[:, 1] == 1) + 1.2 * centred[:, 2] * centred[:, 3]
    rng.integers(4)
    x[rng.random(x.shape) < 0.02] = np.nan
    y = y + rng.normal(size=240) + rng.normal(size=240)
    y = np.where(np.arange(240) < 4, np.nan, y > np.median(y))
    options = {"filter": "mutual-information", "screen_top": "3,8", "scheme": "split", "folds": 3}
    assert gwsel.assess(x, y, l1_ratio=0, **options).final.summary["max_kkt_violation"] < 1e-3
