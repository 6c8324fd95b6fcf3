"""Odds and hazard ratios against the full likelihood, in the plain test and beside a background."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from gwsel.association.ascertainment import share_to_take
from gwsel.association.background import Background
from gwsel.association.marginal import association
from gwsel.cohort.model import Trait
from tests.association.test_marginal import cohort_of
from tests.support.cohorts import load, random_copies
from tests.support.oracle import imputed
from tests.support.survival import cox_keywords, onsets


def regression(trait, design):
    """The first column's effect and error, over the samples that have it."""
    own = ~np.isnan(design[:, 0])
    if trait.event is None:
        fit = sm.Logit(trait.values[own], sm.add_constant(design[own], prepend=False)).fit(disp=False)
    else:
        fit = sm.PHReg(trait.values[own], design[own], trait.event[own], ties="efron").fit()
    return fit.params[0], fit.bse[0]


def trait_of(family, risk, rng):
    if family == "binomial":
        return Trait("y", family, 1.0 * (risk + rng.logistic(size=len(risk)) > 1))
    table = onsets(risk)
    return Trait("y", family, table.time.to_numpy().round(3), table.event.to_numpy())


def background_of(trait, z, score):
    n = len(z)
    return Background(trait, np.ones(n), z[:, None], np.zeros(n), {}, score[None], is_plain=not score.any())


@pytest.mark.parametrize("family", ["binomial", "cox"])
@pytest.mark.parametrize("ratio", [0.1, 1.5, 4, 20])
def test_the_plain_effect_is_that_of_the_full_likelihood(family, ratio):
    rng, n = np.random.default_rng(0), 2000
    copies = np.where(rng.random((n, 1)) < 0.1, np.nan, rng.binomial(2, 0.2, (n, 1)))
    x = imputed(copies)[:, 0]
    trait = trait_of(family, np.log(ratio) * (x - 0.4) + 0.7 * (z := rng.normal(size=n) + x / 2), rng)
    beta, error, _ = background_of(trait, z, 0 * z).test(cohort_of(copies, z).matrix, np.zeros(1, int))[:, 0]
    expected, usual = regression(trait, np.c_[copies, z])
    assert beta == pytest.approx(expected, abs=0.25 * usual)
    assert error == pytest.approx(usual, rel=0.08)


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_a_background_keeps_the_scale_of_the_effects_and_narrows_their_errors(family):
    rng, n, copies = np.random.default_rng(1), 20_000, random_copies(20_000, 21, missing=0)
    z, score, effects = rng.normal(size=n), 1.5 * rng.normal(size=n), np.r_[1.5, np.full(20, 0.2)]
    trait = trait_of(family, (copies - copies.mean(axis=0)) @ effects + score + z / 2, rng)
    matrix, blocks = cohort_of(copies, z).matrix, np.zeros(21, int)
    mixed, plain = (background_of(trait, z, each).test(matrix, blocks) for each in (score, 0 * z))
    assert mixed[0, 0] == pytest.approx(plain[0, 0], rel=0.04)
    assert mixed[0, 1:].mean() == pytest.approx(plain[0, 1:].mean(), rel=0.08)
    assert (mixed[1] < 0.92 * plain[1]).all()


def test_heavy_ties_in_time_do_not_deflate_the_test():
    table = onsets(np.zeros(500), followed=100)
    table["time"] = np.ceil(table.time).clip(upper=2)
    p = association(load(random_copies(500, 3000), **cox_keywords(table))).P
    assert stats.chi2.isf(p, 1).mean() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("prevalence", "least", "most"), [(0.5, 0.8, 1), (0.01, 0, 0.45)])
def test_oversampled_cases_keep_most_of_their_background(prevalence, least, most):
    rng, n = np.random.default_rng(2), 2000
    parts = rng.standard_normal((8, int(n / prevalence)), np.float32)
    order = np.argsort(-(parts.sum(axis=0) + 4 * rng.normal(size=parts.shape[1])))
    samples = np.r_[order[:n], rng.choice(order[n:], n, replace=False)]
    trait = Trait("y", "binomial", 1.0 * (np.arange(2 * n) < n))
    covariates = background_of(trait, rng.normal(size=2 * n), np.zeros(2 * n)).adjustment
    assert least <= share_to_take(parts[None, :, samples].astype(float), covariates) <= most
