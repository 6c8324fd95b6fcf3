"""The methods on a GWAS and a panel, against the samples themselves and against statistics that are wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, Ridge

from gwsel.errors import InputError
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.ld.panel import Panel
from gwsel.loci.from_gwas import gwas_loci
from gwsel.models.agreement import Likelihood
from gwsel.models.gwas import Gwas
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.selection import from_gwas
from gwsel.selection.from_gwas import fit_gwas

P, RUN, CAUSAL = 1200, 40, np.arange(20, 1200, 120)
FREQUENCIES = np.repeat(np.random.default_rng(0).uniform(0.12, 0.88, P // RUN), RUN)


def people(n, seed, frequencies=FREQUENCIES):
    """(P, n). LD decays along runs of variants, and none joins two runs."""
    rng = np.random.default_rng(seed)
    alleles = rng.random((P, 2, n), np.float32) < frequencies[:, None, None]
    for j in np.flatnonzero(np.arange(P) % RUN):
        np.copyto(alleles[j], alleles[j - 1], where=rng.random((2, n), np.float32) < 0.97)
    return alleles.sum(axis=1, dtype=np.float64)


def panel_of(copies):
    index = np.arange(len(copies))
    variants = pd.DataFrame({"CHROM": "1", "POS": 1 + 20_000 * index, "ID": index.astype(str)}).assign(
        EFFECT_ALLELE="A", OTHER_ALLELE="G", FREQ=copies.mean(axis=1) / 2
    )
    return Panel(EncodedMatrix.of(decode_rows(copies.__getitem__, copies.shape)), variants)


def regressed(copies, y, included=True):
    """Each variant on the samples that it has `included`."""
    weights = np.broadcast_to(included, copies.shape)
    n, y = weights.sum(axis=1), y - y.mean()
    x = (copies - copies.mean(axis=1, keepdims=True)) * weights
    beta = x @ y / (squares := (x**2).sum(axis=1))
    return Gwas(beta, np.sqrt((weights @ y**2 / squares - beta**2) / (n - 2)), n.astype(float))


def fit(gwas, panel=None, lambdas=None, **options):
    options = parse_options(FitOptions, options or {"method": "bayes"})
    return fit_gwas(panel or PANEL, gwas, options, lambdas=lambdas)


def accuracy(beta):
    return np.corrcoef(beta @ NEW, EFFECTS @ NEW)[0, 1] ** 2


STUDY, NEW, PANEL = people(4000, 1), people(1000, 2), panel_of(people(400, 3))
EFFECTS = np.bincount(CAUSAL, 0.2 / STUDY[CAUSAL].std(axis=1) * (-1) ** np.arange(10), P)
Y = EFFECTS @ STUDY + np.random.default_rng(4).normal(0, 0.6**0.5, 4000)
GWAS = regressed(STUDY, Y)


@pytest.mark.parametrize(("l1_ratio", "lam"), [(1, 0.05), (0.5, 0.1), (0, 3.0)])
def test_with_the_cohorts_own_ld_the_elastic_net_is_that_of_its_samples(l1_ratio, lam):
    copies, y = STUDY[:600:3], 3 * Y
    found = fit(regressed(copies, y), panel_of(copies), np.array([lam]), l1_ratio=l1_ratio)
    deviations, ridge = copies.std(axis=1), lam * (1 - l1_ratio) / y.std()
    alpha = lam * l1_ratio + ridge
    oracle = ElasticNet(alpha, l1_ratio=1 - ridge / alpha, tol=1e-9) if l1_ratio else Ridge(ridge * len(y))
    expected = oracle.fit(copies.T / deviations, y).coef_ / deviations
    assert np.count_nonzero(expected) > 10
    assert np.corrcoef(found.beta @ copies, expected @ copies)[0, 1] > 0.99999
    np.testing.assert_allclose(found.beta, expected, atol=3e-3 * np.abs(expected).max())


def test_drawn_folds_estimate_the_loss_in_new_samples():
    found = fit(GWAS, method="lasso")
    assert accuracy(found.beta) > 0.9
    assert found.summary["cv_loss"] == pytest.approx(0.6 + ((found.beta - EFFECTS) @ NEW).var(), abs=0.05)
    noise = fit(regressed(STUDY, np.random.default_rng(5).normal(size=4000)), method="lasso")
    assert noise.summary["cv_loss"] > 0.995


def test_blocks_end_where_ld_does():
    starts = {block[0] for block in PANEL.blocks}
    assert np.array_equal(np.concatenate(PANEL.blocks), np.arange(P))
    assert len(starts & set(range(0, P, RUN))) >= 0.9 * len(starts) >= 20


@pytest.mark.parametrize("has_n", [True, False])
def test_a_meta_analysis_with_wrong_alleles_gives_the_same_score_and_sets(has_n):
    included = np.repeat(np.random.default_rng(6).random((P, 5)) > [0, 0.25, 0.25, 0.25, 0.25], 800, axis=1)
    gwas, wrong = regressed(STUDY, Y, included), CAUSAL[:4] + np.arange(4)
    gwas.beta[wrong] *= -1
    gwas.beta[700] = 30 * gwas.se[700]
    found = fit(gwas if has_n else replace(gwas, n=None))
    sets = gwas_loci(found.likelihood, found.beta, 0.05, 0.95).credible
    assert found.suspects.str[:4].to_dict() == dict.fromkeys(wrong.tolist(), "sign") | {700: "drop"}
    assert accuracy(found.beta) > 0.93
    assert found.summary["heritability"] == pytest.approx(0.4, abs=0.06)
    assert found.summary["n_samples"] == pytest.approx(4000, rel=0.1)
    assert sets.SET.nunique() == 10
    assert sets.ID.astype(int).isin(CAUSAL).sum() >= 9


def test_a_locus_whose_signs_are_random_gets_no_set_and_no_fit_diverges():
    beta = GWAS.beta.copy()
    beta[:RUN] *= np.random.default_rng(7).choice([-1, 1], RUN)
    found = fit(replace(GWAS, beta=beta))
    sets = gwas_loci(found.likelihood, found.beta, 0.05, 0.95).credible
    assert sets.SET.nunique() == 9
    assert sets.ID.astype(int).min() >= RUN
    shuffled = fit(replace(GWAS, beta=np.random.default_rng(8).permutation(GWAS.beta / GWAS.se) * GWAS.se))
    assert (shuffled.beta @ NEW).var() < Y.var()


def test_a_signal_whose_ld_crosses_a_cut_counts_once():
    panel = replace(PANEL)
    vars(panel)["blocks"] = np.split(np.arange(P), np.arange(24, P, RUN))
    assert (fit(GWAS, panel).beta @ NEW).var() == pytest.approx((EFFECTS @ NEW).var(), rel=0.15)


@pytest.mark.parametrize("method", ["bayes", "lasso"])
def test_ld_in_batches_gives_the_same_model(method, monkeypatch):
    whole = fit(GWAS, method=method)
    monkeypatch.setattr(from_gwas, "_room", lambda _: 100_000 if method == "bayes" else 400_000)
    parts = fit(GWAS, method=method)
    assert np.corrcoef(whole.beta @ NEW, parts.beta @ NEW)[0, 1] > 0.99
    assert parts.summary.get("heritability", 0) == pytest.approx(
        whole.summary.get("heritability", 0), abs=0.02
    )


@pytest.mark.parametrize("fst", [0, 0.05])
def test_standard_errors_alone_bound_the_drift_from_below(fst):
    rng = np.random.default_rng(9)
    own = rng.uniform(0.05, 0.95, 30_000)
    other = rng.binomial(
        1000, (own + np.sqrt(2 * fst * own * (1 - own)) * rng.normal(size=len(own))).clip(0, 1)
    )
    se, other = (rng.choice([3000, 4000, 5000], len(own)) * 2 * own * (1 - own)) ** -0.5, other / 1000
    assert fst / 4 <= Gwas(se, se).drift(other, 2 * other * (1 - other), 500) <= fst + 0.001


def test_effects_in_another_unit_need_a_size():
    gwas = Gwas(7 * GWAS.beta, 7 * GWAS.se)
    with pytest.raises(InputError, match="give --n"):
        Likelihood(PANEL, gwas)
    assert np.allclose(Likelihood(PANEL, replace(gwas, size=4000)).z, GWAS.beta / GWAS.se, rtol=0.25)


def test_a_panel_of_repeated_people_is_worth_those_that_differ():
    copies = people(100, 7)
    assert panel_of(np.tile(copies, 4)).size == pytest.approx(100, rel=0.3)
    assert panel_of(copies).size == 100
