from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from gwsel.association.marginal import association
from tests.support.cohorts import load, random_copies


def cohort_of(copies, y, covariates=None, weights=None):
    covar = None if covariates is None else pd.DataFrame(covariates).add_prefix("z")
    cohort = load(copies, pheno=y, covar=covar, mac=1)
    assert cohort.matrix.n_variants == copies.shape[1]
    return cohort if weights is None else replace(cohort, weights=weights / weights.mean())


def imputed(copies):
    return np.where(np.isnan(copies), np.nanmean(copies, axis=0), copies)


def rare_copies(rng, n, p, least, most):
    copies = np.zeros((p, n), np.int8)
    for row, count in zip(copies, rng.integers(least, most + 1, p), strict=True):
        row[rng.choice(n, count, replace=False)] = 1
    return copies.T


@pytest.mark.parametrize("as_predictors", [False, True])
def test_quantitative_is_least_squares_with_an_offset(as_predictors):
    rng, copies = np.random.default_rng(0), random_copies(150, 30) * (1.7 if as_predictors else 1)
    x, z, offset = imputed(copies), rng.normal(size=(150, 3)), rng.normal(size=150)
    z[:, 0] = x[:, 4] + 0.01 * z[:, 0]
    y = 1e4 + x[:, 0] + z[:, 1] + offset + rng.normal(size=150)
    columns = (x if as_predictors else copies).T
    fits = [sm.OLS(y - offset, np.c_[column, z, np.ones(150)], missing="drop").fit() for column in columns]
    table = association(cohort_of(copies, y, z), offset)
    np.testing.assert_allclose(table.SE, [fit.bse[0] for fit in fits], rtol=1e-5)
    np.testing.assert_allclose(table.BETA / table.SE, [fit.tvalues[0] for fit in fits], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(table.P, [fit.pvalues[0] for fit in fits], rtol=1e-4)


def test_a_near_perfect_fit_keeps_its_digits_and_a_covariate_has_no_test():
    rng, x = np.random.default_rng(1), random_copies(2000, 5, missing=0)
    y = x[:, 0] + 1e-4 * rng.normal(size=2000)
    table = association(cohort_of(x, y, x[:, [1]]))
    fit = sm.OLS(y, np.column_stack([x[:, :2], np.ones(2000)])).fit()
    assert table.SE[0] == pytest.approx(fit.bse[0], rel=1e-5)
    assert table.P[0] == 0 and 7000 < table.NEG_LOG10_P[0] < 8000
    assert table.isna().all(axis=1).tolist() == [False, True, False, False, False]


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_subset_gives_the_same_rows(is_binary):
    rng, copies = np.random.default_rng(2), random_copies(400, 60)
    y = imputed(copies)[:, 7] + rng.normal(size=400)
    cohort = cohort_of(copies, (y > y.mean()).astype(int) if is_binary else y)
    subset = np.array([40, 7, 8])
    np.testing.assert_allclose(association(cohort, None, subset), association(cohort).take(subset), rtol=1e-5)
    assert association(cohort, None, subset[:0]).shape == (0, 4)


def plain_saddlepoint(x, y, mu):
    """Two-sided p-value and Firth's estimate, from the whole cumulant generating function."""
    eta, score = special.logit(mu), x @ (y - mu)

    def gap(t, target, firth):
        p = special.expit(eta + t * x)
        return (
            x @ (p - mu) - target - firth * (x**3 * (1 - 2 * p)) @ (p * (1 - p)) / (2 * x**2 @ (p * (1 - p)))
        )

    total = 0
    for target in (score, -score):
        t = optimize.brentq(gap, -200, 200, (target, 0))
        p = special.expit(eta + t * x)
        w = np.sqrt(2 * (t * target - np.sum(np.log(1 - mu + mu * np.exp(t * x)) - t * x * mu)))
        total += stats.norm.sf(w + np.log(abs(t) * np.sqrt(x**2 @ (p * (1 - p))) / w) / w)
    return total, optimize.brentq(gap, -15, 15, (score, 1))


def test_binary_is_the_score_test_with_saddlepoint_tails():
    rng, n = np.random.default_rng(3), 3000
    x = np.column_stack([random_copies(n, 40, missing=0), rare_copies(rng, n, 40, 20, 80)])
    z, offset = sm.add_constant(rng.normal(size=(n, 2))), 0.3 * rng.normal(size=n)
    risk = -3.5 + z[:, 1] + offset + x[:, :4] @ [0.7, -0.5, 0.3, 0.2] + 2 * x[:, 40:50].sum(axis=1)
    y = (rng.random(n) < special.expit(risk)).astype(int)
    table = association(cohort_of(x, y, z[:, 1:]), offset)
    null = sm.GLM(y, z, sm.families.Binomial(), offset=offset).fit(tol=1e-12)
    mu, n_tails = null.fittedvalues, 0
    for column, row in zip(x.T, table.itertuples(), strict=True):
        adjusted = sm.WLS(column, z, mu * (1 - mu)).fit().resid
        chi_square = (adjusted @ (y - mu)) ** 2 / (adjusted**2 @ (mu * (1 - mu)))
        if chi_square < 1:
            assert pytest.approx(stats.chi2.sf(chi_square, 1), rel=1e-4) == row.P
        elif chi_square > 4:
            p, beta = plain_saddlepoint(adjusted, y, mu)
            assert pytest.approx(p, rel=2e-3, abs=0) == row.P
            assert pytest.approx(beta, abs=0.3 * row.SE) == row.BETA
            assert row.P < 5e-8 or abs(row.BETA / row.SE) <= stats.norm.isf(row.P / 2) + 1e-6
            n_tails += 1
    assert n_tails >= 12


@pytest.mark.parametrize(("carriers", "affected"), [(10, 2), (10, 5), (10, 10), (40, 6), (400, 0), (400, 30)])
def test_rare_variant_agrees_with_the_exact_test_and_haldanes_odds_ratio(carriers, affected):
    n, cases = 10_000, 200
    x, y = np.arange(n)[:, None] < carriers, np.zeros(n, int)
    y[:affected] = y[n - cases + affected :] = 1
    cells = np.array([[affected, carriers - affected], [cases - affected, n - carriers - cases + affected]])
    row = association(cohort_of(x.astype(np.int8), y)).iloc[0]
    counts, mean = np.arange(cases + 1), carriers * cases / n
    exact = stats.hypergeom.pmf(counts, n, cases, carriers)[abs(counts - mean) >= abs(affected - mean)].sum()
    # The normal curve is off by up to 90 orders of magnitude here.
    assert pytest.approx(-np.log10(exact), abs=0.7) == row.NEG_LOG10_P
    haldane = np.sum(np.log(cells + 0.5) * [[1, -1], [-1, 1]])
    if affected:
        assert pytest.approx(haldane, abs=0.1) == row.BETA
    else:
        # The likelihood has no maximum, and the covariates stay on their path at the null: it shrinks more.
        assert haldane < row.BETA < 0.8 * haldane


def test_a_variant_that_separates_the_classes_has_a_finite_test():
    y = np.arange(60) % 2
    row = association(cohort_of(2.0 * y[:, None], y)).iloc[0]
    assert pytest.approx(59 * np.log10(2), abs=1.5) == row.NEG_LOG10_P
    assert 0 < row.SE < row.BETA < 10


def assert_calibrated(p):
    for level in (0.01, 0.001):
        expected = level * len(p)
        assert 0.5 * expected - 3 * expected**0.5 < (p < level).sum() < 1.15 * expected + 3 * expected**0.5


def null_p_values(rng, n, least, most, draw):
    base, p = cohort_of(rare_copies(rng, n, 2500, least, most), np.arange(n) % 2), []
    for _ in range(16):
        z = rng.normal(size=n)
        family, y, weights = draw(z)
        trait = replace(base.trait, family=family, values=y.astype(float))
        cohort = replace(
            base, trait=trait, covariates=pd.DataFrame({"z": z}), weights=weights / weights.mean()
        )
        p.append(association(cohort).P)
    return np.concatenate(p)


def test_calibrated_with_rare_variants_and_few_cases():
    rng, n = np.random.default_rng(4), 4000

    def draw(z):
        return "binomial", rng.random(n) < special.expit(-4 + 0.5 * z), np.ones(n)

    assert_calibrated(null_p_values(rng, n, 10, 50, draw))


@pytest.mark.parametrize("kind", ["sampling", "precision", "binary", "oversampled cases"])
def test_calibrated_with_sample_weights(kind):
    rng, n = np.random.default_rng(5), 1500

    def draw(z):
        weights, noise = rng.lognormal(0, 0.7, n), rng.normal(size=n)
        if kind in ("sampling", "precision"):
            return "gaussian", z + noise / (weights**0.5 if kind == "precision" else 1), weights
        y = rng.random(n) < special.expit(-1.5 + 0.5 * z)
        return "binomial", y, weights * np.where(y, 1, 20 if kind == "oversampled cases" else 1)

    assert_calibrated(null_p_values(rng, n, 100, 400, draw))


def test_weighted_effects_are_weighted_least_squares():
    rng, x = np.random.default_rng(6), random_copies(200, 10, missing=0)
    y, z, weights = x[:, 0] + rng.normal(size=200), rng.normal(size=(200, 2)), rng.uniform(0.1, 3, 200)
    fits = [sm.WLS(y, np.column_stack([column, z, np.ones(200)]), weights).fit() for column in x.T]
    table = association(cohort_of(x, y, z, weights))
    np.testing.assert_allclose(table.BETA, [fit.params[0] for fit in fits], atol=1e-6)


@pytest.mark.parametrize("is_binary", [False, True])
def test_nearly_equal_weights_change_next_to_nothing(is_binary):
    rng, x = np.random.default_rng(7), random_copies(2000, 50)
    y, z = 0.3 * imputed(x)[:, 0] + rng.normal(size=2000), rng.normal(size=(2000, 1))
    y = (y > 1).astype(int) if is_binary else y
    weighted = association(cohort_of(x, y, z, 1 + 1e-6 * rng.random(2000)))
    np.testing.assert_allclose(weighted.NEG_LOG10_P, association(cohort_of(x, y, z)).NEG_LOG10_P, 1e-2, 1e-4)
