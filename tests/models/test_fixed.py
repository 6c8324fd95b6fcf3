import numpy as np
import pytest
from numpy.testing import assert_allclose

from gwsel.cohort.model import Trait
from gwsel.models.families import family_of
from gwsel.models.fixed import FixedEffects, hessian_of
from gwsel.models.problem import fit_null


@pytest.mark.parametrize("family", ["binomial", "cox"])
@pytest.mark.parametrize(("count", "n"), [(0, 9), (1, 9), (5, 2048), (13, 4500), (50, 300)])
def test_the_hessian_is_the_slope_of_the_gradient(family, count, n):
    rng = np.random.default_rng(n)
    cases, vectors, eta = 1.0 * (np.arange(n) % 3 == 0), rng.normal(size=(n, count)).T, rng.normal(size=n)
    trait = Trait("t", family, rng.random(n), cases) if family == "cox" else Trait("t", family, cases)
    own = family_of(trait, rng.random(n))
    slopes = [
        (own.evaluate(eta - 1e-5 * each)[1] - own.evaluate(eta + 1e-5 * each)[1]) / 2e-5 for each in vectors
    ]
    expected = np.reshape(slopes, (count, n)) @ vectors.T
    assert_allclose(hessian_of(own, eta, own.curvature(eta), vectors), expected, atol=1e-8)


def test_an_outdated_curvature_does_not_lead_a_rare_trait_astray():
    n = 400
    family = family_of(Trait("rare", "binomial", 1.0 * (np.arange(n) < 3)), np.full(n, 1 / n))
    for seed in range(50):
        rng = np.random.default_rng(seed)
        fixed = FixedEffects(np.c_[rng.normal(size=n), np.arange(n) % 2], family)
        null, offset = fit_null(fixed), 8 * rng.normal(size=n)
        settled = fixed.settle(fixed.at(null.eta + offset, null.gamma), 1e-9, fixed.curvature(null.eta))
        assert_allclose(settled.loss, fit_null(fixed, offset).loss, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_further_covariates_give_the_model_of_all_at_once(family):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(200, 5)) * [1, 1e3, 1, 1e-3, 1] + [0, 1e4, 0, 5, 0]
    z[:, 4] += z[:, 0]
    y = (z[:, 4] + rng.normal(size=200) > 0).astype(float)
    own = family_of(Trait("y", family, y), rng.dirichlet(np.full(200, 5.0)))
    whole, first = FixedEffects(z, own), FixedEffects(z[:, :3], own)
    stepwise = first.beside(z[:, 3:])
    np.testing.assert_allclose(
        *(np.hstack(each.coefficients(fit_null(each).gamma)) for each in (whole, stepwise)), rtol=1e-6
    )
    assert len(first.basis) == len(first.beside(np.c_[z[:, 0] - 3 * z[:, 1], np.full(200, 7.0)]).basis) == 4


@pytest.mark.parametrize("kind", ["fold", "bootstrap", "lost batch", "outlier"])
def test_a_fold_of_many_covariates_has_the_least_squares_of_its_own_samples(kind):
    rng, n = np.random.default_rng(1), 900
    z, weights = rng.normal(size=(n, 60)) * 10 ** rng.uniform(-2, 2, 60) + 5, rng.dirichlet(np.full(n, 5.0))
    counts = rng.poisson(1, n) if kind == "bootstrap" else np.arange(n) >= 90
    z[:, 0] = np.arange(n) < (50 if kind == "lost batch" else 300)
    z[0, 1] *= 1e9 if kind == "outlier" else 1
    trait, own = Trait("y", "gaussian", z[:, 0] + rng.normal(size=n)), weights * counts / (weights @ counts)
    fixed = FixedEffects.for_folds(z, family_of(trait, weights))(family_of(trait, own))
    assert (fixed.span.mixing is not None) == (kind in ("fold", "bootstrap"))
    assert_allclose(fixed.basis * own @ fixed.basis.T, np.eye(len(fixed.span)), atol=1e-10)
    further, change = rng.normal(size=(n, 2)), rng.normal(size=n)

    def fitted(covariates, values):
        design, roots = np.c_[np.ones(n), covariates][own > 0], np.sqrt(own[own > 0])
        return design @ np.linalg.lstsq(design * roots[:, None], roots * values[own > 0])[0]

    for effects, covariates in ((fixed, z), (fixed.beside(further), np.c_[z, further])):
        null, expected = fit_null(effects), fitted(covariates, trait.values)
        intercept, slopes = effects.coefficients(null.gamma)
        assert_allclose(null.eta[own > 0], expected, atol=1e-8)
        assert_allclose((intercept + covariates @ slopes)[own > 0], expected, atol=1e-8)
        for dtype, error in ((np.float64, 1e-9), (np.float32, 1e-5)):
            left, _ = effects.compensate(change, effects.curvature(null.eta), dtype)
            assert_allclose((change - left)[own > 0], fitted(covariates, change), atol=error)
