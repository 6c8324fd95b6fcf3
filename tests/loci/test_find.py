"""Loci of cohorts whose truth is planted."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import gwsel
from gwsel.cohort.model import Trait
from gwsel.errors import InputError
from gwsel.loci import discoveries
from gwsel.runtime.options.loci import LociOptions
from tests.support.cohorts import SHARED_DATA, load
from tests.support.loci import choice_of, confident, fixed_model, lasso, loci_of, mapped, remapped, values_of
from tests.support.oracle import imputed, linked_copies

N, P = 1200, 800
COPIES = linked_copies(N, P, missing=0)
CAUSAL = {50: 0.4, 310: -0.35, 720: 0.3}
FIRST_COLUMNS = ["CHROM", "START", "END", "LEAD_ID", "LEAD_POS", "N_SELECTED", "MARGINAL_P", "NEG_LOG10_P"]


def trait(effects, copies=COPIES, seed=0):
    """`effects` are in SDs of the noise for one SD of the variant."""
    x = stats.zscore(imputed(copies[:, list(effects)]))
    return x @ list(effects.values()) + np.random.default_rng(seed).normal(size=len(x))


def noisy_copy(column, share, seed=0):
    """The column with `share` of its calls shuffled."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(len(column)) < share, rng.permutation(column), column)


def ids(variants):
    return {f"v{j}" for j in variants}


@pytest.mark.parametrize("kind", ["quantitative", "binary", "weighted", "dosages"])
def test_the_confident_loci_are_the_causal_ones(kind):
    y = trait(CAUSAL)
    weights = np.random.default_rng(2).uniform(0.3, 3, N) if kind == "weighted" else None
    copies = COPIES * 1.7 - 4 if kind == "dosages" else COPIES
    loci = loci_of(
        mapped(copies, 1.0 * (y > 0.3) if kind == "binary" else y, sample_weights=weights), fdr=0.01
    )
    assert set(confident(loci).LEAD_ID) == ids(CAUSAL)
    assert list(loci.table.columns[:10]) == [*FIRST_COLUMNS, "CONFIDENT", "Q_VALUE"]
    assert json.loads(json.dumps(loci.summary, allow_nan=False))["n_confident"] == 3


def test_an_empty_model_has_the_same_columns_and_a_plain_scan():
    cohort = mapped(COPIES, trait({50: 0.0}), per_chromosome=P)
    empty, other = loci_of(cohort, fixed_model({})), loci_of(cohort, fixed_model({3: 0.1}))
    for none, some in ((empty.table, other.table), (empty.members, other.members)):
        assert none.empty
        assert list(none.columns) == list(some.columns)
    assert (empty.assignment == -1).all()
    json.dumps(empty.summary, allow_nan=False)
    p = np.array([stats.linregress(x, cohort.trait.values).pvalue for x in values_of(cohort).T])
    p = stats.chi2.sf(stats.chi2.isf(p, 1) / empty.summary["correction"], 1)
    # In the tail the residuals' own distribution has a say.
    np.testing.assert_allclose(empty.tested.strength[p > 0.05], -np.log10(p[p > 0.05]), atol=1e-4)
    np.testing.assert_allclose(empty.tested.strength, -np.log10(p), rtol=0.01, atol=1e-4)
    assert empty.summary["plain_inflation"] == pytest.approx(empty.summary["inflation"], 0.01)
    assert empty.summary["inflation"] == pytest.approx(
        np.median(stats.chi2.isf(p, 1)) / stats.chi2.median(1), 1e-3
    )


def test_each_chromosome_is_tested_given_the_others_out_of_fold_scores():
    age = np.random.default_rng(5).normal(size=N)
    cohort = mapped(COPIES, trait(CAUSAL) + age, covar=age[:, None])
    choice, x, y = choice_of(cohort), values_of(cohort), cohort.trait.values
    loci, scores, others = (
        loci_of(cohort),
        np.zeros((N, 2)),
        stats.zscore(x[:, 200:]),
    )
    for estimate, samples in zip(choice.step.estimates, choice.validation.folds.held_out, strict=False):
        seen = ~np.isin(np.arange(N), samples)
        residual = sm.OLS(y[seen], sm.add_constant(age[seen])).fit().resid
        scores[samples, 0] = x[samples][:, estimate.variants] @ (estimate.beta * (estimate.variants >= 200))
        scores[samples, 1] = others[samples] @ others[seen].T @ residual
    blend = scores @ sm.OLS(y, sm.add_constant(np.c_[age, scores])).fit().params[2:]
    fits = {j: sm.OLS(y, sm.add_constant(np.c_[age, blend, x[:, j]])).fit() for j in (0, 50, 51, 199)}
    for j, fit in fits.items():
        p = stats.chi2.sf(stats.chi2.isf(fit.pvalues[-1], 1) / loci.summary["correction"], 1)
        expected = pytest.approx(-np.log10(p), rel=1e-4 if p > 0.05 else 0.05)
        assert loci.tested.strength[j] == expected
    lead = loci.table.set_index("LEAD_ID").loc["v50"]
    assert pytest.approx(fits[50].params[-1], rel=1e-4) == lead.JOINT_BETA
    assert pytest.approx(loci.tested.strength[50]) == lead.CALIBRATED_NEG_LOG10_P
    marginal = sm.OLS(y, sm.add_constant(np.c_[age, x[:, 50]])).fit().pvalues[-1]
    assert loci.table.set_index("LEAD_ID").MARGINAL_P["v50"] == pytest.approx(marginal, rel=1e-3)


def test_joint_effects_and_variance_explained_are_those_of_least_squares():
    age, effects = (
        imputed(COPIES)[:, 49] + np.random.default_rng(5).normal(size=N),
        {50: 0.6, 52: -0.5, 150: 0.4},
    )
    cohort = mapped(COPIES[:, :200], trait(effects) + age, covar=age[:, None])
    loci, x, y = loci_of(cohort, fixed_model(effects)), values_of(cohort), cohort.trait.values
    joint, null = (
        sm.OLS(y, sm.add_constant(np.c_[age, x[:, list(effects)]])).fit(),
        sm.OLS(y, sm.add_constant(age)).fit(),
    )
    members = loci.members.set_index("ID").loc[["v50", "v52", "v150"]]
    np.testing.assert_allclose(members.JOINT_BETA, joint.params[2:], rtol=1e-4)
    np.testing.assert_allclose(members.JOINT_SE, joint.bse[2:], rtol=2e-3)
    assert loci.table.VARIANCE_EXPLAINED.sum() == pytest.approx(1 - joint.ssr / null.ssr, rel=1e-4)
    assert sorted(loci.table.N_SIGNALS) == [1, 2]
    assert sorted(members.ROLE[:2]) == ["lead", "signal"]


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_joint_effects_and_intervals_are_those_of_maximum_likelihood(family):
    effects, rng = {50: 1.0, 100: -0.8, 150: 0.7}, np.random.default_rng(1)
    risk, x = trait(effects) - trait(dict.fromkeys(effects, 0)), imputed(COPIES)[:, list(effects)]
    cohort = mapped(COPIES[:, :200], 1.0 * (risk + rng.logistic(size=N) > 1))
    joint = sm.Logit(cohort.trait.values, np.c_[x, np.ones(N)]).fit(disp=False)
    if family == "cox":
        times, event = rng.exponential(np.exp(-risk)), 1.0 * (rng.random(N) < 0.7)
        cohort, joint = (
            replace(cohort, trait=Trait("y", "cox", times, event)),
            sm.PHReg(times, x, event).fit(),
        )
    table = loci_of(cohort, fixed_model(effects)).table.set_index("LEAD_ID").loc[["v50", "v100", "v150"]]
    np.testing.assert_allclose(table.JOINT_BETA, joint.params[:3], rtol=5e-3)
    np.testing.assert_allclose(table[["JOINT_L95", "JOINT_U95"]], joint.conf_int()[:3], rtol=5e-3)


def test_q_values_count_loci_against_all_tests():
    loci = loci_of(mapped(COPIES, trait(CAUSAL | {500: 0.12, 130: 0.1})))
    p = 10 ** -loci.table.CALIBRATED_NEG_LOG10_P.to_numpy()
    expected = stats.false_discovery_control(np.pad(p, (0, P - len(p)), constant_values=1))[: len(p)]
    np.testing.assert_allclose(loci.table.Q_VALUE, expected, rtol=1e-9)


@pytest.mark.parametrize("copy", [190, 600], ids=["14 Mb away", "on another chromosome"])
@pytest.mark.parametrize("shuffled", [0.0, 0.05])
def test_a_distant_copy_neither_hides_a_signal_nor_repeats_it(copy, shuffled):
    copies = COPIES.copy()
    copies[:, copy] = noisy_copy(copies[:, 50], shuffled)
    found = confident(loci_of(mapped(copies, trait({50: 0.5})), fixed_model({50: 0.3, copy: 0.29})))
    assert list(found.N_SELECTED) == [2]
    assert list(found.N_SIGNALS) == [1]
    assert found.CALIBRATED_NEG_LOG10_P.item() > 25


def test_weak_long_range_ld_with_a_strong_signal_is_no_locus():
    copies, echoes = COPIES.copy(), [100, 140, 180]
    for j in echoes:
        copies[:, j] = noisy_copy(copies[:, 50], 0.75, seed=j)
    cohort = mapped(copies, trait({50: 1.5}))
    loci = loci_of(cohort, fixed_model({50: 1.0} | dict.fromkeys(echoes, 0.01)))
    assert (loci.tested.strength[echoes] > 7).all()
    assert list(loci.table.LEAD_ID) == ["v50"]
    assert list(loci.table.N_SIGNALS) == [1]


def test_proxies_and_r2():
    copies = COPIES.copy()
    copies[:, 53], copies[:, 47] = noisy_copy(copies[:, 50], 0.03), noisy_copy(copies[:, 50], 0.3)
    cohort = mapped(copies, trait({50: 0.5}))
    loci = loci_of(cohort, fixed_model({48: 0.01, 50: 0.5}))
    assert list(zip(loci.members.ID, loci.members.ROLE, strict=True)) == [
        ("v50", "lead"),
        ("v48", "member"),
        ("v53", "proxy"),
    ]
    expected = np.corrcoef(values_of(cohort)[:, [50, 48, 53]].T)[0] ** 2
    np.testing.assert_allclose(loci.members.R2_LEAD, expected, rtol=1e-4)
    assert loci.table[["START", "END", "N_PROXIES"]].to_numpy().tolist() == [[4_900_000, 5_400_000, 1]]
    assert list(np.flatnonzero(loci.assignment == 0)) == list(range(48, 54))


def test_the_order_of_the_file_does_not_matter():
    cohort, order = mapped(COPIES, trait(CAUSAL)), np.random.default_rng(0).permutation(P)
    beta = lasso(2.0)(values_of(cohort), cohort.trait.values)
    variants = cohort.variants.take(order).reset_index(drop=True)
    shuffled = replace(cohort, variants=variants, matrix=cohort.matrix.take(order))
    one, other = loci_of(cohort, lambda x, y: beta), loci_of(shuffled, lambda x, y: beta[order])
    assert len(one.table) > 10
    pd.testing.assert_frame_equal(one.table, other.table, rtol=1e-3)
    assert list(one.assignment[order]) == list(other.assignment)


@pytest.mark.parametrize("layout", [{"CHROM": "0", "POS": 0}, {"POS": -9}, {"CHROM": "1", "POS": 0}])
def test_variants_without_positions_are_grouped_by_ld_alone(layout):
    loci = loci_of(remapped(mapped(COPIES, trait(CAUSAL)), **layout), fdr=0.01)
    assert set(confident(loci).LEAD_ID) == ids(CAUSAL)
    assert (loci.table[["START", "END"]] == layout["POS"]).all(axis=None)


def test_many_scaffolds():
    loci = loci_of(mapped(COPIES, trait(CAUSAL), per_chromosome=7), fdr=0.01)
    assert set(confident(loci).LEAD_ID) == ids(CAUSAL)


def test_one_region_is_not_corrected_by_its_own_signal():
    copies = np.column_stack([noisy_copy(COPIES[:, 50], 0.4 * bool(j), seed=j) for j in range(150)])
    loci = loci_of(remapped(mapped(copies, trait({0: 0.4}, copies)), POS=1000 * np.arange(1, 151)))
    assert loci.summary["inflation"] is None
    assert list(confident(loci).LEAD_ID) == ["v0"]


def test_a_dense_model_has_few_candidates_and_the_same_confident_loci(monkeypatch):
    monkeypatch.setattr(discoveries, "_MOST_CANDIDATES", 40)

    def ridge(x, y):
        return np.linalg.solve(x.T @ x + 3000 * np.eye(P), x.T @ (y - y.mean()))

    loci = loci_of(mapped(COPIES, trait(CAUSAL)), ridge, fdr=0.01)
    assert set(confident(loci).LEAD_ID) == ids(CAUSAL)
    assert loci.table.N_SELECTED.sum() == P


@pytest.mark.parametrize("binary", [False, True])
def test_a_mendelian_trait(binary):
    copies = np.nan_to_num(COPIES)
    y = 1.0 * (copies[:, 50] > 0) if binary else 3 * copies[:, 50]
    assert list(confident(loci_of(mapped(copies, y), fixed_model({50: 2.0, 400: 0.01}))).LEAD_ID) == ["v50"]


def test_a_selected_variant_that_is_a_covariate_is_no_signal():
    cohort = mapped(COPIES, trait(CAUSAL), covar=imputed(COPIES)[:, [50]])
    assert set(confident(loci_of(cohort, fixed_model(CAUSAL))).LEAD_ID) == {"v310", "v720"}


@pytest.mark.parametrize("shape", [(12, 1), (12, 3), (40, 500)])
def test_tiny_arrays(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    loci = loci_of(load(x, pheno=x[:, 0] + 0.1 * rng.normal(size=len(x))), lasso(1.0))
    assert loci.assignment[0] == 0
    assert list(loci.table.CONFIDENT) == [1] + [0] * (len(loci.table) - 1)


def stratified(seed, marker=False, n=800, p=2000, fst=0.05):
    """Two populations of unlinked variants, and which of them each sample is in."""
    rng, second = np.random.default_rng(seed), np.arange(n) >= n // 2
    ancestral = rng.uniform(0.2, 0.8, p)
    frequencies = rng.beta(ancestral * (1 - fst) / fst, (1 - ancestral) * (1 - fst) / fst, (2, p))
    if marker:
        frequencies[:, 1234] = 0.03, 0.97
    return rng.binomial(2, frequencies[second.astype(int)]).astype(float), second


@pytest.mark.parametrize("marker", [False, True], ids=["drift", "and one nearly fixed difference"])
def test_a_difference_between_populations_is_no_locus(marker):
    false = 0
    for seed in range(4):
        copies, second = stratified(seed, marker)
        loci = loci_of(mapped(copies, trait({7: 0.4}, copies, seed + 100) + 1.5 * second), lasso(2.2))
        assert "v7" in set(confident(loci).LEAD_ID)
        assert (loci.table.MARGINAL_P < 5e-8).sum() > 5
        false += len(confident(loci)) - 1
    assert false <= 1


def test_ancestry_does_not_make_a_strong_signal_seem_to_mask_others():
    copies, second = stratified(0, fst=0.2)
    gaps = np.abs(copies[second].mean(axis=0) - copies[~second].mean(axis=0))
    causal, *others = np.argsort(-gaps[:200])[:6]
    cohort = mapped(copies, trait({causal: 1.5}, copies, 100) + 4 * second)
    loci = loci_of(cohort, fixed_model({causal: 1.0} | dict.fromkeys(others, 0.01)))
    assert list(loci.members.ID[loci.members.ROLE == "signal"]) == []
    assert set(confident(loci).LEAD_ID) == ids([causal])


def test_what_families_share_is_no_locus():
    rng = np.random.default_rng(0)
    copies, shared = np.repeat(linked_copies(300, 1000), 3, axis=0), np.repeat(rng.normal(size=300), 3)
    y = shared + rng.normal(size=900)
    # With one chromosome, no score takes up what the families share.
    loci = loci_of(mapped(copies, y, per_chromosome=1000), lasso(3.5))
    assert loci.summary["plain_inflation"] == pytest.approx(2, rel=0.25)
    assert loci.summary["inflation"] == pytest.approx(1, abs=0.2)
    assert len(loci.table) > 0
    assert confident(loci).empty


@pytest.mark.parametrize("fdr", [0, 1, -0.1, float("nan")])
def test_the_rate_must_be_a_share(fdr):
    with pytest.raises(InputError, match="--fdr must be above 0 and below 1"):
        LociOptions(fdr=fdr)


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the shared data")
def test_the_mouse_mhc_is_the_first_locus_for_cd8_and_is_one_locus():
    folder = SHARED_DATA / "mouse"
    files = {
        "bfile": folder / "mouse_hs1940",
        "pheno": folder / "traits.tsv",
        "covar": folder / "covariates.tsv",
    }
    loci = gwsel.fit(**files, pheno_name="CD8").loci
    first = loci.iloc[0]
    assert (first.CHROM, first.CONFIDENT) == ("17", 1)
    assert 30e6 < first.LEAD_POS < 40e6
    # The name of an unplaced marker gives its position. One at 63 Mb is near the line, given the MHC's signals.
    positions = loci.LEAD_ID.str.extract(r"CEL-17_(\d+)")[0].astype(float).fillna(loci.LEAD_POS)
    assert loci.CONFIDENT[(loci.CHROM == "17") & (positions < 60e6)].sum() == 1
