"""Unpenalised fits, against plain NumPy."""

import numpy as np
import pytest

from gwsel.models.problem import make_trainings
from gwsel.models.regression import refit
from tests.support.cohorts import load
from tests.support.oracle import imputed, linked_copies, trait_of


@pytest.mark.parametrize("size", [0, 7, 270])
def test_the_weighted_products_of_all_terms_with_and_without_a_pass(size):
    rng, copies = np.random.default_rng(size), linked_copies(600, 280)
    cohort = load(copies, pheno=trait_of(copies), covar=rng.normal(size=(600, 2)), mac=0)
    (training,) = make_trainings(cohort, [np.arange(600) % 5 > 0])
    fit, x, weights = refit(training, rng.permutation(280)[:size]), imputed(copies), rng.random(600)
    terms = np.vstack([training.fixed.basis, (x - x.mean(axis=0)).T[fit.variants]])
    assert len(fit.variants) > 0.95 * size - 1
    np.testing.assert_allclose(fit.gram(weights), terms * weights @ terms.T, atol=1e-9)
