"""The searches by size, against brute force."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import comb

import gwsel
from gwsel.errors import InputError
from gwsel.selection import method as tuned
from gwsel.selection.methods.forward import Greedy
from tests.support.methods import (
    CASE,
    FOLD,
    MASKS,
    N,
    P,
    X,
    Y,
    Z,
    cv_loss,
    fit,
    least_squares,
    selected,
)


def best_of(sets, mask):
    return list(min(sets, key=lambda variants: least_squares(variants, mask)[0]))


def grown(variants, mask, p):
    return best_of([[*variants, other] for other in range(p) if other not in variants], mask)


def shrunk(variants, mask):
    return best_of(itertools.combinations(variants, len(variants) - 1), mask)


def forward(mask, p, size, start=()):
    path = [list(start)]
    for _ in range(size):
        path.append(grown(path[-1], mask, p))
    return path


def backward(mask, p, size):
    path = [list(range(p))]
    while path[0]:
        path.insert(0, shrunk(path[0], mask))
    return path[: size + 1]


def stepwise(mask, p, size):
    path = [[]]
    for _ in range(size):
        held = path[-1]
        while set(fewer := shrunk(more := grown(held, mask, p), mask)) != set(held):
            held = fewer
        path.append(more)
    return path


def swapping(mask, p, size):
    path = [[]]
    for _ in range(size):
        held, better = [], grown(path[-1], mask, p)
        while set(better) != set(held):
            held = better
            better = best_of(
                [grown(rest, mask, p) for rest in itertools.combinations(held, len(held) - 1)], mask
            )
        path.append(held)
    return path


def exhaustive(mask, p, size):
    return [best_of(itertools.combinations(range(p), count), mask) for count in range(size + 1)]


def assert_follows(result, paths):
    expected = [
        cv_loss([least_squares(variants, mask)[1] for variants, mask in zip(sets, MASKS, strict=True)])
        for sets in zip(*paths, strict=True)
    ]
    assert_allclose(result.cv.CV_LOSS, expected, rtol=1e-7)
    assert selected(result) == sorted(paths[-1][int(np.argmin(expected))])
    full = [least_squares(variants, MASKS[-1])[0] for variants in paths[-1]]
    assert_allclose(
        result.cv.AIC - 2 * (result.cv.N_SELECTED + 2), N * np.log(2 * np.pi * np.e * np.array(full) / N)
    )


@pytest.mark.parametrize(
    ("method", "oracle", "p", "size"),
    [
        ("forward", forward, P, 12),
        ("backward", backward, 20, 20),
        ("stepwise", stepwise, 60, 14),
        ("l0", swapping, 40, 11),
        ("best-subset", exhaustive, 11, 7),
    ],
)
def test_each_fold_searches_as_brute_force_does(method, oracle, p, size):
    paths = [oracle(mask, p, size) for mask in MASKS]
    result = fit(p, method=method, max_size=size, no_early_stop=True)
    assert_follows(result, paths)
    if method != "forward":
        plain = [forward(mask, p, size) for mask in MASKS]
        assert [list(map(set, path)) for path in paths] != [list(map(set, path)) for path in plain]
    assert result.cv.LAMBDA.isna().all()
    assert result.tables["coefficients"].AFTER_SELECTION.all()


def test_unpenalised_variants_stay_in():
    result = fit(30, method="forward", max_size=4, penalty_factors=np.arange(30) != 3, no_early_stop=True)
    assert_follows(result, [forward(mask, 30, 4, start=[3]) for mask in MASKS])


def logistic(variants, mask=MASKS[-1]):
    return sm.Logit(CASE[mask], np.column_stack([Z, X[:, variants]])[mask]).fit(disp=False)


def test_logistic_forward_takes_the_largest_score():
    result, held = fit(y=CASE, method="forward", max_size=6, no_early_stop=True), []
    roots = np.sqrt(logistic([]).predict() * (1 - logistic([]).predict()))[:, None]
    for row in result.cv.itertuples():
        model = logistic(held)
        assert_allclose([row.AIC, row.BIC], [model.aic, model.bic], rtol=1e-8)
        assert_allclose(row.EBIC, model.bic + 2 * np.log(comb(P, len(held))), rtol=1e-8)
        basis = np.linalg.qr(roots * model.model.exog)[0]
        information = ((roots * X - basis @ (basis.T @ (roots * X))) ** 2).sum(axis=0)
        held.append(int(((model.resid_response @ X) ** 2 / np.maximum(information, 1e-6)).argmax()))


def test_logistic_backward_drops_the_least_wald_statistic():
    result, held = fit(10, y=CASE, method="backward", no_early_stop=True), list(range(10))
    for aic in result.cv.AIC[:0:-1]:
        assert_allclose(aic, (model := logistic(held)).aic, rtol=1e-8)
        held.pop(np.abs(model.tvalues[2:]).argmin())


@pytest.mark.parametrize("method", ["stepwise", "l0"])
def test_logistic_moves_end_at_a_maximum_of_the_likelihood(method):
    result = fit(60, y=CASE, method=method, select="aic", max_size=10)
    assert_allclose(result.weights.BETA, logistic(selected(result)).params[2:], rtol=1e-5)


@pytest.mark.parametrize("rule", ["aic", "bic", "ebic"])
def test_a_criterion_chooses_the_size(rule, tmp_path):
    result = fit(60, method="forward", select=rule, out=tmp_path / "fit")
    assert result.summary["n_selected"] == result.cv[rule.upper()].argmin() > 0
    text = (tmp_path / "fit.summary.json").read_text()
    assert json.loads(text, parse_constant=pytest.fail)["lambda"] is None
    pd.testing.assert_frame_equal(
        gwsel.load(tmp_path / "fit").tables["coefficients"], result.tables["coefficients"], check_dtype=False
    )


@pytest.mark.parametrize("method", ["forward", "stepwise", "l0", "backward", "best-subset"])
def test_copies_and_a_variant_of_one_fold_are_left_out_where_they_add_nothing(method):
    private = np.where(np.arange(N) == 0, 1.0, 0.0)
    copies = np.column_stack([X[:, :3].round(), X[:, :3].round(), private])
    result = gwsel.fit(copies, Y, method=method, fold_file=FOLD, mac=1, no_early_stop=True)
    assert list(result.cv.N_SELECTED) == [0, 1, 2, 3, 4]
    assert_allclose(result.cv.AIC.iloc[-1], sm.OLS(Y, sm.add_constant(copies[:, 3:])).fit().aic)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "stepwise"},
        {"method": "backward"},
        {"method": "relaxed"},
        {"method": "adaptive"},
        {"l1_ratio": 0},
        {"interactions": 4},
        {"interactions": 4, "screen_top": "6,12"},
    ],
)
def test_a_broken_run_resumes(options, tmp_path, monkeypatch):
    whole, save, saved = fit(30, **options), tuned.save_step, []

    def failing(*arguments):
        saved.append(save(*arguments))
        if len(saved) == len(whole.cv) - 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tuned, "save_step", failing)
        fit(30, **options, out=tmp_path / "fit")
    resumed = fit(30, **options, out=tmp_path / "fit")
    assert any(line.startswith("Resuming") for line in resumed.log)
    assert_allclose(resumed.cv.CV_LOSS, whole.cv.CV_LOSS, rtol=1e-4)
    assert selected(resumed) == selected(whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "pcs", "screen_top": 3, "l1_ratio": 0.5}, "--filter pcs has no use for --l1-ratio"),
        ({"method": "ols"}, "at most 149 variants with so few samples, not 220"),
        ({"method": "backward", "p": 120}, "at most 97 variants with so few samples"),
        ({"method": "best-subset", "max_size": 5}, "reaches size 4 among 220 variants"),
        ({"method": "best-subset", "y": CASE}, "needs a gaussian trait.*l0"),
        ({"method": "forward", "y": CASE, "family": "hinge"}, "gaussian or binomial"),
        ({"method": "forward", "l1_ratio": 0.5}, "no use for --l1-ratio"),
        ({"method": "relaxed", "l1_ratio": 0}, "above 0"),
        ({"select": "bic"}, "chooses a size"),
        ({"max_size": 3}, "no use for --max-size"),
        ({"l1_ratio": 0, "ridge_solver": "direct", "y": CASE}, "needs a gaussian trait"),
    ],
)
def test_what_a_method_cannot_serve_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_backward_goes_on_from_a_model_that_separates_the_classes():
    rng = np.random.default_rng(0)
    x = rng.binomial(2, 0.3, (60, 24)).astype(float)
    y = (x[:, 0] + x[:, 1] + rng.normal(size=60) > 1.2) * 1.0
    result = gwsel.fit(x, y, method="backward", folds=3)
    singles = [sm.Logit(y, sm.add_constant(column)).fit(disp=0).aic for column in x.T]
    assert list(result.cv.N_SELECTED) == list(range(25))
    assert np.abs(result.cv.AIC[1] - np.array(singles)).min() < 1e-6


def test_a_forward_search_ends_if_no_score_is_a_number(monkeypatch):
    grow = Greedy.grow

    def without_scores(search):
        search.score[:] = np.nan
        return grow(search)

    monkeypatch.setattr(Greedy, "grow", without_scores)
    assert not len(selected(fit(method="forward", max_size=3)))
