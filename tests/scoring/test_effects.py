import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import norm

from gwsel.cohort.model import Trait
from gwsel.models.families import family_of
from gwsel.scoring.evaluation import _liability, effect, expected_outcomes, top_tenth
from tests.support.survival import onsets

FAMILIES = ["gaussian", "binomial", "cox"]


def draw(name, n=600, weights=None):
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(n, 2))
    score = rng.normal(size=n) + 0.5 * covariates[:, 0]
    eta = 0.6 * covariates[:, 0] + 0.7 * score
    columns = {
        "gaussian": lambda: [eta + rng.normal(size=n)],
        "binomial": lambda: [1.0 * (eta > rng.logistic(size=n))],
        "cox": lambda: onsets(eta).to_numpy(float).T,
    }[name]()
    return (
        family_of(Trait("y", name, *columns), np.ones(n) if weights is None else weights),
        covariates,
        score,
    )


def oracle(family, x, offset=None):
    if family.kind == "survival":
        return sm.PHReg(family.y, x, family.trait.event, offset=offset, ties="breslow").fit()
    kind = sm.families.Gaussian() if family.kind == "quantitative" else sm.families.Binomial()
    weights = family.weights * len(x)
    return sm.GLM(family.y, sm.add_constant(x), kind, offset, var_weights=weights).fit(
        cov_type="HC0", tol=1e-12
    )


@pytest.mark.parametrize(("name", "weighted"), [*((name, False) for name in FAMILIES), ("gaussian", True)])
def test_effects_and_their_intervals_equal_statsmodels(name, weighted):
    family, covariates, score = draw(name, weights=np.linspace(0.5, 2, 600) if weighted else None)
    value, interval = effect(family, covariates, score)
    fit = oracle(family, np.c_[covariates, score])
    assert [value, *interval] == pytest.approx([fit.params[-1], *fit.conf_int()[-1]], rel=1e-5)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_top_tenth_is_set_against_the_rest(name):
    family, covariates, score = draw(name)
    value, interval = top_tenth(family, covariates, score)
    fit = oracle(family, np.c_[covariates, score >= np.sort(score)[-60]])
    expected = np.r_[fit.params[-1], fit.conf_int()[-1]]
    assert [value, *interval] == pytest.approx(expected if name == "gaussian" else np.exp(expected), rel=1e-5)


def test_what_has_no_finite_effect_gets_none():
    family, covariates, score = draw("binomial")
    assert effect(family, covariates, 2 * covariates[:, 0] + 1) is None
    assert top_tenth(family, covariates, 0 * score) is None
    assert top_tenth(family, covariates, score - 100 * family.y) is None


@pytest.mark.parametrize("name", FAMILIES[:2])
def test_expected_outcomes_take_the_score_as_it_is(name):
    family, covariates, score = draw(name)
    expected = oracle(family, covariates, offset=score).fittedvalues
    np.testing.assert_allclose(expected_outcomes(family, covariates, score), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("prevalence", "kept"), [(0.1, 1), (0.02, 0.03)], ids=["population", "cases and controls"]
)
def test_the_liability_r2_is_the_true_one(prevalence, kept):
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        score, age, noise = rng.normal(size=(3, round(2000 / kept)))
        y = 0.2**0.5 * score + 0.1**0.5 * age + 0.7**0.5 * noise > norm.isf(prevalence)
        sampled = y | (rng.random(len(y)) < kept)
        family = family_of(Trait("y", "binomial", y[sampled] * 1.0), np.ones(sampled.sum()))
        value, interval = _liability(family, age[sampled, None], score[sampled], prevalence)
        found.append([value, *interval])
    values, low, high = np.array(found).T
    assert values.mean() == pytest.approx(0.2, abs=0.01)
    assert np.mean((low < 0.2) & (high > 0.2)) >= 0.88
