"""The sampler's posterior against exact enumeration, and what each chain may see."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import norm

from gwsel.genotypes.matrix import DenseMatrix
from gwsel.ld import blocks, contrasts
from gwsel.models.problem import make_trainings
from gwsel.models.sampling import chain, prior
from gwsel.models.sampling.sampler import Sampler, posterior_means
from tests.support.cohorts import load
from tests.support.oracle import imputed, linked_copies, trait_of

N = 400
AGE = np.random.default_rng(5).normal(size=N)


def everyone(cohort):
    return make_trainings(cohort, [np.ones(cohort.matrix.n_samples, bool)])


@pytest.fixture
def fixed_prior(monkeypatch):
    """Every class keeps odds of 0.2."""
    monkeypatch.setattr(prior.Prior, "learn", lambda own, *_: own.coefficients.put(own._places, np.log(0.2)))


def run(sampler, n_sweeps):
    """The first chain's mean effects and chances, and its prior: each class's odds, and its variances per copy."""
    for sweep in range(n_sweeps):
        if sweep == 20:
            sampler.forget()
        sampler.sweep()
    first = sampler.chains[0]
    variances = first.training.deviations.astype(float) ** 2
    sizes = first.unit**2 * (variances / variances.mean()) ** 0.6 / variances
    odds = np.exp(sampler.layout.split(first.prior.coefficients)[0])
    return (
        sampler.beta(0),
        first.chances / sampler.n_averaged,
        odds,
        np.outer(sampler.layout.variances, sizes),
    )


def enumerate_posterior(x, y, covariates, odds, variances):
    """Over every assignment of classes, and a grid of the noise's variance. It and the covariates have flat priors."""
    x, y = (each - covariates @ np.linalg.lstsq(covariates, each)[0] for each in (x, y))
    p, noises = x.shape[1], y.var() * np.linspace(0.4, 1.4, 60)
    kinds = np.array(list(product(range(len(odds) + 1), repeat=p)))
    roots = np.sqrt(np.vstack([np.zeros(p), variances]))[kinds, np.arange(p)]
    values, vectors = np.linalg.eigh(roots[:, :, None] * (x.T @ x) * roots[:, None])
    pulls, totals = np.einsum("mjk,mj->mk", vectors, roots * (x.T @ y)), values + noises[:, None, None]
    logs = (
        np.log(np.vstack([np.ones(p), odds * np.ones(p)]))[kinds, np.arange(p)].sum(axis=1)
        - np.log(totals).sum(axis=2) / 2
    )
    logs -= (len(y) - covariates.shape[1] - p) / 2 * np.log(noises[:, None])
    logs -= (y @ y - (pulls**2 / totals).sum(axis=2)) / (2 * noises[:, None])
    weights = softmax(logs)
    means = np.einsum("mjk,mk->mj", vectors, np.einsum("sm,smk->mk", weights, pulls / totals)) * roots
    return means.sum(axis=0), weights.sum(axis=0) @ (kinds > 0)


@pytest.mark.parametrize(("block", "n_sweeps"), [(256, 500), (4, 1000)])
def test_the_posterior_matches_exact_enumeration(fixed_prior, monkeypatch, block, n_sweeps):
    monkeypatch.setattr(blocks, "BLOCK", block)
    monkeypatch.setattr(chain, "ROUNDS", 40)
    monkeypatch.setattr(contrasts, "_MOST_LEFT", 0)
    rng, copies = np.random.default_rng(3), linked_copies(N, 6, seed=3)
    # A near copy of a causal variant, and a covariate that stands in for part of another.
    copies[:, 1] = np.where(rng.random(N) < 0.97, copies[:, 0], copies[:, 1])
    x = imputed(copies)
    age = AGE + x[:, 4]
    y = 0.6 * x[:, 0] - 0.25 * x[:, 4] + age + rng.normal(size=N)
    trainings = everyone(load(copies, pheno=y, covar=age, mac=1))
    beta, chances, odds, variances = run(Sampler(trainings, seed=1), n_sweeps)
    covariates = np.column_stack([np.ones(N), age])
    exact_beta, exact_chances = enumerate_posterior(x, y, covariates, odds[:, None], variances)
    assert 0.2 < exact_chances.min() < 0.3 < 0.7 < exact_chances.max() < 0.8
    assert_allclose(chances, exact_chances, atol=0.015)
    assert_allclose(beta, exact_beta, atol=0.008)


def test_the_posterior_with_contrasts_matches_exact_enumeration(fixed_prior, monkeypatch):
    """The trait follows the difference of two near copies, of which neither alone says anything."""
    monkeypatch.setattr(chain, "ROUNDS", 10)
    rng = np.random.default_rng(4)
    x = rng.binomial(2, 0.4, (N, 3)).astype(float)
    x[:, 1] = np.where(rng.random(N) < 0.93, x[:, 0], x[:, 1])
    y = 0.7 * (x[:, 0] - x[:, 1]) + rng.normal(size=N)
    sampler = Sampler(everyone(load(x, pheno=y)), seed=1)
    beta, _, odds, variances = run(sampler, 600)
    # Each of the two less its ridge regression on the other variants, over the root of what that leaves.
    ridged = np.corrcoef(x.T) + contrasts._RIDGE * np.eye(3)
    inverse = np.linalg.inv(ridged)
    weights = inverse[:, :2] / np.sqrt(inverse.diagonal()[:2]) / x.std(axis=0)[:, None]
    wider, own_odds = sampler.chains[0].prior.beliefs()[1].classes
    exact, _ = enumerate_posterior(
        np.hstack([x, x @ weights]),
        y,
        np.ones((N, 1)),
        np.column_stack([odds] * 3 + [own_odds] * 2),
        np.column_stack([variances, *[wider * y.var() / N] * 2]),
    )
    assert exact[3:] @ weights[0] > 0.15
    assert_allclose(beta, exact[:3] + weights @ exact[3:], atol=0.02)


@pytest.mark.parametrize(("frequency", "effect"), [(0.3, 0.5), (0.02, 4.0)])
def test_a_logistic_posterior_matches_quadrature(fixed_prior, frequency, effect):
    """The second variant is rare and all but decides a rare disease, so its curvature is far from the null's."""
    n, rng = 3000, np.random.default_rng(0)
    x = rng.binomial(2, frequency, n).astype(float)
    y = (rng.random(n) < expit(effect * x - 4)).astype(float)
    trainings = everyone(load(x[:, None], pheno=y, mac=1))
    (beta,), (chance,), odds, variances = run(Sampler(trainings, seed=1), 400)
    effects, intercepts = np.linspace(-3, 7, 1001), np.linspace(-6, -2, 201)[:, None]
    logs = sum(
        y[x == k].sum() * (eta := intercepts + k * effects) - np.sum(x == k) * np.logaddexp(0, eta)
        for k in range(3)
    )
    likelihood = softmax(logs).sum(axis=0)
    slab = odds @ norm.pdf(effects, scale=np.sqrt(variances)) * likelihood * 0.01
    total = slab.sum() + likelihood[300]
    mean = slab @ effects / total
    # The sampler's model of the loss is quadratic, so it is close and not exact.
    assert beta == pytest.approx(mean, abs=0.3 * np.sqrt(slab @ effects**2 / total - mean**2))
    assert chance == pytest.approx(slab.sum() / total, abs=0.03)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_chain_does_not_see_the_trait_of_the_samples_that_it_holds_out(family):
    copies, seen = linked_copies(N, 600), np.arange(N) % 5 > 0
    cohort = load(copies, pheno=trait_of(copies, family), covar=AGE, mac=1)
    values = np.where(seen, cohort.trait.values, np.roll(cohort.trait.values, 5))
    one, other = (
        posterior_means(make_trainings(each, [seen, np.ones(N, bool)]), 6, seed=1)
        for each in (cohort, replace(cohort, trait=replace(cohort.trait, values=values)))
    )
    assert_array_equal(one[0], other[0])
    assert not np.allclose(one[1], other[1])


def test_a_contrast_of_samples_that_outweigh_the_others_stays_stable():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.binomial(2, 0.4, (N, 10)), 4, axis=1).astype(float)
    x[:6] = rng.binomial(2, 0.4, (6, 40))
    weights = np.where(np.arange(N) < 6, 30.0, 1)
    sampler = Sampler(everyone(load(x, pheno=rng.normal(size=N), sample_weights=weights)), seed=1)
    assert sampler.contrasts is not None
    assert np.abs(run(sampler, 40)[0]).max() < 1


def test_blocks_that_ancestry_ties_together_take_turns(monkeypatch):
    """Moved at once, every block would explain the whole difference between the populations."""
    monkeypatch.setattr(blocks, "BLOCK", 8)
    rng, group = np.random.default_rng(0), np.arange(N) % 2
    copies = rng.binomial(2, rng.uniform(0.1, 0.9, (2, 2000))[group]).astype(float)
    y = 3 * group + rng.normal(size=N)
    sampler = Sampler(everyone(load(copies, pheno=y)), seed=1)
    for _ in range(12):
        sampler.sweep()
    beta = sampler.chains[0].beta(sampler.chains[0].effects)
    assert sampler.n_waves > 16
    assert np.mean(copies[1::2] @ beta) - np.mean(copies[::2] @ beta) == pytest.approx(
        y[1::2].mean() - y[::2].mean(), abs=0.35
    )
    assert chain.Draw(*sampler.draws[-1][0]).error_variance < 1.3


def test_only_the_general_predictors_that_move_are_copied(monkeypatch):
    values = np.random.default_rng(0).normal(size=(N, 600))
    cohort = load(values, pheno=values[:, 0] + AGE)
    sampler, sizes, gather = Sampler(make_trainings(cohort, [np.ones(N)]), 1), [], DenseMatrix.gather
    monkeypatch.setattr(DenseMatrix, "gather", lambda *given: sizes.append(len(given[1])) or gather(*given))
    sampler.sweep()
    assert 0 < sum(sizes) < 300
    assert sampler.beta(0)[0] == pytest.approx(1, abs=0.2)


MOVE = """
import numpy as np
from gwsel.kernels.gibbs import ONE, Beliefs, F, Wave, move, stream_of

rng, k = np.random.default_rng(0), 200
ld = np.rint(ONE * 0.9 ** abs(np.arange(k) - np.arange(k)[:, None])).astype(np.int16)
wave = Wave(np.arange(k), np.array([0, k]), np.array([0]), ld.ravel())
classes, logs = np.array([[0.1, 1, 10], [0.1, 0.05, 0.01]], F), rng.normal(size=k).astype(F)
beliefs = Beliefs(classes, 0.3, logs, np.zeros((2, 0), F), np.zeros((0, k), F))
results = move(wave, beliefs, np.ones(k, F), F(6 / ONE) * ld[50], np.zeros(k, F), 4, stream_of(rng))
print([np.asarray(each).tolist() for each in results], len(move.stats.cache_hits))
"""


def test_the_run_that_compiles_the_kernels_draws_as_later_ones_do(tmp_path):
    command, environment = [sys.executable, "-c", MOVE], os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output(command, env=environment).rsplit(maxsplit=1) for _ in range(2))
    assert first[0] == second[0]
    assert (first[1], second[1]) == (b"0", b"1")
