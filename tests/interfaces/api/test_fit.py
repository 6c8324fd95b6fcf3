"""`gwsel.fit` against scikit-learn, and the faults that users of other programs report."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics import roc_auc_score

import gwsel
from tests.support.cohorts import write_bed
from tests.support.oracle import (
    assert_same_model,
    beta_of,
    imputed,
    linked_copies,
    result_violation,
    trait_of,
)

N, P = 300, 400
COPIES = linked_copies(N, P)
X, Y, CASE = imputed(COPIES), trait_of(COPIES), trait_of(COPIES, "binomial")
FOLD = np.arange(N) % 4
GRID = {"n_lambda": 6, "lambda_min_ratio": 0.15, "no_early_stop": True, "fold_file": FOLD}


def oracle(x, y, lam, alpha, family, weights):
    """The intercept and effects by scikit-learn, on standardised columns."""
    means = np.average(x, axis=0, weights=weights)
    scale = np.sqrt(np.average((x - means) ** 2, axis=0, weights=weights))
    if family == "gaussian":
        l1, l2 = lam * alpha, lam * (1 - alpha) / np.sqrt(np.cov(y, aweights=weights, ddof=0))
        model = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-10, max_iter=100_000)
    else:
        model = LogisticRegression(
            C=1 / (lam * weights.sum()), l1_ratio=alpha, solver="saga", tol=1e-6, max_iter=9999
        )
    beta = model.fit((x - means) / scale, y, sample_weight=weights).coef_.ravel() / scale
    if family == "binomial" and not beta.any():
        # saga stops once no coefficient moves, before its intercept is right.
        return logit(np.average(y, weights=weights)), beta
    return np.ravel(model.intercept_)[0] - means @ beta, beta


@pytest.mark.parametrize(
    ("family", "alpha", "weighted", "dosages"),
    [
        ("gaussian", 1, False, False),
        ("gaussian", 0.4, True, False),
        ("gaussian", 1, False, True),
        ("binomial", 1, False, False),
    ],
)
def test_cross_validation_matches_scikit_learn(family, alpha, weighted, dosages, tmp_path):
    rng, genotypes, x = np.random.default_rng(3), COPIES[:, :120], X[:, :120]
    y, weights = trait_of(genotypes, family), rng.uniform(0.3, 2, N) ** weighted
    if dosages:
        import pgenlib

        exact = np.clip(x + rng.normal(0, 0.2, x.shape), 0, 2)
        genotypes, x = (
            write_bed(tmp_path / "d", genotypes, sid=np.arange(120).astype(str)).with_suffix(".pgen"),
            np.rint(exact * 127) / 127,
        )
        with pgenlib.PgenWriter(
            bytes(genotypes), N, variant_ct=120, nonref_flags=False, dosage_present=True
        ) as writer:
            writer.append_dosages_batch(np.ascontiguousarray(x.T))
    result = gwsel.fit(genotypes, y, l1_ratio=alpha, sample_weights=weights, mac=1, **GRID)

    losses, scores = np.empty((6, 4)), np.empty((6, N))
    for step, lam in enumerate(result.cv.LAMBDA):
        for fold in range(4):
            out = fold == FOLD
            intercept, beta = oracle(x[~out], y[~out], lam, alpha, family, weights[~out])
            eta, scores[step, out] = intercept + x[out] @ beta, (x[out] - x.mean(axis=0)) @ beta
            each = (y[out] - eta) ** 2 if family == "gaussian" else 2 * (np.logaddexp(0, eta) - y[out] * eta)
            losses[step, fold] = np.average(each, weights=weights[out])
    sizes = np.bincount(FOLD, weights)
    mean = np.average(losses, axis=1, weights=sizes)
    assert_allclose(result.cv.CV_LOSS, mean, rtol=1e-4)
    assert_allclose(result.cv.CV_SE, np.sqrt(np.average((losses.T - mean).T ** 2, 1, sizes) / 3), rtol=1e-2)
    intercept, beta = oracle(x, y, result.cv.LAMBDA[mean.argmin()], alpha, family, weights)
    assert_allclose(x @ beta_of(result, 120) + result.fixed.BETA[0], x @ beta + intercept, atol=2e-3)
    assert_allclose(result.oof.SCORE, scores[mean.argmin()] + x.mean(axis=0) @ beta, atol=5e-3)


@pytest.mark.parametrize("y", [Y, CASE], ids=["gaussian", "binomial"])
def test_the_default_path_ends_soon_after_its_minimum(y):
    result = gwsel.fit(COPIES, y, mac=1)
    assert 3 <= len(result.cv) - 1 - result.cv.CV_LOSS.argmin() <= 20
    assert result_violation(result, COPIES, y) < 1e-3
    assert result.summary["max_kkt_violation"] == pytest.approx(result_violation(result, COPIES, y), abs=2e-5)
    assert result.summary["out_of_fold"]["beats_covariates"]
    assert not any(line.startswith("Warning") for line in result.log)


def test_folds_of_a_binary_trait_are_stratified_and_the_auc_is_out_of_fold():
    result = gwsel.fit(COPIES, CASE, folds=5)
    assert np.ptp(pd.Series(CASE).groupby(result.oof.FOLD).sum()) <= 1
    by_fold = [roc_auc_score(CASE[part.index], part.SCORE) for _, part in result.oof.groupby("FOLD")]
    assert result.summary["out_of_fold"]["model"] == pytest.approx(np.mean(by_fold), abs=2e-3)


def test_the_one_standard_error_rule_and_a_list_of_alphas():
    result = gwsel.fit(COPIES, Y, l1_ratio="0.2,1", select="1se", fold_file=FOLD)
    cv, best = result.cv, result.cv.loc[result.cv.CV_LOSS.idxmin()]
    within = cv[(cv.L1_RATIO == best.L1_RATIO) & (cv.CV_LOSS <= best.CV_LOSS + best.CV_SE)]
    assert (result.summary["lambda"], result.summary["l1_ratio"]) == (within.LAMBDA.max(), best.L1_RATIO)
    assert cv.LAMBDA.is_monotonic_decreasing
    alone = gwsel.fit(COPIES, Y, l1_ratio=0.2, fold_file=FOLD)
    assert_allclose(cv.CV_LOSS[cv.L1_RATIO == 0.2], alone.cv.CV_LOSS, rtol=1e-4)


def test_an_empty_model_is_a_result(tmp_path):
    result = gwsel.fit(
        COPIES, np.random.default_rng(0).normal(size=N), lambdas=[10, 0.02], out=tmp_path / "o"
    )
    assert result.summary["n_selected"] == len(result.loci) == len(gwsel.load(tmp_path / "o").weights) == 0
    assert any("no better than the covariates alone" in line for line in result.log)


def test_a_minimum_at_the_end_of_the_users_grid_is_warned_of():
    result = gwsel.fit(COPIES, Y, n_lambda=3, lambda_min_ratio=0.7)
    assert any(line.startswith("Warning") and "last λ" in line for line in result.log)


def test_screen_top_chooses_inside_each_fold():
    age = X[:, 7] + np.random.default_rng(0).normal(size=N)
    result = gwsel.fit(COPIES, Y, covar=age, screen_top=10, lambdas=[1e-4], fold_file=FOLD, mac=1)

    def least_squares(rows):
        z = np.c_[np.ones(N), age]
        x, y = (values - z[rows] @ np.linalg.lstsq(z[rows], values)[0] for values in (X[rows], Y[rows]))
        top = np.sort(np.argsort(-np.abs(y @ x) / np.linalg.norm(x, axis=0))[:10])
        return top, np.c_[z, X[:, top]] @ np.linalg.lstsq(np.c_[z, X[:, top]][rows], Y[rows])[0]

    errors = [(Y - least_squares(fold != FOLD)[1])[fold == FOLD] for fold in range(4)]
    assert result.summary["cv_loss"] == pytest.approx(np.mean(np.square(errors)), rel=1e-3)
    assert set(result.weights.ID.astype(int)) <= set(least_squares(FOLD >= 0)[0])
    assert result.summary["screen_top"] == 10


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_trait_does_not_matter(unit):
    plain, scaled = (gwsel.fit(COPIES, (Y + 1000) * each, l1_ratio=0.5, **GRID) for each in (1, unit))
    assert_allclose(scaled.cv.CV_LOSS / unit**2, plain.cv.CV_LOSS, rtol=1e-4)
    assert_allclose(X @ beta_of(scaled, P) / unit, X @ beta_of(plain, P), atol=2e-3)


def test_general_predictors_and_dask_arrays_give_the_model_of_genotypes():
    expected = gwsel.fit(COPIES, Y, mac=1, **GRID)
    assert_same_model(gwsel.fit(da.from_array(COPIES, (100, 150)), Y, mac=1, **GRID), expected)
    assert_same_model(gwsel.fit(COPIES * np.geomspace(1e-4, 1e4, P) + 7, Y, **GRID), expected)


def test_penalty_factors_of_zero_give_least_squares():
    x = X[:, :30]
    result = gwsel.fit(COPIES[:, :30], Y, penalty_factors=np.zeros(30), mac=1)
    assert_allclose(
        [*result.fixed.BETA, *result.weights.BETA], np.linalg.lstsq(np.c_[np.ones(N), x], Y)[0], atol=1e-6
    )


def test_penalty_factors_of_100_give_the_same_path_at_a_hundredth():
    plain, heavy = (
        gwsel.fit(COPIES, Y, **GRID),
        gwsel.fit(COPIES, Y, penalty_factors=np.full(P, 100.0), **GRID),
    )
    assert_allclose(100 * heavy.cv.LAMBDA, plain.cv.LAMBDA, rtol=1e-6)
    assert_allclose(heavy.cv.CV_LOSS, plain.cv.CV_LOSS, rtol=1e-4)


@pytest.mark.parametrize("y", [Y, CASE], ids=["gaussian", "binomial"])
def test_whatever_is_constant_within_a_fold_or_throughout_keeps_its_name(y):
    copies = COPIES.copy()
    copies[:, 0], copies[:, 1], copies[:, 2] = 0, 1, np.arange(N) == 4
    covariates = pd.DataFrame({"once": np.arange(N) == 0, "age": np.sin(np.arange(N))}, dtype=float)
    covariates["site"] = np.where(FOLD == 1, "a", np.where(np.arange(N) % 5, "b", "c"))
    result = gwsel.fit(copies, y, covar=covariates, mac=0, **GRID)
    design = pd.get_dummies(covariates, prefix_sep="=")[result.fixed.TERM[1:]].to_numpy(float)
    assert list(result.fixed.TERM) == ["INTERCEPT", "once", "age", "site=b", "site=c"]
    assert result_violation(result, copies, y, design) < 1e-3


def test_keep_with_folds_is_a_file_of_only_those_samples(tmp_path):
    kept, names = np.arange(N) % 3 > 0, np.array([f"s{i}" for i in range(N)])
    whole, part = (
        write_bed(tmp_path / name, COPIES[rows], fid=names[rows], iid=names[rows])
        for name, rows in (("w", ...), ("p", kept))
    )
    pheno = pd.Series(Y, names)
    assert_same_model(gwsel.fit(whole, pheno, keep=list(names[kept])), gwsel.fit(part, pheno))


def test_sign_and_frequency_belong_to_the_effect_allele_despite_repeated_ids(tmp_path):
    prefix = write_bed(tmp_path / "a", 2 - COPIES, sid=["."] * P, iid=np.arange(N) // 2, fid=np.arange(N) % 2)
    flipped, plain = gwsel.fit(prefix, Y, mac=1, **GRID), gwsel.fit(COPIES, Y, mac=1, **GRID)
    assert list(flipped.weights.POS // 1000 - 1) == list(plain.weights.ID.astype(int))
    assert_allclose(flipped.weights.BETA, -plain.weights.BETA, atol=1e-3)
    assert_allclose(flipped.weights.FREQ, 1 - plain.weights.FREQ)


def test_the_same_seed_writes_the_same_tables_and_they_load(tmp_path):
    prefix = write_bed(
        tmp_path / "a", COPIES, iid=["NA", "007", *map(str, range(2, N))], sid=[f"0{j}" for j in range(P)]
    )
    results = [
        gwsel.fit(prefix, Y, seed=seed, out=tmp_path / name) for name, seed in (("x", 5), ("y", 5), ("z", 6))
    ]
    for path in tmp_path.glob("x.*.tsv"):
        assert path.read_bytes() == path.with_name("y" + path.name[1:]).read_bytes()
    assert not results[0].oof.FOLD.equals(results[2].oof.FOLD)
    loaded = gwsel.load(tmp_path / "x")
    for name in ("weights", "fixed", "cv", "oof", "loci"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(results[0], name), check_dtype=False, rtol=1e-12
        )


def test_components_and_stability_are_saved_and_a_later_run_may_use_the_components(tmp_path):
    prefix, out = write_bed(tmp_path / "a", COPIES), tmp_path / "o"
    first = gwsel.fit(prefix, Y, pcs=2, stability=10, out=out, **GRID)
    assert list(first.fixed.TERM) == ["INTERCEPT", "PC1", "PC2"]
    assert gwsel.load(out).stability.shape == first.stability.shape
    assert first.loci.STABILITY.max() > 0.7
    second = gwsel.fit(prefix, Y, covar=tmp_path / "o.pcs.tsv", out=out, **GRID)
    assert_same_model(first, second)
    assert (tmp_path / "o.pcs.tsv").exists()
    assert gwsel.load(out).stability is gwsel.load(out).pcs is None
    eta = second.predict(prefix, covar=tmp_path / "o.pcs.tsv")
    assert np.mean(Y - eta) == pytest.approx(0, abs=1e-6)


def test_export_does_not_overwrite_the_model(tmp_path):
    gwsel.fit(write_bed(tmp_path / "a", COPIES), Y, out=tmp_path / "o", **GRID)
    with pytest.raises(gwsel.InputError, match="is an input of this run"):
        gwsel.export(tmp_path / "o", tmp_path / "o.weights.tsv", genome_build="GRCh38")
