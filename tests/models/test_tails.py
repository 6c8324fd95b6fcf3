"""The tails of a quantitative trait, and the variance under sampling weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from gwsel.association.marginal import NullModel
from tests.association.test_marginal import assert_calibrated, cohort_of, rare_copies
from tests.support.cohorts import random_copies

SHAPES = {
    "log-normal": lambda rng, mean: np.exp(mean + rng.normal(size=len(mean))),
    "counts": lambda rng, mean: rng.poisson(np.exp(mean + rng.normal(size=len(mean)))),
    "mostly zero": lambda rng, mean: np.maximum(mean + rng.normal(size=len(mean)) - 1.65, 0),
    "one outlier": lambda rng, mean: mean + rng.normal(size=len(mean)) + 300 * (np.arange(len(mean)) == 7),
}


def p_values(cohort, y, **changes):
    changed = replace(cohort, trait=replace(cohort.trait, values=y.astype(float)), **changes)
    return np.exp(NullModel.of(changed, None).test(cohort.matrix)[2])


def whole_saddlepoint(x, errors, score):
    """The two-sided p-value of Σ xᵢεᵢ, from the cumulant generating function over all samples."""
    values, counts = np.unique(x.round(9), return_counts=True)

    def moments(t):
        shares = special.softmax(t * values[:, None] * errors, axis=1)
        mean = shares @ errors
        level = special.logsumexp(t * values[:, None] * errors, axis=1) - np.log(len(errors))
        return counts @ level, counts * values @ mean, counts * values**2 @ (shares @ errors**2 - mean**2)

    total = 0
    for target in (score, -score):
        if moments(-50)[1] < target < moments(50)[1]:
            t = optimize.brentq(lambda t, target: moments(t)[1] - target, -50, 50, (target,))
            root = np.sqrt(2 * (t * target - moments(t)[0]))
            n_jumps = max(target**2 / moments(t)[2] / 1.25, 1)
            slope = abs(t) * min(target / moments(t)[2] / t, 1) ** n_jumps**-2
            total += stats.norm.sf(root + np.log(slope * np.sqrt(moments(t)[2]) / root) / root)
    return total


def test_a_skewed_trait_keeps_its_effects_and_gets_saddlepoint_tails():
    rng, n = np.random.default_rng(0), 2000
    x = rare_copies(rng, n, 30, 10, 200)
    y = np.exp(rng.normal(size=n) + x[:, :15].sum(axis=1) * 0.7)
    beta, error, log_p = NullModel.of(cohort := cohort_of(x, y), None).test(cohort.matrix)
    fits = [sm.OLS(y, sm.add_constant(column)).fit() for column in x.T]
    np.testing.assert_allclose(beta, [fit.params[1] for fit in fits], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(log_p, np.log(2 * stats.t.sf(np.abs(beta / error), n - 2)), rtol=1e-6)
    far = [j for j, fit in enumerate(fits) if fit.tvalues[1] > 3.5]
    assert len(far) >= 5
    for j in far:
        centred = x[:, j] - x[:, j].mean()
        expected = whole_saddlepoint(centred, y - y.mean(), centred @ y)
        assert log_p[j] == pytest.approx(np.log(expected), rel=0.03)
        assert log_p[j] > np.log(fits[j].pvalues[1])


@pytest.mark.parametrize("shape", SHAPES)
def test_calibrated_with_rare_variants(shape):
    rng, n = np.random.default_rng(1), 2000
    cohort = cohort_of(rare_copies(rng, n, 2500, 10, 60), rng.normal(size=n))
    p = np.concatenate([p_values(cohort, SHAPES[shape](rng, np.zeros(n))) for _ in range(8)])
    if shape == "one outlier":
        # Carrying it is the rarest event there is, and that has a chance of 1 in 200 at the least.
        assert p.min() > 0.9 / 200
    else:
        assert_calibrated(p)


@pytest.mark.parametrize("shape", ["log-normal", "counts"])
def test_calibrated_where_the_carriers_population_has_larger_errors(shape):
    rng, n = np.random.default_rng(2), 3000
    copies, second = np.zeros((n, 2500), np.int8), np.arange(n) < 600
    copies[second] = rare_copies(rng, 600, 2500, 20, 200)
    cohort = cohort_of(copies, rng.normal(size=n), 1.0 * second[:, None])
    assert_calibrated(np.concatenate([p_values(cohort, SHAPES[shape](rng, 1.0 * second)) for _ in range(8)]))


@pytest.mark.parametrize("heaviest", [1e2, 1e4, 1e6])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_one_heavy_weight_makes_no_association(family, heaviest):
    rng, n = np.random.default_rng(3), 1000
    weights = np.r_[heaviest, np.ones(n - 1)]
    y = rng.normal(size=n) if family == "gaussian" else 1.0 * (np.arange(n) % 10 == 0)
    cohort = cohort_of(random_copies(n, 1000), y, weights=weights)
    assert cohort.trait.family == family
    for covariates in (cohort.covariates, pd.DataFrame({"z": rng.normal(size=n)})):
        assert np.nanmin(p_values(cohort, y, covariates=covariates)) > 1e-5


def test_calibrated_with_weights_that_depend_on_the_trait():
    rng, n, p = np.random.default_rng(4), 1500, []
    cohort = cohort_of(rare_copies(rng, n, 2500, 100, 400), rng.normal(size=n))
    for _ in range(8):
        y = rng.normal(size=n)
        weights = np.exp(0.7 * y)
        p.append(p_values(cohort, y, weights=weights / weights.mean()))
    assert np.mean(np.concatenate(p) < 0.001) < 0.0015


def test_a_skewed_covariate_that_sets_the_spread_leaves_the_test_calibrated():
    rng, n, p = np.random.default_rng(5), 2000, []
    cohort = cohort_of(random_copies(n, 1000), rng.normal(size=n))
    for _ in range(6):
        z = rng.binomial(2, 0.03, n) + 0.1 * rng.normal(size=n)
        p.append(p_values(cohort, SHAPES["mostly zero"](rng, 2 * z - 0.5), covariates=pd.DataFrame({"z": z})))
    assert np.nanmedian(p) == pytest.approx(0.5, abs=0.1) and np.nanmin(p) > 1e-5
