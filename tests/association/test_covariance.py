"""The covariance of the mixed test, beside generalised least squares with the whole matrix."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

import gwsel
from gwsel.association.background import Background
from gwsel.association.kinship import Kinship
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from tests.association.test_mixed import chi_squares, model_of, stock
from tests.support.cohorts import random_copies, write_bed
from tests.support.loci import mapped, values_of

QUICK = {"folds": 3, "n_lambda": 6, "lambda_min_ratio": 0.3, "no_fine_mapping": True, "threads": 1}


def sibships(rng, sizes, frequencies):
    """Genotypes at unlinked variants, each sample's family, and the pairs of siblings."""
    homes = np.repeat(np.arange(len(sizes)), sizes)
    parents = (rng.random((len(sizes), 2, 2, len(frequencies))) < frequencies)[homes]
    copies = np.where(rng.random(parents[:, 0].shape) < 0.5, parents[:, 0], parents[:, 1]).sum(axis=1)
    pairs = np.argwhere(np.triu(homes[:, None] == homes, 1))
    return copies.astype(float), homes, Relatives(len(homes), pairs, np.full(len(pairs), 0.25), 0.1)


@pytest.mark.parametrize("noise", [0, 0.2], ids=["calls", "dosages"])
def test_products_of_pairs(noise):
    rng = np.random.default_rng(0)
    copies = np.clip(random_copies(70, 37) + noise * rng.normal(size=(70, 37)), 0, 2)
    cohort = mapped(copies, np.where(np.arange(70) % 9, rng.normal(size=70), np.nan))
    values = values_of(cohort)
    pairs = sparse.triu(sparse.random_array((len(values),) * 2, density=0.02, rng=rng), 1, "csr")
    expected = np.einsum("ij,ik,kj->j", values, pairs.toarray(), values)
    np.testing.assert_allclose(cohort.matrix.pair_products(pairs), expected, atol=1e-4)
    np.testing.assert_allclose(Matrix.pair_products(cohort.matrix, pairs), expected, atol=1e-9)


def test_each_variant_has_the_variance_of_its_own_carriers():
    """Rare alleles lie in large families or among the unrelated, and the two differ severalfold."""
    rng = np.random.default_rng(1)
    copies, homes, relatives = sibships(rng, [20] * 20 + [1] * 400, np.geomspace(0.01, 0.4, 60))
    copies, age = copies[:, copies.any(axis=0)], rng.normal(size=(800, 1))
    cohort = mapped(copies, rng.normal(size=420)[homes] + rng.normal(size=800) + age[:, 0], covar=age)
    background = Background.of_covariates(cohort).among(Kinship(relatives))
    noise, close, family = background.covariance.shares[:3]
    assert close / 2 + family == pytest.approx(0.5, abs=0.15)
    covariance = (close / 2 + family) * (homes[:, None] == homes) + (noise + close / 2) * np.eye(800)
    white = np.linalg.solve(
        np.linalg.cholesky(covariance), np.c_[cohort.trait.values, np.ones(800), age, copies]
    )
    fits = [sm.OLS(white[:, 0], white[:, [1, 2, j]]).fit() for j in range(3, white.shape[1])]
    found = background.test(cohort.matrix, np.zeros(len(fits), int))
    np.testing.assert_allclose(
        found[:2].T, [(fit.params[2], fit.bse[2]) for fit in fits], rtol=1e-3, atol=1e-5
    )


def test_a_few_relatives_need_no_markers():
    rng = np.random.default_rng(2)
    copies, homes, relatives = sibships(rng, [2] * 300, rng.uniform(0.2, 0.5, 600))
    cohort = replace(mapped(copies, rng.normal(size=300)[homes] + rng.normal(size=600)), relatives=relatives)
    model = model_of(cohort)
    assert model.kinship.markers is None and not len(model.background.covariance.left)


def test_lineages_of_a_haploid_with_one_short_chromosome():
    rng = np.random.default_rng(3)
    lineages = rng.integers(6, size=400)
    copies = 2.0 * (rng.random((400, 900)) < rng.beta(1.5, 1.5, (6, 900))[lineages])
    cohort = mapped(copies, lineages / 2 + rng.normal(size=400), per_chromosome=900)
    cohort = replace(cohort, variants=cohort.variants.assign(POS=1000 * (1 + np.arange(900))))
    assert chi_squares(model_of(cohort), cohort).mean() == pytest.approx(1, abs=0.12)


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    """The folder of a fit in which families share an environment, that fit, and each sample's own noise."""
    folder, rng = tmp_path_factory.mktemp("herd"), np.random.default_rng(4)
    copies, families = stock(rng, n_families=40, p=1200, segment=4)
    noise, names = rng.normal(size=400), (1 + np.arange(copies.shape[1]) // 120).astype(str)
    y = copies[:, 7] + rng.normal(size=40)[families] + noise
    for name in ("array", "imputed"):
        write_bed(folder / name, copies, chromosome=names, pheno=[str(value) for value in y])
    pd.DataFrame({"FID": [f"f{i}" for i in range(400)], "IID": [f"i{i}" for i in range(400)], "y": y}).to_csv(
        folder / "traits", sep="\t", index=False
    )
    return folder, gwsel.fit(folder / "array", pheno=folder / "traits", out=folder / "m", **QUICK), noise


def scanned(folder, model, **keywords):
    return gwsel.scan(folder / "imputed", model=model, no_fine_mapping=True, threads=1, **keywords)


def test_no_saved_column_tells_a_sample_its_own_trait(herd):
    folder, fit, noise = herd
    assert fit.summary["loci"]["kinship_model"]
    saved = gwsel.load(folder / "m").background.filter(like="SCORE_")
    assert saved.corrwith(pd.Series(noise)).abs().max() < 0.15
    assert not fit.background.filter(like="KINSHIP").shape[1]


def test_a_scan_fits_the_covariance_of_the_fit_again(herd):
    folder, fit, _ = herd
    result = scanned(folder, folder / "m")
    assert result.summary["variance_shares"] == pytest.approx(
        fit.summary["loci"]["variance_shares"], abs=1e-3
    )
    lead = fit.loci.iloc[0]
    found = result.table.set_index("ID").NEG_LOG10_P[lead.LEAD_ID]
    assert found == pytest.approx(lead.CALIBRATED_NEG_LOG10_P, rel=1e-3)


def test_a_scan_of_one_sample_of_each_family_has_their_covariance(herd):
    folder, fit, _ = herd
    result = scanned(folder, fit, keep=fit.oof[["FID", "IID"]][::10], mac=3)
    assert result.summary["correction"] == pytest.approx(1)
    assert stats.chi2.isf(result.table.P, 1).mean() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("gone", "message"),
    [("array.bed", "needs that fit's genotype files"), ("m.kin_pairs.tsv", "come without")],
)
def test_a_scan_names_what_it_lacks_of_related_samples(herd, gone, message):
    hidden = (herd[0] / gone).rename(herd[0] / "hidden")
    try:
        with pytest.raises(InputError, match=message):
            scanned(herd[0], herd[0] / "m")
    finally:
        hidden.rename(herd[0] / gone)


def test_a_fit_of_0_2_0_has_its_kinship_found_again(herd):
    folder, fit, _ = herd
    loci = {name: value for name, value in fit.summary["loci"].items() if name != "variance_shares"}
    older = replace(fit, kin_pairs=None, kin_markers=None, summary=fit.summary | {"loci": loci})
    ones, others = (scanned(folder, each).table.eval("BETA / SE") for each in (fit, older))
    assert np.corrcoef(ones, others)[0, 1] > 0.99 and ones.std() == pytest.approx(others.std(), rel=0.03)
