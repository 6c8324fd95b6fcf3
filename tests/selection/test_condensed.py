"""Fits on stand-ins, against those on the samples themselves."""

import numpy as np
import pytest

import gwsel
from gwsel.selection import condensed
from gwsel.selection.choice import Validation
from gwsel.selection.folds import Folds
from tests.support.cohorts import load
from tests.support.oracle import assert_same_model, linked_copies, trait_of

N, P = 6000, 40
RNG = np.random.default_rng(0)
COPIES = linked_copies(N, P)
COPIES[:, 5], COPIES[:, 9] = COPIES[:, 4], np.arange(N) == 0
# The last covariate is constant in the fit that holds its one carrier out.
Z = np.column_stack([RNG.normal(1e4, 1000, N), RNG.normal(size=N), np.arange(N) == 7])
Y = trait_of(COPIES) + Z[:, 1]


def allow(monkeypatch):
    monkeypatch.setattr(condensed, "_FEWEST_SAMPLES", 0)
    monkeypatch.setattr(condensed, "_SAMPLES_AT_ONCE", 700)


def test_any_model_has_the_same_losses_and_gradients(monkeypatch):
    allow(monkeypatch)
    cohort = load(COPIES, pheno=Y + 1e5, covar=Z, sample_weights=RNG.uniform(0.2, 3, N), mac=0)
    folds = Folds(["a", "b"], [np.arange(0, N, 3), np.arange(1, N, 3)])
    real, beta = Validation.of(cohort, folds, seen=np.arange(N) < 5000), RNG.normal(size=P)
    few = condensed.condensed(real, 1 << 30)
    assert few.full.matrix.n_samples == 3 * (P + 5)

    def figures(validation):
        score = validation.full.matrix.dot(beta[None], np.float64)[0]
        fits = [each.fixed.at(each.null.eta + score, each.null.gamma) for each in validation.trainings]
        gradients = validation.full.matrix.tdot(np.array([each.residual for each in fits]), dtype=np.float64)
        losses = validation.losses([each.eta for each in fits])
        return np.hstack([*gradients, *(each.gamma for each in fits), [each.loss for each in fits], losses])

    np.testing.assert_allclose(figures(few), figures(real), rtol=1e-8, atol=1e-8)
    assert condensed.condensed(real, 1 << 10) is real


@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.5}, {"method": "relaxed"}, {"method": "adaptive"}], ids=str
)
def test_a_fit_is_the_same_model(monkeypatch, options):
    expected = gwsel.fit(COPIES, Y, covar=Z[:, :2], folds=3, **options)
    allow(monkeypatch)
    result = gwsel.fit(COPIES, Y, covar=Z[:, :2], folds=3, **options)
    assert result.summary["work"]["passes"] < expected.summary["work"]["passes"]
    assert_same_model(result, expected)
