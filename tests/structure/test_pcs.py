import numpy as np
import pandas as pd
import pytest

from gwsel.errors import InputError
from gwsel.structure.pcs import add_pcs, pcs_table
from gwsel.structure.pruning import MOST_R2, pruned_markers
from gwsel.structure.svd import principal_components
from tests.support.cohorts import load, plink2, plink2_table, write_bed
from tests.support.pedigrees import cohort_of, families


@pytest.fixture(scope="module")
def copies():
    return families(0, 301, 2000, n_populations=4, fst=0.03)[0]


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


def test_pcs_agree_with_plink2(copies, tmp_path):
    prefix = write_bed(tmp_path / "c", copies)
    cohort = load(bfile=prefix)
    cohort.variants.ID[pruned_markers(cohort, 1)].to_csv(tmp_path / "ids", index=False, header=False)
    plink2("--bfile", prefix, "--extract", tmp_path / "ids", "--pca", 3, "--out", prefix)
    ours, theirs = pcs_table(add_pcs(cohort, 3, 1), 3), plink2_table(f"{prefix}.eigenvec")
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
    assert add_pcs(cohort, 0, 1) is cohort
    assert pcs_table(cohort, 0) is None


def test_impossible_pcs_are_refused(copies):
    with pytest.raises(InputError, match="too many for 40 analysed samples"):
        add_pcs(cohort_of(copies[:40]), 39, 1)
    with pytest.raises(InputError, match="needs more than 5 unlinked"):
        add_pcs(cohort_of(copies[:, :5]), 5, 1)
    saved = add_pcs(cohort_of(copies), 1, 1).covariates
    with pytest.raises(InputError, match="GWSEL_PC1 is collinear with PC1"):
        add_pcs(cohort_of(copies, covar=saved), 1, 1)
