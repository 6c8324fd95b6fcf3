import numpy as np
import pandas as pd
import pytest

import gwsel
from gwsel.errors import InputError
from tests.support.cohorts import write_bed, write_vcf
from tests.support.finemapping import haplotype_copies, trait_with
from tests.support.survival import cox_keywords, onsets

N = 1500
COPIES = np.hstack([haplotype_copies(N, 60, seed, kept=0.97) for seed in range(6)])
CAUSAL = {20: 14, 50: -13, 200: 13}
Y = trait_with(COPIES, CAUSAL)
QUICK = {"folds": 3, "n_lambda": 12, "pcs": 0}


@pytest.fixture(scope="module")
def bfile(tmp_path_factory):
    index = np.arange(360)
    places = {"chromosome": (1 + index // 120).astype(str), "bp_position": 5000 * (1 + index % 120)}
    return write_bed(tmp_path_factory.mktemp("mapped") / "g", COPIES, pheno=Y.astype(str), **places)


def assert_finds_the_causal(result, prefix=""):
    sets = result.credible.groupby("SET").ID.agg(set)
    assert [sum(f"{prefix}{variant}" in each for each in sets) for variant in CAUSAL] == [1, 1, 1]
    assert len(sets) == result.summary["fine_mapping"]["n_sets"] == 3


def test_a_fit_writes_its_sets_and_probabilities(bfile, tmp_path):
    gwsel.fit(bfile, out=tmp_path / "o", **QUICK)
    result = gwsel.load(tmp_path / "o")
    credible, pip = result.credible, result.pip.set_index("ID")
    assert_finds_the_causal(result, "rs")
    assert " ".join(credible.columns[:9]) == "SET LOCUS CHROM POS ID PIP SET_SIZE PURITY COVERAGE"
    assert (credible.groupby("SET").ID.transform("size") == credible.SET_SIZE).all()
    assert (credible.groupby("SET").PIP.transform("sum") >= 0.95).all()
    assert credible.PIP.tolist() == pip.PIP[credible.ID].tolist()
    confident = result.loci[result.loci.CONFIDENT == 1]
    assert pip.LOCUS[confident.LEAD_ID].tolist() == confident.LOCUS.tolist()
    assert set(result.members.ID[result.members.LOCUS.isin(confident.LOCUS)]) <= set(pip.index)
    lead = int(confident.LEAD_ID.iloc[0][2:])
    expected = np.corrcoef(COPIES[:, lead], COPIES[:, lead + 1])[0, 1] ** 2
    assert pip.R2_LEAD[f"rs{lead + 1}"] == pytest.approx(expected, abs=1e-5)
    assert "95% credible sets: 3 in" in (tmp_path / "o.log").read_text()

    off = gwsel.fit(bfile, out=tmp_path / "o", no_fine_mapping=True, **QUICK)
    assert off.credible is None
    assert "fine_mapping" not in off.summary
    assert not list(tmp_path.glob("o.credible*"))


def test_a_higher_level_gives_larger_sets(bfile):
    low, high = (gwsel.fit(bfile, credible_level=level, **QUICK).credible for level in (0.5, 0.999))
    assert set(low.ID) < set(high.ID)
    assert high.COVERAGE.min() >= 0.999
    with pytest.raises(InputError, match="--credible-level must be"):
        gwsel.fit(bfile, credible_level=95)


@pytest.mark.parametrize("kind", ["binary", "survival", "weights", "predictors"])
def test_other_traits_and_genotypes(kind):
    rng = np.random.default_rng(3)
    weights = pd.Series(rng.uniform(0.5, 2, N), pd.Index(map(str, range(N)), name="IID"), name="WEIGHT")
    keywords = {
        "binary": {"pheno": (Y > 0.3).astype(float)},
        "survival": cox_keywords(onsets(1.5 * Y)),
        "weights": {"pheno": Y, "sample_weights": weights},
        "predictors": {"pheno": Y, "genotypes": 3 * COPIES + rng.normal(0, 0.1, COPIES.shape)},
    }[kind]
    assert_finds_the_causal(gwsel.fit(**{"genotypes": COPIES} | keywords, credible_level=0.999, **QUICK))


def test_dosages(tmp_path):
    dosages = np.clip(COPIES[:, :220] + np.random.default_rng(0).normal(0, 0.05, (N, 220)), 0, 2).round(2)
    records = [
        f"1 {5000 * (j + 1)} {j} A G DS {' '.join(map(str, row))}" for j, row in enumerate(dosages.T.tolist())
    ]
    vcf = write_vcf(tmp_path / "g.vcf", list(map(str, range(N))), records)
    assert_finds_the_causal(gwsel.fit(vcf, Y, credible_level=0.999, **QUICK))


def test_without_confident_loci_the_tables_are_empty(tmp_path):
    gwsel.fit(COPIES, trait_with(COPIES, {0: 0}), out=tmp_path / "o", **QUICK)
    result = gwsel.load(tmp_path / "o")
    assert len(result.credible) == len(result.pip) == result.summary["fine_mapping"]["n_sets"] == 0
    assert list(result.credible)[:2] == ["SET", "LOCUS"]
