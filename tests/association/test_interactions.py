import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm

import gwsel
from gwsel.association import interactions
from gwsel.interfaces.cli.main import main
from tests.support.cohorts import SHARED_DATA, random_copies, write_bed
from tests.support.oracle import imputed, linked_copies
from tests.support.survival import cox_keywords, onsets

MOUSE = SHARED_DATA / "mouse"


def centred(copies):
    return imputed(copies) - np.nanmean(copies, axis=0)


def planted(n=1500, p=300, seed=0):
    """The pair 7, 201 has no main effects."""
    rng, copies = np.random.default_rng(seed), random_copies(n, p, seed, missing=0.02)
    copies[:, [7, 201]] = rng.binomial(2, [0.4, 0.7], (n, 2))
    x, z = centred(copies), rng.normal(size=(n, 1))
    return copies, z, 0.8 * x[:, 7] * x[:, 201] + z[:, 0] + 0.5 * x[:, 50], rng.normal(size=n)


def significant(result):
    return result.table.query("P_BONFERRONI <= 0.05")[["ID1", "ID2"]].to_numpy().tolist()


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "cox", "predictors"])
def test_a_pair_without_main_effects_is_the_only_one_found(kind):
    copies, z, eta, noise = planted()
    trait = {"pheno": (eta + noise > 0.5).astype(float) if kind == "binomial" else eta + noise}
    trait = cox_keywords(onsets(eta)) if kind == "cox" else trait
    result = gwsel.epistasis(copies / 3 if kind == "predictors" else copies, covar=z, screen_p=1e-4, **trait)
    assert significant(result) == [["7", "201"]] and result.summary["additive_signals"] == ["50"]


def test_the_exact_test_matches_statsmodels():
    copies, z, eta, noise = planted(p=210)
    copies, y = copies[:, [7, 201, 0, 1, 2, 3]], 0.3 * eta + noise
    x, binary = centred(copies), (y > 0).astype(float)
    linear, logistic = (gwsel.epistasis(copies, each, covar=z).table for each in (y, binary))
    assert len(linear) == len(logistic) == 15
    for row in linear.itertuples():
        mains = np.c_[np.ones(len(y)), z, x[:, [int(row.ID1), int(row.ID2)]]]
        product = mains[:, -1] * mains[:, -2]
        fit = sm.OLS(y, np.c_[mains, product]).fit()
        np.testing.assert_allclose([row.BETA, row.SE], [fit.params[-1], fit.bse[-1]], rtol=1e-6)
        terms = sm.OLS(y, mains).fit().resid * sm.OLS(product, mains).fit().resid
        robust = 2 * norm.sf(abs(terms.sum()) / np.linalg.norm(terms))
        np.testing.assert_allclose(
            [row.P, row.P_BONFERRONI], [max(fit.pvalues[-1], robust), min(1, 15 * row.P)], rtol=1e-6
        )
        null = sm.GLM(binary, mains, sm.families.Binomial()).fit()
        (found,) = logistic.NEG_LOG10_P[(logistic.ID1 == row.ID1) & (logistic.ID2 == row.ID2)]
        expected = -np.log10(null.score_test(exog_extra=product[:, None])[1].item())
        assert found == pytest.approx(expected, rel=0.03, abs=1e-4)


@pytest.mark.parametrize("focus", [None, [3, 50, 250]])
def test_the_screen_passes_the_pairs_that_numpy_does(focus):
    rng = np.random.default_rng(1)
    copies, y = rng.binomial(2, rng.uniform(0.02, 0.98, 300), (700, 300)).astype(float), rng.normal(size=700)
    copies[rng.random(copies.shape) < 0.05] = np.nan
    result = gwsel.epistasis(copies, y, screen_p=0.0027, mac=1, focus=focus and list(map(str, focus)))
    x, r, half = centred(copies), y - y.mean(), np.nanmean(copies, axis=0) / 2
    variances, shares = r**2 @ x**2, 1 - np.maximum(half, 1 - half) ** 2
    z = np.abs(x.T * r @ x) / np.sqrt(np.outer(variances, variances) / (r @ r))
    listed = np.isin(np.arange(300), focus or np.arange(300))
    tested = np.triu((700 * np.outer(shares, shares) >= 10) & (listed | listed[:, None]), 1)
    found = np.zeros_like(tested)
    found[result.table.ID1.astype(int), result.table.ID2.astype(int)] = True
    assert result.summary["n_pairs"] == tested.sum()
    assert found[tested & (z > 3.15)].all() and not found[~tested | (z < 2.85)].any()


@pytest.mark.parametrize("seed", range(4))
def test_an_additive_trait_gives_no_pair(seed):
    """Rare genotypes, missing calls, strong effects in LD, and a skewed trait or few cases."""
    rng, copies = np.random.default_rng(seed), linked_copies(2000, 150, seed, missing=0.05)
    copies = np.c_[copies, rng.binomial(2, rng.uniform(0.005, 0.08, 250), (2000, 250))]
    eta = centred(copies)[:, [20, 70, 120]] @ [2, -1.5, 1]
    y = eta + rng.lognormal(sigma=1.2, size=2000) if seed % 2 else (eta + rng.logistic(size=2000) > 4.5) * 1.0
    result = gwsel.epistasis(copies, y, screen_p=1e-3)
    assert result.summary["n_tested"] > 20 and not significant(result)


def test_families_are_corrected_for():
    rng, families = np.random.default_rng(0), np.arange(1500) // 30
    parents = rng.random((2, 2, 50, 300)) < 0.4
    copies = np.where(rng.random((2, 1500, 300)) < 0.5, *parents[:, :, families]).sum(axis=0)
    y = rng.normal(size=50)[families] + rng.normal(size=1500)
    related, unrelated = (gwsel.epistasis(each, y) for each in (copies, rng.permuted(copies, axis=0)))
    assert related.summary["inflation"] > 1.3 and not significant(related)
    assert unrelated.summary["inflation"] == pytest.approx(1, abs=0.06)


def test_tags_of_an_untyped_effect_are_skipped(tmp_path):
    rng = np.random.default_rng(0)
    haplotypes = rng.random((2, 3000, 2)) < 0.4
    y = 2 * haplotypes.all(axis=2).sum(axis=0) + rng.normal(size=3000)
    prefix = write_bed(
        tmp_path / "c", np.c_[haplotypes.sum(axis=0), random_copies(3000, 2)], chromosome=list("1123")
    )
    assert significant(gwsel.epistasis(prefix, y, gap=0)) == [["rs0", "rs1"]]
    assert not significant(gwsel.epistasis(prefix, y))
    twins = gwsel.epistasis(np.c_[haplotypes.sum(axis=0)[:, [0, 0]]], y)
    assert twins.table.empty and twins.summary["n_in_ld"] == 1


@pytest.mark.skipif(not MOUSE.exists(), reason="needs the mouse data")
def test_a_product_that_marks_a_long_haplotype_is_not_significant(monkeypatch):
    """By least squares on all variants of its chromosome, this pair's z falls from 7.1 to 0.2."""
    files, pair = (MOUSE / "mouse_hs1940.bed", MOUSE / "traits.tsv"), ["rs13482244", "rs6282965"]
    keywords = {"pheno_name": "MCH", "chr": "14", "focus": pair[:1], "screen_p": 1e-4}
    result = gwsel.epistasis(*files, **keywords)
    assert pair[1] in set(result.table.ID2) and not significant(result)
    monkeypatch.setattr(interactions, "_tags", lambda cohort, product: np.empty((0, len(product))))
    assert pair in significant(gwsel.epistasis(*files, **keywords))


def test_a_true_pair_among_linked_variants_is_still_found():
    copies = linked_copies(2000, 150, 0, missing=0.02)
    x, common = centred(copies), np.flatnonzero(np.abs(np.nanmean(copies, axis=0) - 1) < 0.3)[[0, -1]]
    y = 0.5 * x[:, common].prod(axis=1) + np.random.default_rng(0).normal(size=2000)
    assert list(map(str, common)) in significant(gwsel.epistasis(copies, y))


def test_the_command_writes_what_python_gives(tmp_path):
    copies, _, eta, noise = planted(n=800)
    sites = {"bp_position": 100_000 * np.arange(1, 301), "pheno": (eta + noise).astype(str)}
    prefix, listed = write_bed(tmp_path / "c", copies, **sites), tmp_path / "focus.txt"
    listed.write_text("rs201\n")
    flags = ["--bfile", prefix, "--focus", listed, "--screen-p", 0.05, "--threads", 1, "--out", prefix]
    assert main(["epistasis", *map(str, flags)]) == 0
    table, result = (
        pd.read_csv(f"{prefix}.epistasis.tsv", sep="\t"),
        gwsel.epistasis(prefix, focus=["rs201"], screen_p=0.05),
    )
    np.testing.assert_allclose(table.P, result.table.P)
    assert significant(result) == [["rs7", "rs201"]] and table.ID2[0] == "rs201"
    assert json.loads((tmp_path / "c.epistasis.summary.json").read_text())["n_pairs"] == 299


def test_limits(monkeypatch, caplog):
    copies, _, eta, noise = planted(n=800, p=600)
    with pytest.raises(gwsel.InputError, match="the limit is 100,000 exact tests"):
        gwsel.epistasis(copies, noise, screen_p=1)
    with pytest.raises(gwsel.InputError, match="no pair can be tested"):
        gwsel.epistasis(copies[:, :1], noise)
    screen = interactions.screen

    def crowded(*given):
        monkeypatch.setattr(interactions, "MOST_SURVIVORS", 3)
        return screen(*given)

    monkeypatch.setattr(interactions, "screen", crowded)
    result = gwsel.epistasis(copies, eta + noise)
    assert (
        len(result.table) == 3
        and significant(result) == [["7", "201"]]
        and "only the strongest 3" in caplog.text
    )
    monkeypatch.setattr(interactions, "MAX_PRODUCTS", 1e6)
    with pytest.raises(gwsel.InputError, match="179,700 pairs × 800 samples is above the limit"):
        gwsel.epistasis(copies, noise)
