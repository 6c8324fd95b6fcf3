"""Tests of variants that lack calls, against the same test of the samples that have them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from gwsel.association.called import Callers
from gwsel.association.marginal import association
from gwsel.cohort.model import Trait
from gwsel.models.adjustment import Adjustment
from gwsel.models.families import family_of
from tests.association.test_marginal import cohort_of, rare_copies
from tests.support.cohorts import encoded, load, random_copies
from tests.support.survival import cox_keywords, onsets


@pytest.mark.parametrize("are_dosages", [False, True])
def test_least_squares_of_the_called_samples_beside_a_covariate_that_is_constant_there(are_dosages):
    rng, copies = np.random.default_rng(0), random_copies(203, 12, missing=0.2)
    batch, z = np.arange(203) % 3 == 0, rng.normal(size=203)
    copies[~batch, :6] = np.nan
    if are_dosages:
        copies = np.round(127 * (0.8 * copies + 0.2 * rng.random(copies.shape))) / 127
    y = np.where(
        np.arange(203) % 10, z + batch * (2 + 3 * rng.normal(size=203)) + rng.normal(size=203), np.nan
    )
    matrix = encoded(copies, np.flatnonzero(~np.isnan(y)))
    table = association(replace(cohort_of(copies, y, np.c_[z, batch]), matrix=matrix))
    for variant, row in table.iterrows():
        design = np.c_[copies[:, variant], z, batch, np.ones(203)][:, : 3 + (variant >= 6)]
        fit = sm.OLS(y, design, missing="drop").fit()
        assert pytest.approx([fit.params[0], fit.bse[0], fit.pvalues[0]], 1e-4) == [row.BETA, row.SE, row.P]


def test_least_squares_of_the_called_samples_beside_many_covariates():
    rng, copies = np.random.default_rng(1), random_copies(300, 8, missing=0.3)
    z = np.c_[rng.normal(size=(300, 60)), np.nan_to_num(copies[:, :2]) + rng.normal(size=(300, 2))]
    y = z[:, 55:].sum(axis=1) + rng.normal(size=300)
    table = association(replace(cohort_of(copies, y, z), matrix=encoded(copies, np.arange(300))))
    for variant, row in table.iterrows():
        fit = sm.OLS(y, np.c_[copies[:, variant], z, np.ones(300)], missing="drop").fit()
        assert pytest.approx([fit.params[0], fit.bse[0]], 1e-4, abs=1e-6) == [row.BETA, row.SE]


@pytest.mark.parametrize("family", ["binomial", "cox"])
@pytest.mark.parametrize("shift", [-2.5, 2.5])
def test_an_array_whose_samples_differ_in_risk_gets_their_own_test(family, shift):
    rng, n = np.random.default_rng(1), 2400
    copies = np.c_[random_copies(n, 150, missing=0), rare_copies(rng, n, 150, 60, 120)]
    own, z = np.arange(n) < 800, rng.normal(size=(n, 1))
    copies[~own] = np.nan
    risk = 0.4 * z[:, 0] + shift * (own - 0.5) - 1.5

    def tests(samples):
        if family == "cox":
            keywords = cox_keywords(onsets(risk)[samples])
        else:
            keywords = {"pheno": 1 * (risk + np.random.default_rng(2).logistic(size=n) > 0)[samples]}
        return association(load(copies[samples], covar=z[samples], mac=1, **keywords))

    merged, alone = tests(slice(None)), tests(own)
    z_merged, z_alone = (stats.norm.isf(each.P / 2) for each in (merged, alone))
    assert np.mean(z_merged**2) == pytest.approx(np.mean(z_alone**2), rel=0.06)
    assert np.abs(z_merged - z_alone)[z_alone > 2.2].max() < 0.3
    assert np.median(merged.SE / alone.SE) == pytest.approx(1, abs=0.1)


def test_a_variant_whose_called_samples_are_all_alike_or_too_few_has_no_test():
    copies, y = random_copies(100, 3, missing=0), np.arange(100) % 2
    copies[y == 1, 0], copies[:, 1] = np.nan, np.r_[0, 1, 2, [np.nan] * 97]
    z = np.random.default_rng(3).normal(size=(100, 2))
    assert association(cohort_of(copies, y, z)).isna().all(axis=1).tolist() == [True, True, False]
    assert association(cohort_of(copies, 2.5 * y + 3, z)).isna().all(axis=1).tolist() == [True, True, False]


@pytest.mark.parametrize("n_covariates", [3, 30])
def test_a_trait_that_is_constant_among_the_called_samples_has_no_test(n_covariates):
    rng, copies = np.random.default_rng(0), random_copies(2501, 50, missing=0.02)
    copies[:25], y = np.nan, np.r_[1 + rng.random(25), np.zeros(2476)]
    cohort = cohort_of(copies, y, rng.normal(size=(2501, n_covariates)))
    assert association(replace(cohort, matrix=encoded(copies, np.arange(2501)))).P.isna().all()


@pytest.mark.parametrize("rank", [3, 40])
def test_the_residual_of_a_sample_without_curvature_counts(rank):
    rng, copies = np.random.default_rng(2), random_copies(500, 6, missing=0.1)
    curvature, residual = (np.arange(500) >= 100) / 400, rng.normal(size=500) / 500
    own = Adjustment(residual, curvature, np.zeros((0, 500)), partial(np.multiply, curvature))
    own = own.beside(rng.normal(size=(rank, 500)))
    own, matrix = replace(own, residual=own.cleared(residual)), encoded(copies, np.arange(500))
    family = family_of(Trait("t", "binomial", np.arange(500) % 2.0), np.ones(500))
    found = Callers(family, own, np.ones(500)).of(matrix, own.scores(matrix, np.float64))
    for variant, values in enumerate(matrix.decode(np.arange(6))):
        basis = own.basis * ~np.isnan(copies[:, variant])
        left = values - np.linalg.solve(basis * curvature @ basis.T, basis * curvature @ values) @ basis
        assert found.score[variant] == pytest.approx(left @ own.residual, 1e-4)
