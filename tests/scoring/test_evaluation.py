import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from gwsel.cohort.model import Trait
from gwsel.scoring.evaluation import performance


def draw(family, n, seed):
    rng = np.random.default_rng(seed)
    covariates, score = rng.normal(size=(n, 2)), rng.normal(size=n)
    eta = 0.6 * covariates[:, 0] + 0.7 * score
    y = eta + rng.normal(size=n) if family == "gaussian" else 1.0 * (eta > rng.logistic(size=n))
    return Trait("y", family, y), covariates, score


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_weighted_figures_equal_scikit_learn(family):
    trait, covariates, score = draw(family, 300, 0)
    y, weights = trait.values, np.random.default_rng(1).uniform(0.5, 2, 300)

    def oracle(x):
        if family == "gaussian":
            model = LinearRegression().fit(x, y, weights)
            return model.score(x, y, weights), model.coef_[-1]
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y, weights)
        return roc_auc_score(y, model.decision_function(x), sample_weight=weights), model.coef_[0, -1]

    (full, slope), (alone, _) = oracle(np.column_stack([covariates, score])), oracle(covariates)
    result = performance(trait, covariates, score, weights)
    spread = np.sqrt(np.cov(score, aweights=weights, ddof=0))
    found = [result[name] for name in ("model", "covariates", "gain", "effect_per_sd")]
    assert found == pytest.approx([full, alone, full - alone, slope * spread], abs=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_intervals_cover_the_true_values(family):
    truth = performance(*draw(family, 200_000, 0), np.ones(200_000))
    results = [performance(*draw(family, 500, seed), np.ones(500)) for seed in range(1, 301)]
    for name in ("model", "gain"):
        low, high = np.array([result[f"{name}_interval"] for result in results]).T
        assert 0.91 <= ((low <= truth[name]) & (truth[name] <= high)).mean() <= 0.985


@pytest.mark.parametrize(("family", "chance"), [("gaussian", 0), ("binomial", 0.5)])
def test_a_constant_score_without_covariates_is_chance(family, chance):
    trait, covariates, _ = draw(family, 50, 0)
    result = performance(trait, covariates[:, :0], np.full(50, 0.3), np.ones(50))
    assert [result["model"], result["gain"], *result["gain_interval"]] == pytest.approx([chance, 0, 0, 0])
