"""Multiallelic sites, haploids, phase and half calls."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes
from gwsel.options.genotypes import GenotypeOptions
from tests.support.cohorts import RESOURCES, copies_of, plink2, read_all, write_vcf

pytest.importorskip("cyvcf2")
pytest.importorskip("pgenlib")
bgen = pytest.importorskip("bgen")

SAMPLES = ["007", "NA", "c", "d"]


def variants_by_row(source):
    return copies_of(read_all(source)).T


@pytest.mark.parametrize("suffix", [".vcf", ".pgen"])
def test_multiallelic_sites_are_split(tmp_path, suffix):
    records = [
        "1 10 a G A GT 0|1 1|1 0|0 ./.",
        "1 20 b G A,C,TT GT 1/2 2/2 0/3 ./.",
        "1 30 . G . GT 0/0 0/0 0/0 ./.",
        "MT 40 b G T GT 0 1 . 1",
    ]
    vcf = write_vcf(tmp_path / "a.vcf", SAMPLES, records)
    if suffix == ".pgen":
        plink2("--vcf", vcf, "--make-pgen", "--out", tmp_path / "a")
    source = open_genotypes(vcf.with_suffix(suffix))
    assert source.samples[["FID", "IID"]].to_numpy().tolist() == [["", name] for name in SAMPLES]
    assert source.variants.EFFECT_ALLELE.tolist() == ["A", "A", "C", "TT", ".", "T"]
    assert source.variants.ID.tolist() == ["a", "b", "b", "b", ".", "b"]
    assert source.variants.POS.tolist() == [10, 20, 20, 20, 30, 40]
    assert source.variants.ALT_INDEX.tolist() == [1, 1, 2, 3, 1, 1]
    assert source.variants.REF.tolist() == ["G"] * 6
    expected = [
        [1, 2, 0, nan],
        [1, 0, 0, nan],
        [1, 2, 0, nan],
        [0, 0, 1, nan],
        [0, 0, 0, nan],
        [0, 2, nan, 2],
    ]
    assert_array_equal(variants_by_row(source), expected)
    assert_array_equal(copies_of(source.read(np.array([2, 5]), RESOURCES)).T, [expected[2], expected[5]])


def test_dosages_come_before_calls_unless_calls_are_asked_for(tmp_path):
    records = [
        "X 10 a G A GT:DS 0/1:0.75 1:0.75 1/1 ./.:0.25",
        "X 20 b G A,C GT:DS 1/2:0.75,1.25 0:0.25,0 0/2:. ./.:.",
        "X 30 c G A GT 0/. 1 0|1 .",
    ]
    vcf = write_vcf(tmp_path / "a.vcf", SAMPLES, records)
    dosages = [[0.75, 1.5, 2, 0.25], [0.75, 0.5, 0, nan], [1.25, 0, 1, nan], [nan, 2, 1, nan]]
    assert_allclose(variants_by_row(open_genotypes(vcf)), dosages, rtol=0, atol=1 / 253)
    calls = [[1, 2, 2, nan], [1, 0, 0, nan], [1, 0, 1, nan], [nan, 2, 1, nan]]
    assert_array_equal(variants_by_row(open_genotypes(vcf, GenotypeOptions(vcf_field="GT"))), calls)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 20 b G A DS 0 1 2 2.5", "at 1:20: a DS value"),
        ("1 20 b G A DS 0 1 2 -1", "at 1:20: a DS value"),
        ("1 20 b G A,C DS 0 1 2 2", "at 1:20: DS needs one value for each ALT"),
        ("1 20 b G A GT 0/0/1 0/0 0/0 0/0", "at 1:20: a genotype has more than two"),
        ("1 20 b G A GT 0/2 0/0 0/0 0/0", "at 1:20: a genotype names an allele"),
        ("1 20 b G A GQ 1 1 1 1", "at 1:20: there is no GT or DS"),
        ("1 20 b G A GT 0/0 0/0", "the record after 1:10 is malformed"),
        ("1 20 b G A GT 0/0 0/0 0/0 A/A", "the record after 1:10 is malformed"),
    ],
)
def test_faulty_records_are_refused(tmp_path, record, message):
    vcf = write_vcf(tmp_path / "a.vcf", SAMPLES, ["1 10 a G A GT 0/1 0/1 0/1 0/1", record])
    with pytest.raises(InputError, match=message):
        read_all(open_genotypes(vcf))


def test_bgen_probabilities_become_dosages(tmp_path):
    mixed, one_hot = np.array([2, 1, 2, 2], np.uint8), np.eye(6)
    sites = [
        ("AG", [[0.5, 0.5, 0], [0.25, 0.75, nan], [0, 0, 1], [nan] * 3], mixed, False),
        ("AG", [[1, 0, 0.5, 0.5], [0, 1, 0, 1], [0, 1, 1, 0], [nan] * 4], 2, True),
        ("AG", [[1, 0, 0.5, 0.5], [0.25, 0.75, nan, nan], [0, 1, 1, 0], [nan] * 4], mixed, True),
        # AA, AC, CC, AT, CT, TT for diploids.
        ("ACT", [one_hot[1], [0, 1, 0, nan, nan, nan], one_hot[3], one_hot[4]], mixed, False),
    ]
    with bgen.BgenWriter(tmp_path / "a.bgen", 4, SAMPLES) as writer:
        for position, (alleles, probabilities, ploidy, phased) in enumerate(sites):
            genotypes = np.array(probabilities, float)
            writer.add_variant("v", ".", "01", 9 - position, list(alleles), genotypes, ploidy, phased, 16)
    source = open_genotypes(tmp_path / "a.bgen")
    assert source.variants.iloc[-2:].to_numpy().tolist() == [
        ["01", "v", "C", "A", 6, "", 1],
        ["01", "v", "T", "A", 6, "", 2],
    ]
    expected = [[1.5, 0.5, 0, nan], [1.5, 0, 1, nan], [1.5, 0.5, 1, nan], [1, 2, 0, 1], [0, 0, 1, 1]]
    assert_allclose(variants_by_row(source), expected, rtol=0, atol=1 / 250)
