"""The lines of a VCF against htslib's reading of them, and regions through an index against the whole file."""

import gzip
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gwsel
from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes, vcf
from gwsel.io.formats.vcf_records import Binary, Line, Malformed
from tests.support.cohorts import copies_of, read_all, run, write_vcf

cyvcf2 = pytest.importorskip("cyvcf2")

CALLS = ["0/0", "0|1", "1/1", "./.", ".", "1", "0/.", "./1", "2|0", "10/3", "0", "11"]
NUMBERS = [
    "0",
    "1",
    "0.25",
    ".5",
    "1.",
    "1e-3",
    "2.5E-1",
    "+0.75",
    "-0.001",
    ".",
    "0.12345678901234567890123",
    "nan",
    "Inf",
]


@pytest.mark.parametrize("seed", range(5))
def test_calls_and_numbers_are_those_of_htslib(tmp_path, seed):
    rng, samples = np.random.default_rng(seed), [f"s{i}" for i in range(9)]

    def column():
        values = [rng.choice(CALLS), *(",".join(rng.choice(NUMBERS, rng.integers(1, 5))) for _ in range(2))]
        return ":".join(values[: rng.choice([1, 2, 3, 3, 3])])

    alts = ",".join("A" * size for size in range(1, 12))
    records = [
        f"1 {pos} . G {alts} GT:DS:GP 0/0:0:0 {' '.join(column() for _ in samples[1:])}"
        for pos in range(1, 40)
    ]
    path = write_vcf(tmp_path / "a.vcf", samples, records)
    lines = [line for line in path.read_bytes().splitlines() if not line.startswith(b"#")]
    for line, variant in zip(lines, cyvcf2.VCF(str(path)), strict=True):
        ours, theirs = Line(line + b"\r\n", len(samples)), Binary(variant)
        assert_array_equal(ours.calls()[0], theirs.calls()[0])
        for name in ("DS", "GP"):
            one, other = ours.numbers(name), theirs.numbers(name)
            np.testing.assert_allclose(one, other, rtol=2e-7)
            assert_array_equal(*(each.view(np.uint32) == 0x7F800002 for each in (one, other)))


@pytest.mark.parametrize(
    "columns", ["0/1 0/", "0/1 0/x", "0/1 0//1", "0/1 0.1", "0/1", "0/1 0/1 0/1", "0/1 /", " 0/1"]
)
def test_calls_that_cannot_be_read_are_refused(columns):
    with pytest.raises(Malformed):
        Line(f"1 5 . G A . . . GT {columns}\n".replace(" ", "\t").encode(), 2).calls()


@pytest.mark.parametrize("value", ["0,5x", "1.2.3", "high", "1e", "-", "0_5"])
def test_numbers_that_cannot_be_read_are_refused(value):
    with pytest.raises(Malformed, match="DS cannot be read"):
        Line(f"1 5 . G A . . . GT:DS 0/1:1 0/1:{value}\n".replace(" ", "\t").encode(), 2).numbers("DS")


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """Many blocks of bgzip, with a deletion that spans many bins of an index, and positions that repeat."""
    rng, samples = np.random.default_rng(0), [f"s{i}" for i in range(300)]
    records = [
        f"chr{chromosome} {pos} v{chromosome}_{row} {'G' * (40_000 if row == 300 else 1)} A GT "
        + " ".join(rng.choice(["0/0", "0/1", "1/1"], len(samples)))
        for chromosome in (2, 1, 3)
        for row, pos in enumerate(np.sort(rng.integers(1, 400, 700)) * 4096)
    ]
    path = write_vcf(tmp_path_factory.mktemp("genome") / "a.vcf", samples, records)
    return path, pd.Series(rng.normal(size=len(samples)), samples, name="y")


def test_threads_change_nothing(genome, tmp_path, monkeypatch):
    (packed := tmp_path / "a.vcf.gz").write_bytes(gzip.compress(genome[0].read_bytes(), 1))
    expected = copies_of(read_all(open_genotypes(genome[0])))
    monkeypatch.setattr(vcf, "_THREADED_SAMPLES", 1)
    monkeypatch.setattr(vcf, "_TEXT_BYTES", 50_000)
    assert_array_equal(copies_of(read_all(open_genotypes(packed))), expected)


def indexed(path, folder, *flags):
    shutil.copy(path, folder)
    run("bgzip", folder / path.name)
    packed = folder / f"{path.name}.gz"
    if flags != ("bcf",):
        run("tabix", *flags, packed)
        return packed
    run("tabix", packed)
    run("bcftools", "view", "-Ob", "-o", binary := folder / f"{path.stem}.bcf", packed)
    run("bcftools", "index", binary)
    return binary


@pytest.mark.parametrize("flags", [(), ("--csi",), ("--csi", "--min-shift", "12"), ("bcf",)])
def test_an_index_gives_the_region_of_the_whole_file(genome, tmp_path, flags):
    packed, whole = indexed(genome[0], tmp_path, *flags), open_genotypes(genome[0]).variants
    for chromosome, first, last in [
        ("1", 0, 9000),
        ("1", 16384 * 44, 16384 * 60),
        ("2", 700_001, np.inf),
        ("3", 2**20, 2**20 + 2**16),
        ("7", 1, 9),
    ]:
        assert (source := open_genotypes(packed)).narrow(chromosome, first or int("bcf" in flags), last)
        expected = whole[whole.POS.between(first, last) & whole.CHROM.eq(f"chr{chromosome}")]
        assert source.listing().ID.tolist() == expected.ID.tolist()


@pytest.mark.parametrize(("flags", "suffix"), [((), "tbi"), (("bcf",), "csi")])
def test_a_scan_of_a_region_uses_only_a_current_index(genome, tmp_path, flags, suffix):
    packed, region = (
        indexed(genome[0], tmp_path, *flags),
        {"chr": 1, "from_bp": 500_000, "to_bp": 900_000, "test": "plain"},
    )
    expected, found = (gwsel.scan(each, genome[1], **region) for each in (genome[0], packed))
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert not found.summary["exclusions"]["variants"]
    opened = gwsel.read_genotypes(packed)
    assert gwsel.scan(opened, genome[1], **region).summary["exclusions"] == expected.summary["exclusions"]
    os.utime(f"{packed}.{suffix}", (0, 0))
    assert gwsel.scan(packed, genome[1], **region).summary["exclusions"] == expected.summary["exclusions"]


@pytest.mark.parametrize("between", ["\n", "##fileformat=VCFv4.3\n"])
def test_a_line_that_the_index_passes_over_does_not_end_a_region(genome, tmp_path, between):
    (other := tmp_path / "other").mkdir()
    (other / "b.vcf").write_text(re.sub(r"(?m)^(?=chr1\t\d+\tv1_400\t)", between, genome[0].read_text()))
    (source := open_genotypes(indexed(other / "b.vcf", tmp_path))).narrow("1", 0, np.inf)
    if between.isspace():
        assert len(source.listing()) == 700
    else:
        with pytest.raises(InputError, match="is a header line"):
            source.listing()


def test_an_empty_region_is_named_and_a_number_may_stand_for_x(genome, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "b.vcf").write_text(genome[0].read_text().replace("chr3", "chrX"))
    packed = indexed(other / "b.vcf", tmp_path)
    with pytest.raises(InputError, match="outside --chr, --from-bp and --to-bp"):
        gwsel.scan(packed, genome[1], chr=1, from_bp=10**8, test="plain")
    assert len(gwsel.scan(packed, genome[1], chr=19, chr_set=18, from_bp=1, test="plain").table) == 700


@pytest.mark.parametrize("position", ["-5", "9" * 25, "five"])
def test_a_position_must_be_one(position):
    with pytest.raises(Malformed):
        Line(f"1 {position} . G A . . . GT 0/1\n".replace(" ", "\t").encode(), 1)


def test_the_index_of_another_file_is_refused(genome, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "b.vcf").write_text(genome[0].read_text().replace("\tA\t", "\tACGT\t"))
    packed = indexed(genome[0], tmp_path)
    shutil.copy(f"{indexed(other / 'b.vcf', tmp_path)}.tbi", f"{packed}.tbi")
    with pytest.raises(InputError, match=r"a\.vcf\.gz\.tbi is not the index"):
        gwsel.scan(packed, genome[1], chr=3, from_bp=500_000, test="plain")


def test_a_bcf_with_an_index_that_is_not_its_own_is_refused(genome, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "b.vcf").write_text(genome[0].read_text().replace("\tA\t", "\tACGT\t"))
    packed, foreign = indexed(genome[0], tmp_path, "bcf"), indexed(other / "b.vcf", tmp_path, "bcf")
    shutil.copy(f"{foreign}.csi", f"{packed}.csi")
    with pytest.raises(InputError, match=r"a\.bcf\.csi is not the index"):
        gwsel.scan(packed, genome[1], chr=3, from_bp=500_000, test="plain")


def test_damage_does_not_cut_the_region_of_a_bcf_short(tmp_path):
    calls = np.random.default_rng(0).choice(["0/0", "0/1", "1/1"], (4000, 40))
    records = [f"1 {pos} . G A GT {' '.join(row)}" for pos, row in enumerate(calls, 1)]
    (other := tmp_path / "other").mkdir()
    packed = indexed(write_vcf(other / "a.vcf", [f"s{i}" for i in range(40)], records), tmp_path, "bcf")
    with packed.open("r+b") as file:
        file.seek(packed.stat().st_size // 2)
        file.write(bytes(30))
    os.utime(packed, (0, 0))
    source = open_genotypes(packed)
    assert source.narrow("1", 5, np.inf)
    with pytest.raises(InputError, match=r"the record after 1:\d+ is malformed"):
        source.listing()


def test_an_indexed_bcf_may_have_another_name(genome, tmp_path):
    packed, renamed = indexed(genome[0], tmp_path, "bcf"), tmp_path / "b.vcf.gz"
    for suffix in ("", ".csi"):
        shutil.copy(f"{packed}{suffix}", f"{renamed}{suffix}")
    region = {"chr": 1, "from_bp": 500_000, "to_bp": 900_000, "test": "plain"}
    pd.testing.assert_frame_equal(
        *(gwsel.scan(each, genome[1], **region).table for each in (packed, renamed))
    )


@pytest.mark.parametrize("flags", [(), ("bcf",)])
def test_a_region_keeps_to_the_positions_at_which_records_start(tmp_path, flags):
    records = [
        f"1 {pos} v{pos} {'G' * size} A GT 0/1" for pos, size in [(0, 1), (1, 1), (5, 9), (8, 1), (9, 1)]
    ]
    (other := tmp_path / "other").mkdir()
    packed = indexed(write_vcf(other / "a.vcf", ["a"], records), tmp_path, *flags)
    for first, last, expected in [(0, 5, [0, 1, 5]), (1, 1, [1]), (6, 8, [8]), (10, np.inf, [])]:
        is_narrowed = (source := open_genotypes(packed)).narrow("1", first, last)
        assert is_narrowed == (first > 0 or not flags)
        assert source.listing().POS.tolist() == (expected if is_narrowed else [0, 1, 5, 8, 9])


def test_spaces_that_end_the_lines_change_nothing(tmp_path):
    clean = write_vcf(tmp_path / "a.vcf", ["a", "b"], ["1 5 . G A GT 0/1 1/1", "1 9 . G A GT 0/0 0/1"])
    spaced = tmp_path / "b.vcf"
    spaced.write_text(clean.read_text().replace("\n", " \n"))
    one, other = (open_genotypes(str(path)) for path in (clean, spaced))
    pd.testing.assert_frame_equal(one.samples, other.samples)
    assert_array_equal(copies_of(read_all(one)), copies_of(read_all(other)))
