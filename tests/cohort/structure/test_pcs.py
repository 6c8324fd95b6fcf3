import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.cohort.structure import pcs as components
from gwsel.cohort.structure.king import find_relatives
from gwsel.cohort.structure.markers import pruned_markers
from gwsel.cohort.structure.pcs import ancestry_axes, first_axes
from gwsel.cohort.structure.svd import Standardised, principal_components, search, search_near
from gwsel.errors import InputError
from gwsel.ld.pruning import MOST_R2
from tests.support.cohorts import SHARED_DATA, encoded, load, plink2, plink2_table, write_bed
from tests.support.pedigrees import cohort_of, families


@pytest.fixture(scope="module")
def copies():
    return families(0, 301, 2000, n_populations=4, fst=0.03)[0]


def variants_of(cohort):
    return cohort.variants.set_axis(cohort.source_variants).reindex(range(cohort.source_variants[-1] + 1))


def add_pcs(cohort, count, seed):
    return components.add_pcs(cohort, first_axes(cohort, count, seed), variants_of(cohort), skip_held=False)


def ancestry(cohort):
    known = cohort.covariates.to_numpy().T
    return ancestry_axes(cohort, known, lambda: find_relatives(cohort, 0.0884, 1), 1)


def added(cohort):
    return list(components.add_pcs(cohort, ancestry(cohort), variants_of(cohort), skip_held=True).covariates)


def exact(matrix, count, weights):
    values, shares = matrix.decode(np.arange(matrix.n_variants)).T, weights / weights.sum()
    values = values - shares @ values
    values /= np.sqrt(shares @ values**2)
    _, singular, directions = np.linalg.svd(values * np.sqrt(shares)[:, None], full_matrices=False)
    scores = directions[:count] @ values.T / singular[:count, None]
    return scores * np.sign(scores**3 @ shares)[:, None], singular[:count] ** 2


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shift", [0, 0.5], ids=["genotypes", "general predictors"])
def test_components_are_those_of_an_exact_svd(copies, weighted, shift):
    matrix = cohort_of(copies + shift).matrix
    weights = np.random.default_rng(0).integers(0, 3, len(copies)) if weighted else np.ones(len(copies))
    components = principal_components(matrix, 3, 1, weights if weighted else None)
    scores, variances = exact(matrix, 3, weights)
    np.testing.assert_allclose(components.scores, scores, atol=2e-3)
    np.testing.assert_allclose(components.variances, variances, rtol=1e-5)
    assert np.ptp(matrix.dot(components.loadings) - components.scores, axis=1).max() < 1e-4


@pytest.mark.parametrize("by_ancestry", [False, True], ids=["random fold", "a population held out"])
@pytest.mark.parametrize("is_rough", [False, True])
def test_a_fold_that_starts_from_all_samples_finds_its_own_components(copies, by_ancestry, is_rough):
    matrix = cohort_of(copies).matrix
    order = np.argsort(exact(matrix, 1, np.ones(301))[0][0])[::-1] if by_ancestry else np.arange(0, 301, 3)
    weights = np.ones(301)
    weights[order[:100]] = 0
    whole = search(Standardised(matrix, None, None, np.float64), 10, 1, is_rough)
    scaled = Standardised(matrix, weights, None, np.float64)
    components = search_near([scaled], whole)[0].components
    scores, variances = exact(matrix, 10, weights)
    np.testing.assert_allclose(components.scores[:2], scores[:2], atol=2e-3)
    np.testing.assert_allclose(components.variances, variances, rtol=1e-3)


def test_components_beyond_the_structure_are_orthonormal_and_nearly_exact(copies):
    matrix = cohort_of(copies).matrix
    components = principal_components(matrix, 10, 1)
    np.testing.assert_allclose(np.cov(components.scores, bias=True), np.eye(10), atol=1e-6)
    np.testing.assert_allclose(components.variances, exact(matrix, 10, np.ones(301))[1], rtol=1e-3)


@pytest.mark.parametrize(("n", "p", "rank"), [(12, 300, 11), (40, 300, 39), (200, 5, 5), (200, 30, 30)])
def test_there_are_no_more_components_than_the_rank(n, p, rank):
    matrix = cohort_of(np.tile(np.random.default_rng(0).normal(size=(n, p)), 2)).matrix
    for count in (4, 50):
        expected = exact(matrix, min(count, rank), np.ones(n))[1]
        np.testing.assert_allclose(principal_components(matrix, count, 1).variances, expected, rtol=1e-5)


@pytest.mark.parametrize(("p", "count"), [(2000, 3), (6, 10)], ids=["ancestry", "more than the rank"])
def test_a_search_that_integers_steer_is_as_exact(copies, p, count):
    lacking = np.random.default_rng(0).random((len(copies), p)) < 0.2
    matrix = cohort_of(np.tile(np.where(lacking, np.nan, copies[:, :p]), 2)).matrix
    found = search(Standardised(matrix, None, None, np.float64), count, 1, is_rough=True)
    scores, variances = exact(matrix, min(count, p), np.ones(len(copies)))
    np.testing.assert_allclose(found.components.scores, scores, atol=2e-3)
    np.testing.assert_allclose(found.components.variances, variances, rtol=1e-5)
    np.testing.assert_allclose(found.values, matrix.dot(found.components.loadings, np.float64), atol=1e-10)


def test_pcs_agree_with_plink2(copies, tmp_path):
    prefix = write_bed(tmp_path / "c", copies)
    cohort = load(bfile=prefix)
    cohort.variants.ID[pruned_markers(cohort, 1)].to_csv(tmp_path / "ids", index=False, header=False)
    plink2("--bfile", prefix, "--extract", tmp_path / "ids", "--pca", 3, "--out", prefix)
    ours, theirs = components.pcs_table(add_pcs(cohort, 3, 1)), plink2_table(f"{prefix}.eigenvec")
    assert list(ours.columns) == ["FID", "IID", "PC1", "PC2", "PC3"]
    assert list(ours.IID) == list(theirs.IID)
    assert all(abs(ours[name].corr(theirs[name])) > 0.9999 for name in ("PC1", "PC2", "PC3"))


def test_a_long_block_of_ld_and_chromosome_x_make_no_component(tmp_path):
    rng, n = np.random.default_rng(0), 1100
    inversion = np.where(
        rng.random((n, 400)) < 0.1, rng.integers(3, size=(n, 400)), rng.integers(3, size=(n, 1))
    )
    ancestry = families(0, n, 600, n_populations=2, fst=0.03)[0]
    copies = np.hstack([ancestry[:, :300], inversion, ancestry[:, 300:], inversion[:, :50]])
    cohort = load(bfile=write_bed(tmp_path / "c", copies, chromosome=["1"] * 1000 + ["X"] * 50))
    markers = pruned_markers(cohort, 1)
    assert len(markers) > 550
    assert np.triu(np.corrcoef(cohort.matrix.decode(markers)) ** 2, 1).max() < MOST_R2
    assert abs(np.corrcoef(add_pcs(cohort, 1, 1).covariates.PC1, np.arange(n) % 2)[0, 1]) > 0.95


def test_pcs_repeat_and_leave_a_users_own_alone(copies):
    own = pd.DataFrame({"PC2": np.random.default_rng(5).normal(size=len(copies))})
    cohort = cohort_of(copies, covar=own)
    one, again, other = (add_pcs(cohort, 2, seed).covariates for seed in (1, 1, 2))
    assert list(one.columns) == ["PC2", "GWSEL_PC1", "GWSEL_PC2"]
    assert one.equals(again)
    assert one.PC2.equals(own.PC2)
    np.testing.assert_allclose(one, other, atol=5e-3)


def test_impossible_pcs_are_refused(copies):
    with pytest.raises(InputError, match="too many for 40 analysed samples"):
        gwsel.fit(copies[:40], np.arange(40.0), pcs=39)
    with pytest.raises(InputError, match="needs more than 5 unlinked"):
        add_pcs(cohort_of(copies[:, :5]), 5, 1)
    saved = add_pcs(cohort_of(copies), 1, 1).covariates
    with pytest.raises(InputError, match="GWSEL_PC1 is collinear with PC1"):
        add_pcs(cohort_of(copies, covar=saved), 1, 1)


@pytest.mark.parametrize("n_populations", [1, 2, 5, 15])
@pytest.mark.parametrize("n_families", [0, 40])
def test_there_is_a_component_for_each_population_but_one(n_populations, n_families):
    copies = families(n_families, 450, 2000, n_populations, n_populations, fst=0.1)[0]
    assert len(ancestry(cohort_of(copies)).scores) == n_populations - 1


@pytest.mark.parametrize("seed", range(6))
def test_noise_makes_no_component_in_a_cohort_of_any_shape(seed):
    n, p = [(30, 3000), (60, 600), (2000, 600)][seed % 3]
    assert not len(ancestry(cohort_of(families(0, n, p, seed)[0])).scores)


def test_large_families_make_no_component():
    rng, p = np.random.default_rng(0), 3000
    parents = rng.random((12, 2, 2, p)) < rng.uniform(0.1, 0.9, p)
    children = np.take_along_axis(parents[:, None], rng.integers(2, size=(12, 20, 2, 1, p)), 3).sum(
        axis=(2, 3)
    )
    cohort = cohort_of(children.reshape(-1, p) * 1.0)
    assert first_axes(cohort, 1, 1).variances[0] > 8
    assert not len(ancestry(cohort).scores)


@pytest.mark.parametrize("start", [300, 950], ids=["in one half", "across the middle"])
@pytest.mark.parametrize("n_populations", [1, 2])
def test_a_region_that_pruning_spares_makes_no_component(start, n_populations):
    rng, n = np.random.default_rng(0), 800
    copies, inversion = families(0, n, 2000, 0, n_populations, fst=0.01)[0], rng.binomial(2, 0.5, (n, 1))
    copies[:, start : start + 100] = np.where(
        rng.random((n, 100)) < 0.55, inversion, rng.binomial(2, 0.5, (n, 100))
    )
    cohort = cohort_of(copies)
    pruned = cohort.matrix.take(pruned_markers(cohort, 1))
    assert abs(np.corrcoef(principal_components(pruned, 1, 1).scores[0], inversion.T)[0, 1]) > 0.95
    for pcs in ("auto", 2):
        written = gwsel.pca(copies, pcs=pcs).pcs.filter(like="PC")
        assert written.corrwith(pd.Series(inversion[:, 0])).abs().max() < 0.2
    scores = ancestry(cohort).scores
    assert len(scores) == n_populations - 1
    for score in scores:
        assert abs(np.corrcoef(score, np.arange(n) % 2)[0, 1]) > 0.9
        assert abs(np.corrcoef(score, inversion.T)[0, 1]) < 0.1


def test_general_predictors_and_a_single_region_get_none(copies, tmp_path):
    assert not len(ancestry(cohort_of(copies + 0.5)).scores)
    region = load(bfile=write_bed(tmp_path / "c", copies))
    assert not len(ancestry_axes(region, np.zeros((0, 301)), lambda: None, 1).scores)


def test_what_the_covariates_hold_is_not_added_again():
    copies, population = families(0, 600, 2000, 0, 3, fst=0.05)[0], np.arange(600) % 3
    labels = pd.DataFrame({"A": population == 0, "B": population == 1}) * 1.0
    assert added(cohort_of(copies)) == ["PC1", "PC2"]
    assert added(cohort_of(copies, covar=labels)) == ["A", "B"]
    assert len(added(cohort_of(copies, covar=labels[["A"]]))) == 2
    theirs = add_pcs(cohort_of(copies[:, ::2]), 2, 1).covariates
    assert added(cohort_of(copies, covar=theirs)) == ["PC1", "PC2"]


@pytest.mark.parametrize("n_families", [0, 30])
def test_new_samples_are_projected_without_shrinkage(n_families):
    copies, n = families(n_families, 1200, 4000, 0, 2, fst=0.012, missing=0)[0], 5 * n_families + 200
    axes = ancestry(cohort_of(copies[:n]))
    projected = axes.loadings[0] @ (copies[n:, axes.markers] - axes.means).T
    trained = axes.scores[0, -200:]
    assert axes.variances[0] < 5
    assert np.mean(projected[::2] - projected[1::2]) == pytest.approx(
        np.mean(trained[::2] - trained[1::2]), rel=0.05
    )


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the real data")
def test_europeans_have_ancestry_and_mice_have_families():
    mouse, eur = SHARED_DATA / "mouse", SHARED_DATA / "eur"
    mice = load(bfile=mouse / "mouse_hs1940", pheno=mouse / "traits.tsv", pheno_name="CD8")
    people = load(bfile=eur / "EUR_subset", pheno=eur / "EUR_subset.pheno.covars", pheno_name="PHENO")
    assert (added(mice), added(people)) == ([], ["PC1"])
    most = mice.samples[mice.source_samples % 5 != 4]
    assert not added(
        load(bfile=mouse / "mouse_hs1940", pheno=mouse / "traits.tsv", pheno_name="CD8", keep=most)
    )


def test_components_that_integers_hide_are_found_in_floats():
    """In a fold, a variant without a carrier varies only by its missing calls, which integers round away."""
    rng, weights = np.random.default_rng(0), 1.0 * (np.arange(600) % 5 > 0)
    copies = rng.binomial(2, 0.002, (600, 900)).astype(float)
    copies[rng.integers(600, size=900), np.arange(900)] = 1
    matrix = encoded(np.where((rng.random(copies.shape) < 0.2) & (copies == 0), np.nan, copies))
    whole = search(Standardised(matrix, None, None, np.float64), 10, 1, is_rough=True)
    (fold,) = search_near([Standardised(matrix, weights, None, np.float64)], whole)
    np.testing.assert_allclose(fold.components.variances, exact(matrix, 10, weights)[1], rtol=1e-4)
