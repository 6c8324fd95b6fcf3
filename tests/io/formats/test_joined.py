import os
import resource
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.errors import InputError
from gwsel.genotypes.rows import settle
from gwsel.io.formats import open_genotypes
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.resources import Resources
from tests.support.cohorts import (
    copies_of,
    load,
    plink2,
    random_copies,
    read_all,
    write_bed,
    write_vcf,
)

N = 21
COPIES = random_copies(N, 44)


def write_chromosome(folder, number, samples=None):
    samples = np.arange(N) if samples is None else samples
    names = {"fid": ["f"] * len(samples), "iid": [f"i{i}" for i in samples], "chromosome": [number] * 2}
    return write_bed(folder / f"chr{number}", COPIES[samples, 2 * number - 2 : 2 * number], **names)


@pytest.fixture
def folder(tmp_path):
    for number in range(1, 23):
        write_chromosome(tmp_path, number)
    return tmp_path


def test_22_files_are_one_matrix_without_a_copy(folder):
    source = open_genotypes(None, GenotypeOptions(bfile=[f"{folder}/chr{{1:22}}"]))
    rows = read_all(source)
    assert_array_equal(copies_of(rows), COPIES)
    assert source.variants.CHROM.tolist() == [str(1 + j // 2) for j in range(44)]
    assert [segment.file.name for segment in rows.store.segments] == [
        f"{folder}/chr{c}.bed" for c in range(1, 23)
    ]
    assert len({id(part.samples) for part in source.parts}) == 1
    variants = np.array([1, 2, 40])
    assert_array_equal(copies_of(source.read(variants)), COPIES[:, variants])


def test_samples_are_matched_by_id(folder):
    rng = np.random.default_rng(0)
    write_chromosome(folder, 2, rng.permutation(N))
    write_chromosome(folder, 7, rng.permutation(np.arange(2, N)))
    source = open_genotypes(folder / "chr{1:22}.bed")
    assert source.samples.IID.tolist() == [f"i{i}" for i in range(2, N)]
    assert_array_equal(copies_of(read_all(source)), COPIES[2:])
    assert_array_equal(copies_of(source.read(np.arange(44), np.array([5, 1]))), COPIES[[7, 3]])
    assert load(folder / "chr{1:22}", mac=1).exclusions["samples"] == {"not in every genotype file": 2}


def test_calls_and_dosages_join_as_dosages(tmp_path):
    pytest.importorskip("cyvcf2")
    write_vcf(tmp_path / "c01.vcf", "abc", ["1 1 a G A GT 0/1 ./. 1/1"])
    write_vcf(tmp_path / "c02.vcf", "cab", ["2 1 b G A DS 0.25 1.75 ."])
    rows = read_all(open_genotypes(None, GenotypeOptions(vcf=tmp_path / "c{01:02}.vcf")))
    assert rows.encoding is Encoding.DOSAGES
    assert_allclose(copies_of(rows).T, [[1, np.nan, 2], [1.75, np.nan, 0.25]], rtol=0, atol=1 / 254)


@contextmanager
def few_open_files(count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + count, hard))  # noqa: PTH208
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.parametrize("suffix", [".bed", ".pgen", ".vcf", ".bgen"])
def test_more_blocks_than_may_be_open(tmp_path, suffix):
    bed = write_bed(tmp_path / "a", COPIES[:, :2])
    for output in (["--make-pgen"], ["--export", "vcf"], ["--export", "bgen-1.2"]):
        plink2("--bfile", bed, *output, "--out", bed)
    for file in open_genotypes(bed.with_suffix(suffix)).paths:
        for block in range(60):
            shutil.copy(file, tmp_path / f"b{block}{file.suffix}")
    with few_open_files(20):
        rows = read_all(open_genotypes(tmp_path / f"b{{0:59}}{suffix}"), Resources(2, 0))
        assert_array_equal(copies_of(settle(rows)), np.tile(COPIES[:, :2], 60))


def test_many_blocks_with_an_empty_one_and_a_late_dosage(tmp_path):
    pytest.importorskip("cyvcf2")
    for block in range(60):
        cells = "DS 0.5 2" if block == 58 else "GT 0/1 ./."
        write_vcf(tmp_path / f"b{block}.vcf", "ab", [f"1 {block} . G A {cells}"] * (block not in (0, 7)))
    source = open_genotypes(tmp_path / "b{0:59}.vcf")
    assert source.variants.POS.tolist() == [*range(1, 7), *range(8, 60)]
    expected = [[1, np.nan]] * 56 + [[0.5, 2], [1, np.nan]]
    assert_allclose(copies_of(read_all(source)).T, expected, rtol=0, atol=1 / 250)
    for empty in (tmp_path / "b7.vcf", [tmp_path / "b0.vcf", tmp_path / "b7.vcf"]):
        with pytest.raises(InputError, match="there are no variants"):
            read_all(open_genotypes(empty))


def test_paths_are_all_the_files_that_are_read(folder):
    names = [path.name for path in open_genotypes(folder / "chr{1:2}").paths]
    assert names == [f"chr{number}.{suffix}" for number in (1, 2) for suffix in ("bed", "bim", "fam")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one way"),
        ({"bfile": "chr1", "pfile": "chr2"}, "exactly one way"),
        ({"bfile": "chr{21:23}"}, "chr23.bed: No such file"),
        ({"bfile": "chr{2:1}"}, "must count upwards"),
        ({"bfile": "chr{1:99999999999999999999}"}, "at most 10,000 files"),
        ({"bfile": ["chr1", "./chr1.bim"]}, "chr1 is given twice"),
        ({"bfile": ["chr1", "strangers"]}, "strangers.fam has no sample in common"),
        ({"bfile": "chr1", "sample": "a.sample"}, "--sample goes with --bgen"),
        ({"vcf": "."}, "Is a directory"),
        ({"genotypes": "chr"}, "no .bed, .pgen, VCF, BCF or BGEN file"),
        ({"genotypes": "strangers"}, "could be strangers.bed or strangers.bgen"),
        ({"genotypes": [[0, 1]]}, "must be paths, an array or a DataFrame"),
    ],
)
def test_faulty_names_are_refused(folder, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    write_bed("strangers", COPIES)
    (folder / "strangers.bgen").touch()
    with pytest.raises(InputError, match=message):
        open_genotypes(options.pop("genotypes", None), GenotypeOptions(**options))
