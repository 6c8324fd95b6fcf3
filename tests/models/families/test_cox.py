import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg

import gwsel
from gwsel.cohort.model import Trait
from gwsel.models.families import Cox
from gwsel.selection.folds import random_folds
from tests.support.oracle import beta_of, imputed, linked_copies, trait_of
from tests.support.survival import c_index, cox_keywords, log_likelihood_and_residual, onsets


def cohort(seed, n=300, p=400, **keywords):
    copies, z = linked_copies(n, p, seed), np.random.default_rng(seed).normal(size=(n, 2))
    return copies, z, onsets(trait_of(copies, seed=seed) + z @ [0.7, -0.3], seed, **keywords)


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_is_optimal_over_all_variants(seed):
    copies, z, table = cohort(seed, ties=seed % 2)
    weights, alpha = np.random.default_rng(seed).uniform(0.3, 3, len(z)) ** (seed // 2), (1, 0.5)[seed % 2]
    result = gwsel.fit(
        copies, **cox_keywords(table), covar=z, sample_weights=weights, l1_ratio=alpha, folds=3, mac=1
    )
    x, beta, weights = imputed(copies), beta_of(result, copies.shape[1]), weights / weights.sum()
    assert "INTERCEPT" not in result.fixed.TERM.tolist() and beta.any()
    _, residual = log_likelihood_and_residual(table, x @ beta + z @ result.fixed.BETA.to_numpy(), weights)
    scale, lam = np.sqrt(weights @ (x - weights @ x) ** 2), result.summary["lambda"]
    pull = residual @ x / scale / lam - (1 - alpha) * beta * scale
    assert np.where(beta != 0, np.abs(pull - alpha * np.sign(beta)), np.abs(pull) - alpha).max() < 1e-3
    assert np.abs(residual @ z).max() < 1e-3 * lam


def test_unpenalised_folds_match_statsmodels():
    copies, z, table = cohort(5, p=8, ties=True)
    x, folds, ones = np.c_[imputed(copies), z], np.arange(len(z)) % 3, np.ones(len(z))
    result = gwsel.fit(copies, **cox_keywords(table), covar=z, fold_file=folds, penalty_factors=np.zeros(8))

    def fitted(rows):
        return PHReg(table.time[rows], x[rows], status=table.event[rows], ties="breslow").fit().params

    np.testing.assert_allclose(np.r_[beta_of(result, 8), result.fixed.BETA], fitted(folds >= 0), atol=2e-3)
    deviance, concordance = 0, []
    for fold in range(3):
        eta = x @ fitted(folds != fold)
        whole, part = (
            log_likelihood_and_residual(table, eta, each)[0] for each in (ones, ones * (folds != fold))
        )
        deviance -= 2 * (whole - part)
        concordance.append(c_index(table[folds == fold], eta[folds == fold]))
    assert result.summary["cv_loss"] == pytest.approx(deviance / len(z), rel=1e-4)
    assert result.summary["out_of_fold"]["metric"] == "C-index"
    assert result.summary["out_of_fold"]["model"] == pytest.approx(np.mean(concordance), abs=3e-3)


def test_the_loss_and_its_derivatives_with_held_out_samples():
    _, z, table = cohort(6, n=60, p=8, ties=True)
    weights = (
        np.random.default_rng(0).uniform(0.5, 2, 60) * (table.time < table.time.quantile(0.7)).to_numpy()
    )
    weights /= weights.sum()
    family, (eta, step) = Cox(Trait("t", "cox", *table.to_numpy().T), weights), z.T
    (loss, residual), (other, _) = family.evaluate(eta + 1000), family.evaluate(step)
    expected = [log_likelihood_and_residual(table, each, weights) for each in (eta, step)]
    assert loss > 0 and loss - other == pytest.approx(expected[1][0] - expected[0][0])
    np.testing.assert_allclose(residual, expected[0][1], atol=1e-12)
    fall = (family.evaluate(eta - 1e-6 * step)[1] - family.evaluate(eta + 1e-6 * step)[1]) / 2e-6
    np.testing.assert_allclose(family.bend(eta, family.curvature(eta), step[None])[0], fall, atol=1e-8)


@pytest.mark.parametrize("n_events", [20, 197, 200])
def test_folds_share_the_events(n_events):
    trait = Trait("t", "cox", np.arange(200.0), (np.arange(200) < n_events).astype(float))
    events = [trait.event[samples].sum() for samples in random_folds(trait, 10, 1).held_out]
    assert np.ptp(events) <= (3 if n_events == 197 else 0)


def test_too_few_events_are_refused():
    copies, _, table = cohort(7, p=20)
    table["event"] = (np.arange(300) < 4).astype(float)
    with pytest.raises(gwsel.InputError, match="4 events, fewer than the 10 folds"):
        gwsel.fit(copies, **cox_keywords(table))
    with pytest.raises(gwsel.InputError, match="no event among the samples outside fold"):
        gwsel.fit(copies, **cox_keywords(table), fold_file=np.arange(300) // 100)


@pytest.mark.parametrize(("effect", "followed"), [(3, 0.001), (8, 1)])
def test_a_strong_covariate_converges(effect, followed):
    copies, z, _ = cohort(8, n=400, p=20)
    table = onsets(effect * z[:, 0], followed=followed)
    result = gwsel.fit(copies, **cox_keywords(table), covar=z, folds=3, lambdas=[10.0])
    np.testing.assert_allclose(
        result.fixed.BETA, PHReg(table.time, z, status=table.event).fit().params, rtol=1e-5
    )
