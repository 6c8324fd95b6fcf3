"""--method bayes, as users run it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gwsel
from gwsel.errors import InputError
from gwsel.genotypes.store import Store
from gwsel.models.sampling import posterior
from gwsel.models.sampling.sampler import Sampler
from tests.support.cohorts import random_copies, write_bed
from tests.support.oracle import beta_of, imputed, linked_copies

N, P = 1000, 600
ALL_COPIES = linked_copies(2 * N, P)
COPIES, FRESH = ALL_COPIES[:N], imputed(ALL_COPIES)[N:]
AGE = np.random.default_rng(1).normal(size=N)
FOLD = np.arange(N) % 2


def trait(n_causal, heritability=0.5, seed=0):
    """The effects, and a trait."""
    rng, x, effects = np.random.default_rng(seed), imputed(COPIES), np.zeros(P)
    effects[rng.choice(P, n_causal, replace=False)] = rng.normal(size=n_causal)
    effects *= np.sqrt(heritability) / (x @ effects).std()
    return effects, (x - x.mean(axis=0)) @ effects + np.sqrt(1 - heritability) * rng.normal(size=N)


def fit(y, copies=COPIES, **options):
    defaults = {"method": "bayes", "fold_file": FOLD, "pcs": 0, "threads": 1, "mac": 1}
    return gwsel.fit(copies, y, **defaults | options)


def accuracy(result, effects):
    return np.corrcoef(FRESH @ beta_of(result, P), FRESH @ effects)[0, 1] ** 2


EFFECTS, Y = trait(10)


@pytest.fixture(scope="module")
def plain():
    return fit(Y + AGE, covar=AGE)


@pytest.mark.parametrize(("n_causal", "rival", "n_traits"), [(5, "lasso", 1), (600, "ridge", 4)])
def test_it_predicts_as_well_as_the_better_of_the_lasso_and_ridge(n_causal, rival, n_traits):
    """The other of the two is over 0.1 behind.

    On one polygenic trait the lead over ridge has a standard deviation of 0.03, so the bound is on a mean of traits.
    """
    leads = []
    for seed in range(n_traits):
        effects, y = trait(n_causal, seed=seed)
        result = fit(y, max_sweeps=1000)
        leads.append(accuracy(result, effects) - accuracy(fit(y, method=rival), effects))
        assert (result.summary["polygenicity"] > 50) == (n_causal > 50)
        assert result.summary["sampler"]["converged"]
        if not seed:
            low, high = result.summary["heritability_interval"]
            assert low < 0.5 < high < low + 0.2
    assert np.mean(leads) > -0.005


def test_chains_that_all_still_climb_have_not_converged():
    """Eleven chains agree well with each other, while the heritability of 0.8 is far above their start."""
    rng, x = np.random.default_rng(4), random_copies(1000, 2000, missing=0, seed=4)
    genetic = x @ rng.normal(size=2000)
    y = 2 * genetic / genetic.std() + rng.normal(size=1000)
    options = {"method": "bayes", "max_sweeps": 36, "pcs": 0, "threads": 1, "no_fine_mapping": True}
    sampler = gwsel.fit(x, y, **options).summary["sampler"]
    assert sampler["effective_draws"] < 10 and not sampler["converged"]


def test_the_lasso_makes_up_for_a_prior_that_fails(monkeypatch):
    options, beta = {"fold_file": np.arange(N) % 5, "max_sweeps": 36}, Sampler.beta
    assert fit(Y, **options).summary["lasso_share"] == 0
    monkeypatch.setattr(Sampler, "beta", lambda sampler, chain: beta(sampler, chain) * (np.arange(P) < P / 2))
    result = fit(Y, **options)
    assert result.summary["lasso_share"] > 0.5
    assert accuracy(result, EFFECTS) > accuracy(fit(Y, method="lasso"), EFFECTS) - 0.02


def test_a_sparse_trait_has_small_pips_and_one_posterior_whatever_the_seed(monkeypatch):
    """Both rest on the share of the least effects, each of which adds 0.5 to a χ².

    So p variants tell that share to 2·√(2/p), which is 0.115 for the 600 of the other tests, and 0.045 for these.
    """
    monkeypatch.setattr(posterior, "FIRST_SWEEPS", 88)
    copies, rng = linked_copies(N, 4000), np.random.default_rng(0)
    genetic = (x := imputed(copies))[:, ::400] @ rng.normal(size=10)
    y = genetic / genetic.std() + rng.normal(size=N)
    one, other = (fit(y, copies, seed=seed, max_sweeps=88) for seed in (1, 2))
    assert one.tables["variants"].PIP.median() < 0.1
    assert np.corrcoef(x @ beta_of(one, 4000), x @ beta_of(other, 4000))[0, 1] > 0.999


def test_its_tables_agree(plain):
    assert plain.summary["lambda"] is None
    variants = plain.tables["variants"]
    assert variants.PIP.between(0, 1).all()
    assert variants.PIP[np.abs(EFFECTS).argmax()] > 0.95
    intercept, slope = plain.fixed.BETA
    errors = Y + AGE - intercept - slope * AGE - imputed(COPIES) @ beta_of(plain, P)
    assert_allclose([errors.mean(), errors @ AGE / N], 0, atol=1e-5)
    assert np.mean((Y + AGE - intercept - slope * AGE - plain.oof.SCORE) ** 2) == pytest.approx(
        plain.summary["cv_loss"], rel=0.02
    )


def test_the_seed_decides_it_and_the_threads_do_not(plain):
    again, other = fit(Y + AGE, covar=AGE, threads=3), fit(Y + AGE, covar=AGE, seed=2)
    assert_frame_equal(again.weights, plain.weights, check_exact=True)
    assert_frame_equal(again.oof, plain.oof, check_exact=True)
    assert not other.weights.BETA.equals(plain.weights.BETA)
    assert np.corrcoef(FRESH @ beta_of(other, P), FRESH @ beta_of(plain, P))[0, 1] > 0.995


def test_traits_that_share_passes_get_what_they_would_alone(plain):
    results = fit(pd.DataFrame({"a": Y[::-1], "b": Y + AGE}), covar=AGE, pheno_name="a,b")
    assert_frame_equal(results["b"].weights, plain.weights, check_exact=True)


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_the_trait_s_unit_does_not_matter(plain, unit):
    """A power of two changes no rounding, so the chains take the same steps."""
    result = fit((Y + AGE) * unit, covar=AGE)
    assert_allclose(beta_of(result, P) / unit, beta_of(plain, P), rtol=1e-6)
    assert result.summary["cv_loss"] == pytest.approx(plain.summary["cv_loss"] * unit**2, rel=1e-6)


@pytest.mark.parametrize("kind", ["dosages", "predictors", "weights", "outlier"])
def test_other_kinds_of_input(kind):
    rng, copies, y, options = np.random.default_rng(0), COPIES, Y.copy(), {}
    if kind == "dosages":
        copies = (COPIES + rng.normal(0, 0.05, COPIES.shape)).clip(0, 2)
    elif kind == "predictors":
        copies = 1000 * COPIES - 5
    elif kind == "weights":
        # A fifth of the samples say the opposite, and count for next to nothing.
        y[:200], options["sample_weights"] = -y[:200], np.where(np.arange(N) < 200, 1e-3, 1)
    else:
        y[0] = 15
    result = fit(y, copies, **options)
    assert accuracy(result, EFFECTS) > 0.95
    assert result.summary["heritability"] == pytest.approx(0.41 if kind == "outlier" else 0.5, abs=0.05)


@pytest.mark.parametrize("power", [0, -0.5])
def test_weights_may_stand_for_sampling_or_for_precision(power):
    rng, genetic = np.random.default_rng(0), imputed(COPIES) @ trait(200)[0]
    weights = rng.exponential(size=N) + 0.02
    result = fit(genetic + np.sqrt(0.5) * weights**power * rng.normal(size=N), sample_weights=weights)
    low, high = result.summary["heritability_interval"]
    assert low < 0.5 < high


def test_a_binary_trait_has_a_liability_scale_and_calibrated_risks():
    liability = trait(100)[1] + AGE
    case = (liability > np.quantile(liability, 0.7)).astype(int)
    result = fit(case, covar=AGE, prevalence=0.3)
    low, high = result.summary["heritability_interval"]
    assert result.summary["heritability_scale"] == "liability"
    assert low < 0.5 < high < low + 0.35
    assert result.summary["cv_loss"] < fit(case, covar=AGE, method="lasso").summary["cv_loss"]


def test_survival():
    rng = np.random.default_rng(0)
    times = rng.exponential(np.exp(-imputed(COPIES) @ EFFECTS))
    table = pd.DataFrame({"time": np.minimum(times, np.quantile(times, 0.7))})
    table["event"] = (times == table.time).astype(int)
    result = fit(table, pheno_name="time", event_name="event", family="cox")
    assert accuracy(result, EFFECTS) > 0.85
    low, high = result.summary["heritability_interval"]
    assert low < 0.5 / (0.5 + np.pi**2 / 6) < high


@pytest.mark.parametrize("last", [22, 50])
def test_a_run_that_is_killed_resumes_to_the_same_result(tmp_path, monkeypatch, last):
    """It is held to a bar that it cannot meet, so that it goes through several stages and says that it failed."""
    monkeypatch.setattr(posterior, "_MOST_SCORE_ERROR", 0)
    options, sweep = {"copies": COPIES[:, :100], "max_sweeps": 100}, Sampler.sweep
    whole = fit(Y, **options)

    def dying(sampler):
        if len(sampler.draws) == last:
            raise KeyboardInterrupt
        sweep(sampler)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Sampler, "sweep", dying)
        fit(Y, out=tmp_path / "run", **options)
    resumed = fit(Y, out=tmp_path / "run", **options)
    assert f"Resuming from the checkpoint at sweep {last // 4 * 4}" in resumed.log
    assert_frame_equal(resumed.weights, whole.weights, check_exact=True)
    assert resumed.summary["sampler"] == whole.summary["sampler"]
    assert not resumed.summary["sampler"]["converged"]
    assert any(line.startswith("Warning: The sampler has not converged in 88") for line in resumed.log)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty_factors": np.ones(P)}, "has no penalty"),
        ({"screen_top": 10}, "no use for --screen-top"),
        ({"refit": True}, "no use for --refit"),
        ({"l1_ratio": 0.5}, "no use for --l1-ratio"),
        ({"prevalence": 0.1}, "needs a binomial trait"),
        ({"prevalence": 10}, "above 0 and below 1"),
        ({"max_sweeps": 5}, "at least 36"),
        ({"method": "lasso", "prevalence": 0.1}, "no use for --prevalence"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        fit(Y, **options)


def test_streamed_genotypes_give_the_same_model(plain, tmp_path, monkeypatch):
    """A cache of a few rows stands for a small --memory."""
    occupy = Store.occupy
    monkeypatch.setattr(
        Store, "occupy", lambda store, room, wanted: occupy(store, 100 * store.row_bytes, wanted)
    )
    result = fit(Y + AGE, write_bed(tmp_path / "g", COPIES), covar=AGE)
    assert_allclose(result.weights.BETA, plain.weights.BETA, rtol=1e-6)


@pytest.mark.parametrize("penetrance", [0.8, 1.0])
def test_a_major_locus_of_a_binary_trait_has_the_heritability_that_regression_gives(penetrance):
    copies = imputed(COPIES)[:, 7].round()
    y = 1 * (np.random.default_rng(0).random(N) < np.where(copies >= 1, penetrance, 1 - penetrance))
    summary = fit(y, np.c_[copies, COPIES[:, 100:200]], max_sweeps=36).summary
    assert summary["heritability"] == pytest.approx(np.corrcoef(copies, y)[0, 1] ** 2, abs=0.05)


def test_a_binary_trait_of_the_covariates_alone_has_next_to_no_heritability():
    y = 1 * (AGE + np.random.default_rng(5).normal(size=N) > 0)
    assert fit(y, COPIES[:, :5], covar=AGE, max_sweeps=36).summary["heritability_interval"][1] < 0.02


def test_what_siblings_share_beside_genes_is_not_heritability():
    rng, homes = np.random.default_rng(0), np.arange(N) // 2
    parents = rng.binomial(1, 0.4, (N // 2, 2, 2, 3000))
    passed = rng.random((N, 2, 3000)) < 0.5
    copies = np.where(passed, parents[homes, :, 0], parents[homes, :, 1]).sum(axis=1)
    pairs = pd.DataFrame({"IID1": range(0, N, 2), "IID2": range(1, N, 2), "KINSHIP": 0.25})
    y = rng.normal(size=N // 2)[homes] + rng.normal(size=N)
    options = {"copies": copies, "fold_file": None, "folds": 2, "max_sweeps": 36}
    assert fit(y, ignore_relatives=True, **options).summary["heritability"] > 0.4
    assert fit(y, kinship=pairs, **options).summary["heritability"] < 0.2


def test_a_lasso_names_this_method_for_a_polygenic_trait_only(tmp_path):
    places = {
        "chromosome": (1 + np.arange(P) // 60).astype(str),
        "bp_position": 2_000_000 * np.arange(1, P + 1),
    }
    prefix = write_bed(tmp_path / "g", random_copies(N, P), **places)
    x = imputed(random_copies(N, P))
    for count, is_polygenic in ((5, False), (P, True)):
        rng = np.random.default_rng(0)
        genetic = x[:, :count] @ rng.normal(size=count)
        result = fit(genetic / genetic.std() + rng.normal(size=N), prefix, method="lasso", fold_file=None)
        assert any("--method bayes" in line for line in result.log) == is_polygenic
