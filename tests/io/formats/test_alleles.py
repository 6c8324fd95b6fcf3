"""Multiallelic sites, haploids, phase and half calls."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes
from gwsel.runtime.options.genotypes import GenotypeOptions
from tests.support.cohorts import copies_of, plink2, random_copies, read_all, write_bed, write_vcf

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
    assert_array_equal(copies_of(source.read(np.array([2, 5]))).T, [expected[2], expected[5]])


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
    ("record", "expected"),
    [
        ("X 1 a G A GT:DS 1 .:0.8 .:0.3 ./.:0.8", [2, 1.6, 0.6, 0.8]),
        ("chrY 1 a G A GT:DS .:1 .:0.8 .:0.3 .:.", [2, 1.6, 0.6, nan]),
        ("23 1 a G A GT:DS 0:0.05 .:0.8 0/1:1 ./.:0.8", [0.1, 1.6, 1, 0.8]),
        # Here a lone dot stands for a diploid.
        ("1 1 a G A GT:DS 0/1:1 .:0.8 .:0.3 ./.:0.8", [1, 0.8, 0.3, 0.8]),
        ("X 1 a G A GT:DS 0/1:1 .:0.8 .:1.3 ./.:0.8", [1, 0.8, 1.3, 0.8]),
        ("X 1 a G A GT:HDS 0|0:0.4,0.45 1:0.9 0|1:. .:.", [0.85, 1.8, 1, nan]),
        ("X 1 a G A HDS 0.4 0.9 . 0", [0.8, 1.8, nan, 0]),
        ("X 1 a G A DS:HDS 0.4:0.4 0.9:0.5,0.4 .:. 0:0", [0.8, 0.9, nan, 0]),
        ("X 1 a G A GP 0.35,0.45,0.2 0.1,0.9 . 0,0.25,0.25", [0.85, 1.8, nan, 1.5]),
        ("Y 1 a G A GP 0.35,0.65 0.1,0.9 . 1,0", [1.3, 1.8, nan, 0]),
        ("1 1 a G A GT:GP 0/1:0,0,0 1/1:. 0/0:0.9,0.1,0 ./.:0,0,0", [1, 2, 0.1, nan]),
        ("1 1 a G A GT:GP 0/1:30,0,50 1/1:90,20,0.1 0/0:0,9,99 ./.:.", [1, 2, 0, nan]),
        ("1 1 a G A,C GP 0,0,0,0.5,0.5,0 0,0,0,0,0,1 0.2,0.3,0.5 .", [0.5, 0, 0.6, nan, 1, 2, 1, nan]),
    ],
)
def test_every_imputed_field_is_on_one_scale(tmp_path, record, expected):
    source = open_genotypes(write_vcf(tmp_path / "a.vcf", SAMPLES, [record]))
    assert_allclose(variants_by_row(source).ravel(), expected, rtol=0, atol=1 / 250)


@pytest.mark.parametrize("field", ["DS", "HDS", "GP"])
def test_imputed_fields_agree_with_plink2(tmp_path, field):
    rng, records = np.random.default_rng(0), []
    for position, haplotypes in enumerate(rng.beta(0.3, 0.5, (20, 4, 2)).round(3), 1):
        cells = [
            {"DS": [a + b], "HDS": [a, b], "GP": [(1 - a) * (1 - b), a + b - 2 * a * b, a * b]}[field]
            for a, b in haplotypes
        ]
        cells = ["./.:" + ",".join(f"{value:.6f}" for value in cell) for cell in cells]
        records.append(f"1 {position} . G A GT:{field} {' '.join(cells)}")
    vcf = write_vcf(tmp_path / "a.vcf", SAMPLES, records)
    plink2("--vcf", vcf, f"dosage={field}".replace("GP", "GP-force"), "--make-pgen", "--out", tmp_path / "a")
    ours, theirs = (variants_by_row(open_genotypes(vcf.with_suffix(end))) for end in (".vcf", ".pgen"))
    assert np.abs(ours - theirs).mean() < 1e-3


def test_a_provisional_ref_is_not_taken_for_the_reference(tmp_path):
    bed = write_bed(tmp_path / "bed", random_copies(4, 3))
    plink2("--bfile", bed, "--make-pgen", "--export", "vcf", "--out", tmp_path / "none")
    vcf = tmp_path / "first.vcf"
    vcf.write_text((tmp_path / "none.vcf").read_text().replace("\tPR\t", "\t.\t", 1))
    plink2("--vcf", vcf, "--make-pgen", "--out", tmp_path / "first")
    for name in ("bed", "none.pgen", "none.vcf"):
        assert open_genotypes(tmp_path / name).variants.REF.tolist() == ["", "", ""]
    for name in ("first.vcf", "first.pgen"):
        assert open_genotypes(tmp_path / name).variants.REF.tolist() == ["G", "", ""]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 20 b G A DS 0 1 2 2.5", "at 1:20: a DS value"),
        ("1 20 b G A DS 0 1 2 -1", "at 1:20: a DS value"),
        ("1 20 b G A,C DS 0 1 2 2", "at 1:20: DS needs one value for each ALT"),
        ("1 20 b G A GT 0/0/1 0/0 0/0 0/0", "at 1:20: a genotype has more than two"),
        ("1 20 b G A GT 0/2 0/0 0/0 0/0", "at 1:20: a genotype names an allele"),
        ("1 20 b G A GP 0,9,99 . . .", "at 1:20: GP must hold probabilities"),
        ("1 20 b G A,C HDS 0,1 . . .", "at 1:20: HDS needs a site with one ALT"),
        ("1 20 b G A GQ 1 1 1 1", "at 1:20: there is no GT or DS"),
        ("1 20 b G A GT 0/0 0/0", "the record after 1:10 is malformed"),
        ("1 20 b G A GT 0/0 0/0 0/0 A/A", "the record after 1:10 is malformed"),
    ],
)
def test_faulty_records_are_refused(tmp_path, record, message):
    vcf = write_vcf(tmp_path / "a.vcf", SAMPLES, ["1 10 a G A GT 0/1 0/1 0/1 0/1", record])
    with pytest.raises(InputError, match=message):
        read_all(open_genotypes(vcf))


@pytest.mark.parametrize("chromosome", ["", "NA"])
def test_a_bgen_without_a_chromosome_has_chromosome_0(tmp_path, chromosome):
    with bgen.BgenWriter(tmp_path / "a.bgen", 4, SAMPLES) as writer:
        writer.add_variant("v", "v", chromosome, 9, ["A", "G"], np.eye(3)[[0, 1, 2, 0]])
    assert open_genotypes(tmp_path / "a.bgen").variants.CHROM.tolist() == ["0"]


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
