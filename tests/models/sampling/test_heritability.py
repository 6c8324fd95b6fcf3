"""The heritability from resemblance, against the truth and against PCGC regression on the whole kinship matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from gwsel.cohort.model import Trait
from gwsel.genotypes.matrix import DenseMatrix
from gwsel.ld.genome import Genome
from gwsel.models.families import family_of
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import Training
from gwsel.models.sampling.heritability import heritability
from gwsel.models.sampling.resemblance import resemblance

N, P = 2000, 220


def estimate(x, trait, prevalence=None, families=None, n_chromosomes=22, covariates=0):
    rng, family = np.random.default_rng(0), family_of(trait, np.ones(len(x)))
    fixed = FixedEffects(rng.normal(size=(len(x), covariates)), family)
    training = Training(DenseMatrix.of(x), family, fixed, x.std(axis=0), x.std(axis=0))
    places = pd.DataFrame({"CHROM": (1 + np.arange(x.shape[1]) % n_chromosomes).astype(str), "POS": 1})
    families = np.arange(len(x)) if families is None else families
    found = resemblance(training, Genome.of(places), families, np.ones(x.shape[1]), rng)
    return heritability(training, found, np.array([0.3]), prevalence)


def with_genetic_values(rng, genetic, p):
    """Standard normal predictors, given their standardised sum."""
    x = rng.normal(size=(len(genetic), p))
    return x - x.mean(axis=1, keepdims=True) + genetic[:, None] / p**0.5


def rare_disease(seed, p):
    """Half are cases, at a prevalence of 1% and a heritability of 0.5."""
    rng, cases = np.random.default_rng(seed), np.arange(N) % 2
    liability = norm.isf(np.where(cases, rng.uniform(0, 0.01, N), rng.uniform(0.01, 1, N)))
    return with_genetic_values(rng, (liability + rng.normal(size=N)) * 0.5**0.5, p), Trait(
        "y", "binomial", 1.0 * cases
    )


@pytest.mark.parametrize(("p", "n_chromosomes"), [(P, 22), (40, 1)])
def test_a_rare_disease_with_half_cases(p, n_chromosomes):
    found = [estimate(*rare_disease(seed, p), 0.01, n_chromosomes=n_chromosomes) for seed in range(6)]
    shares, lows, highs = np.transpose(found)
    assert shares.mean() == pytest.approx(0.5, abs=0.05)
    assert np.sum((lows < 0.5) & (highs > 0.5)) >= 5 and max(highs - lows) < 0.2


def test_it_agrees_with_pcgc_regression():
    x, trait = rare_disease(0, P)
    standard, signs = (x - x.mean(axis=0)) / x.std(axis=0), 2 * trait.values - 1
    kinship = np.triu(standard @ standard.T / P, 1)
    expected = (
        signs @ kinship @ signs / np.sum(kinship**2) * (0.01 * 0.99 / norm.pdf(norm.isf(0.01))) ** 2 / 0.25
    )
    assert estimate(x, trait, 0.01)[0] == pytest.approx(expected, abs=0.03)


def test_survival_among_relatives_who_share_a_frailty():
    rng, homes, shares = np.random.default_rng(2), np.arange(N) // 8, []
    x = (rng.normal(size=(N, P)) + rng.normal(size=(N // 8, P))[homes]) * 0.5**0.5
    for _ in range(8):
        genetic = x @ rng.normal(size=P)
        times = rng.exponential(np.exp(1.5 * genetic / genetic.std() + 0.8 * rng.normal(size=N // 8)[homes]))
        shares.append(
            estimate(x, Trait("y", "cox", np.minimum(times, 1), 1.0 * (times < 1)), families=homes)[0]
        )
    assert np.mean(shares) == pytest.approx(1.5**2 / (1.5**2 + 0.8**2 + np.pi**2 / 6), abs=0.05)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_without_genetics_the_interval_reaches_zero_in_a_small_sample_with_many_covariates(family):
    rng, lows = np.random.default_rng(3), []
    x, homes = rng.normal(size=(300, 1000)) + rng.normal(size=(100, 1000)).repeat(3, 0), np.arange(300) // 3
    for _ in range(20):
        values = rng.normal(size=300) + rng.normal(size=100)[homes]
        trait = Trait("y", family, values if family == "gaussian" else 1.0 * (values > 0))
        lows.append(estimate(x, trait, families=homes, covariates=20)[1])
    assert np.count_nonzero(lows) <= 2
