"""Each diagnostic against plain NumPy or scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.metrics import log_loss
from statsmodels.duration.hazard_regression import PHReg

import gwsel
from gwsel.errors import InputError
from gwsel.interfaces.cli.main import main
from gwsel.runtime.options.diagnose import DiagnosticOptions
from gwsel.selection import diagnostics
from gwsel.selection.diagnostics import Simulation
from tests.support.cohorts import load, write_bed
from tests.support.oracle import beta_of, imputed, linked_copies, trait_of

N, P = 200, 300
COPIES = linked_copies(N, P)
X, AGE = imputed(COPIES), np.random.default_rng(5).normal(size=(N, 1))
Y = trait_of(COPIES) + AGE[:, 0] / 2
Z = np.column_stack([np.ones(N), AGE])
QUICK = {"covar": AGE, "mac": 1, "folds": 3, "replicates": 0}


def adjusted(values):
    return values - Z @ np.linalg.lstsq(Z, values, rcond=None)[0]


STANDARD = adjusted(X / X.std(axis=0))


@pytest.mark.parametrize("alpha", [1.0, 0.3])
def test_freedom_shrinkage_and_training_loss_match_scikit_learn(alpha):
    lambdas = np.array([0.3, 0.15]) / alpha
    path = gwsel.diagnose(COPIES, Y, l1_ratio=alpha, lambdas=lambdas, **QUICK).path
    for row, lam in zip(path.itertuples(), lambdas, strict=True):
        l1, l2 = lam * alpha, lam * (1 - alpha) / Y.std()
        model = ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), fit_intercept=False, tol=1e-12)
        beta = model.fit(STANDARD, adjusted(Y)).coef_
        active = STANDARD[:, beta != 0]
        hat = active @ np.linalg.solve(active.T @ active + N * l2 * np.eye(active.shape[1]), active.T)
        refit = np.linalg.lstsq(active, adjusted(Y), rcond=None)[0]
        assert row.N_SELECTED == active.shape[1] > 1
        np.testing.assert_allclose(row.DF, np.trace(hat), rtol=1e-5)
        np.testing.assert_allclose(row.SHRINKAGE, 1 - np.abs(beta).sum() / np.abs(refit).sum(), rtol=2e-3)
        np.testing.assert_allclose(
            row.TRAINING_LOSS, np.mean((adjusted(Y) - STANDARD @ beta) ** 2), rtol=1e-3
        )


def test_a_binary_trait_has_the_fits_own_losses():
    y, options = trait_of(COPIES, "binomial"), {"lambdas": [0.05], "mac": 1, "folds": 3}
    (row,) = gwsel.diagnose(COPIES, y, replicates=0, **options).path.itertuples()
    fit = gwsel.fit(COPIES, y, **options)
    chance = 1 / (1 + np.exp(-X @ beta_of(fit, P) - fit.fixed.BETA[0]))
    np.testing.assert_allclose(row.TRAINING_LOSS, 2 * log_loss(y, chance), rtol=1e-3)
    np.testing.assert_allclose([row.CV_LOSS, row.DF], [fit.summary["cv_loss"], len(fit.weights)])


def test_copies_add_no_freedom_and_products_agree_with_the_formed_matrix(monkeypatch):
    twice = np.repeat(COPIES[:, :100], 2, axis=1)
    lasso = gwsel.diagnose(twice, Y, lambdas=[0.05], l1_ratio=0.99999, **QUICK).path
    once = gwsel.diagnose(COPIES[:, :100], Y, lambdas=[0.05], **QUICK).path
    np.testing.assert_allclose(lasso.DF, once.N_SELECTED, rtol=1e-3)

    options = QUICK | {"lambdas": [0.1], "l1_ratio": 0.3, "support": ["3", "4", "50"]}
    formed = gwsel.diagnose(COPIES, Y, **options)
    monkeypatch.setattr(diagnostics, "MOST_DENSE", 0)
    streamed = gwsel.diagnose(COPIES, Y, **options)
    np.testing.assert_allclose(streamed.path.SHRINKAGE, formed.path.SHRINKAGE, rtol=1e-4)
    np.testing.assert_allclose(streamed.irrepresentable.VALUE, formed.irrepresentable.VALUE, atol=1e-5)
    # Three standard errors of the randomised trace, at most.
    assert abs(streamed.path.DF[0] - formed.path.DF[0]) < 3 * np.sqrt(
        (formed.path.N_SELECTED - formed.path.DF)[0] / 4
    )


def test_the_irrepresentable_condition_matches_numpy():
    support, factors = [10, 12, 200], np.random.default_rng(0).uniform(0.5, 2, P)
    factors[7] = 0
    inside = STANDARD[:, [7, *support]]
    fitted = np.sign(np.linalg.lstsq(inside, adjusted(Y), rcond=None)[0][1:])
    ids = list(map(str, support))
    for given, signs in ((ids, fitted), (dict(zip(ids, [1, 2, -1], strict=True)), [1, 1, -1])):
        result = gwsel.diagnose(COPIES, Y, support=given, penalty_factors=factors, lambdas=[1], **QUICK)
        pull = STANDARD.T @ inside @ np.linalg.solve(inside.T @ inside, np.r_[0, factors[support] * signs])
        expected = np.abs(pull) / np.where(np.isin(np.arange(P), [7, *support]), np.nan, factors)
        np.testing.assert_allclose(result.irrepresentable.VALUE, expected, atol=1e-6)
        assert result.summary["irrepresentable"]["n_violating"] == (expected >= 1).sum()


def test_the_condition_foretells_whether_a_noiseless_lasso_finds_the_support():
    x = np.random.default_rng(0).normal(size=(500, 3))
    x[:, 2] = 2 / 3 * (x[:, 0] + x[:, 1]) + x[:, 2] / 3
    for effects, fails in (([2, 3], True), ([-2, 3], False)):
        y = x[:, :2] @ effects
        table = gwsel.diagnose(x, y, support=["0", "1"], lambdas=[0.1], replicates=0).irrepresentable
        assert (
            table.VIOLATES[2]
            == fails
            == (Lasso(0.01, tol=1e-10, max_iter=10**5).fit(x / x.std(axis=0), y).coef_[2] != 0)
        )


@pytest.mark.parametrize(
    ("support", "message"),
    [
        (["0", "typo"], "not in the genotypes or fail the QC: typo"),
        ([], "no variant"),
        ({"0": 1, "1": -1}, "dependent"),
    ],
)
def test_a_faulty_support_is_refused(support, message):
    with pytest.raises(InputError, match=message):
        gwsel.diagnose(np.repeat(COPIES[:, :5], 2, axis=1), Y, support=support, lambdas=[1], **QUICK)


def test_bias_and_variance_match_scikit_learn():
    folds, held_out = np.arange(N) % 4, np.arange(N) % 4 == 0
    options = {"replicates": 12, "causal": 5, "heritability": 0.6}
    table = gwsel.diagnose(COPIES, Y, fold_file=folds, lambdas=[1], mac=1, **options).bias_variance
    simulation = Simulation.of(load(COPIES, pheno=Y, mac=1), X.std(axis=0), DiagnosticOptions(**options), 1)
    assert simulation.signal.var() == pytest.approx(0.6)
    x, traits = X / X[~held_out].std(axis=0), np.array([simulation.trait(i) for i in range(12)]).T
    for row in table.iloc[[0, len(table) // 2, -1]].itertuples():
        predictions = Lasso(row.LAMBDA, tol=1e-8).fit(x[~held_out], traits[~held_out]).predict(x[held_out])
        errors = predictions - simulation.signal[held_out, None]
        variance = errors.var(axis=1, ddof=1).mean()
        expected = [np.mean(errors.mean(axis=1) ** 2) - variance / 12, variance, 0.4 + np.mean(errors**2)]
        np.testing.assert_allclose([row.BIAS_SQUARED, row.VARIANCE, row.TOTAL], expected, rtol=3e-3)
    assert 0 < table.TOTAL.idxmin() < len(table) - 1


def test_the_command_writes_tables_and_a_page_and_follows_alleles(tmp_path):
    bed, out = write_bed(tmp_path / "cohort", COPIES, pheno=Y.astype(str)), tmp_path / "o"
    (tmp_path / "support.txt").write_text("ID EFFECT_ALLELE BETA\nrs12 G 0.5\nrs10 A 2\n")
    flags = [
        "--bfile",
        bed,
        "--support",
        tmp_path / "support.txt",
        "--replicates",
        2,
        "--folds",
        3,
        "--out",
        out,
    ]
    assert main(["diagnose", *map(str, flags)]) == 0
    result = gwsel.diagnose(bed, support={"rs10": 1, "rs12": -1}, replicates=2, folds=3)
    for name in ("path", "irrepresentable", "bias_variance"):
        saved = pd.read_csv(f"{out}.diagnose.{name}.tsv", sep="\t", dtype={"CHROM": str})
        pd.testing.assert_frame_equal(saved, getattr(result, name), check_dtype=False)
    assert json.loads((tmp_path / "o.diagnose.summary.json").read_text())["df"] == result.summary["df"]
    assert (
        (tmp_path / "o.diagnose.report.html").read_text().count("<svg")
        == 5
        == result._repr_html_().count("<svg")
    )


def test_cox_shrinkage_is_a_newton_step_of_statsmodels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": rng.exponential(np.exp(-Y)), "event": rng.random(N) < 0.7}).astype(float)
    options = {"pheno_name": "time", "event_name": "event", "lambdas": [0.1], "mac": 1, "folds": 3}
    beta = beta_of(gwsel.fit(COPIES, table, **options), P)
    x = X[:, beta != 0]
    model, beta = PHReg(table.time, x, table.event), beta[beta != 0]
    refit = beta - np.linalg.solve(model.hessian(beta), model.score(beta))
    expected = 1 - np.abs(beta) @ x.std(axis=0) / (np.abs(refit) @ x.std(axis=0))
    path = gwsel.diagnose(COPIES, table, replicates=0, **options).path
    np.testing.assert_allclose([path.SHRINKAGE[0], path.DF[0]], [expected, len(beta)], rtol=2e-3)
