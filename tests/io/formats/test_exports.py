"""One cohort, exported by plink2 in each format, gives one matrix."""

import gzip
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.errors import InputError
from gwsel.genotypes import encode
from gwsel.io.formats import open_genotypes
from gwsel.io.formats.joined import stream
from gwsel.kernels.encoding import DOSAGE_UNIT, Encoding
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.resources import Resources, using
from tests.support.cohorts import (
    copies_of,
    load,
    plink2,
    random_copies,
    read_all,
    write_bed,
    write_vcf,
)

for module in ("pgenlib", "zstandard", "cyvcf2", "bgen"):
    pytest.importorskip(module)

N, P = 37, 50
CHROMOSOMES = np.repeat(["1", "2", "X", "Y", "MT"], 10)
COPIES = random_copies(N, P)
# Males (the even samples) are haploid on X, only they have Y, and everyone is haploid on MT.
COPIES[::2, 20:40][COPIES[::2, 20:40] == 1] = 2
COPIES[1::2, 30:40] = np.nan
COPIES[:, 40:][COPIES[:, 40:] == 1] = 0
EXPORTS = {
    "p.pgen": ["--make-pgen"],
    "z.pgen": ["--make-pgen", "vzs"],
    "v.vcf": ["--export", "vcf", "vcf-dosage=DS"],
    "g.vcf.gz": ["--export", "vcf", "bgz", "vcf-dosage=DS-force"],
    "c.bcf": ["--export", "bcf", "vcf-dosage=DS"],
    "b11.bgen": ["--export", "bgen-1.1"],
    "b12.bgen": ["--export", "bgen-1.2"],
    "b13.bgen": ["--export", "bgen-1.3", "bits=8"],
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(encode, "BATCH_GENOTYPES", 7 * N)


def export(folder, *source):
    for name, arguments in EXPORTS.items():
        plink2(*source, *arguments, "--out", folder / name.split(".")[0])
    return folder


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    return export(folder, "--bfile", write_bed(folder / "a", COPIES, chromosome=CHROMOSOMES))


@pytest.fixture(scope="module")
def dosages(tmp_path_factory):
    """The first 20 variants are hard calls, so that readers meet dosages late."""
    folder, rng = tmp_path_factory.mktemp("dosages"), np.random.default_rng(2)
    values = random_copies(N, P)
    values[:, 20:] = np.clip(values[:, 20:] + rng.normal(0, 0.2, (N, P - 20)), 0, 2).round(3)
    records = [
        f"1 {j + 1} rs{j} G A DS " + " ".join(map(str, values[:, j])).replace("nan", ".") for j in range(P)
    ]
    vcf = write_vcf(folder / "a.vcf", [f"i{i}" for i in range(N)], records)
    return export(folder, "--vcf", vcf, "dosage=DS"), values


@pytest.mark.parametrize("name", EXPORTS)
def test_hard_calls_are_the_same_and_packed(calls, name):
    source = open_genotypes(calls / name)
    rows = read_all(source)
    assert rows.encoding is Encoding.CALLS
    assert_array_equal(copies_of(rows), COPIES)
    assert source.variants.equals(open_genotypes(calls / "a").variants)
    expected = [f"f{i}_i{i}" if "vcf" in name or "bcf" in name else f"i{i}" for i in range(N)]
    assert source.samples.IID.tolist() == expected


@pytest.mark.parametrize("name", ["a.vcf", *EXPORTS])
def test_dosages_are_rounded_to_a_byte(dosages, name):
    folder, values = dosages
    source = open_genotypes(folder / name)
    rows = read_all(source)
    assert rows.encoding is Encoding.DOSAGES
    exported = 1 / 255 if name == "b13.bgen" else 6e-4
    assert_allclose(copies_of(rows), values, rtol=0, atol=0.5 / DOSAGE_UNIT + exported)
    assert source.read(np.arange(14)).encoding is Encoding.CALLS


@pytest.mark.parametrize("name", ["p.pgen", "v.vcf", "b12.bgen"])
def test_subsets_and_a_tight_budget(dosages, name):
    source = open_genotypes(dosages[0] / name)
    variants, samples = np.array([1, 2, 19, 30, 49]), np.array([30, 2, 3, 36, 0])
    with using(Resources(2, memory=0)):
        rows = source.read(variants, samples)
    assert_array_equal(copies_of(rows), copies_of(read_all(source))[samples][:, variants])
    assert copies_of(source.read(variants[:0])).shape == (N, 0)


@pytest.mark.parametrize("name", ["p.pgen", "c.bcf", "b12.bgen"])
def test_the_cohort_is_the_same(calls, tmp_path, name):
    pheno = tmp_path / "pheno"
    pheno.write_text("FID IID y\n" + "".join(f"f{i} i{i} {i * i % 11}.5\n" for i in range(N - 1, 3, -1)))
    expected, found = (load(calls / file, pheno=pheno, mac=1) for file in ("a", name))
    assert found.samples.equals(expected.samples)
    # INFO on the sex chromosomes depends on each sample's sex, which a VCF does not hold.
    autosomal = ~expected.on("X", "Y")
    assert found.variants.drop(columns="INFO").equals(expected.variants.drop(columns="INFO"))
    assert_array_equal(found.variants.INFO[autosomal], expected.variants.INFO[autosomal])
    assert_array_equal(found.trait.values, expected.trait.values)
    every = np.arange(expected.matrix.n_variants)
    assert_array_equal(found.matrix.decode(every), expected.matrix.decode(every))


def test_a_bgen_counts_its_first_allele(calls, tmp_path):
    plink2("--bfile", calls / "a", "--export", "bgen-1.2", "ref-first", "--out", tmp_path / "r")
    source = open_genotypes(tmp_path / "r")
    assert set(source.variants.EFFECT_ALLELE) == {"G"}
    assert_array_equal(copies_of(read_all(source)), 2 - COPIES)
    assert source.samples.SEX.tolist() == [1 + i % 2 for i in range(N)]


@pytest.mark.parametrize("lost", [1, 40, 150])
@pytest.mark.parametrize("name", EXPORTS)
def test_truncated_files_are_refused(calls, tmp_path, name, lost):
    for file in calls.glob(name.split(".")[0] + ".*"):
        shutil.copy(file, tmp_path)
    # A text file that lacks only its last newline is whole.
    (tmp_path / name).write_bytes((calls / name).read_bytes()[: -lost - 4 * name.endswith(".vcf")])
    with pytest.raises(InputError, match=name):
        read_all(open_genotypes(tmp_path / name))


@pytest.mark.parametrize("name", EXPORTS)
def test_files_with_more_than_they_declare_are_refused(calls, tmp_path, name):
    for file in calls.glob(name.split(".")[0] + ".*"):
        shutil.copy(file, tmp_path)
    whole = (calls / name).read_bytes()
    for surplus in (whole, b"x"):
        (tmp_path / name).write_bytes(whole + surplus)
        for read in (read_all, lambda source: list(stream(source, 7))):
            with pytest.raises(InputError, match=name):
                read(open_genotypes(tmp_path / name))


@pytest.mark.parametrize("line", [-1, -25])
def test_a_blank_line_of_a_vcf_is_skipped(calls, tmp_path, line):
    lines = (calls / "v.vcf").read_text().split("\n")
    (tmp_path / "v.vcf").write_text("\n".join([*lines[:line], "", *lines[line:]]))
    source = open_genotypes(tmp_path / "v.vcf")
    assert_array_equal(source.variants.CHROM, CHROMOSOMES)
    assert_array_equal(copies_of(read_all(source)), COPIES)


@pytest.mark.parametrize("name", ["v.vcf", "c.bcf"])
@pytest.mark.parametrize(("names", "count"), [(b"_f3_i3\t", N - 1), (b"\tf3\ti3\t", N + 1)])
def test_a_vcf_must_name_as_many_samples_as_it_holds(calls, tmp_path, name, names, count):
    data = (calls / name).read_bytes()
    data = gzip.decompress(data) if name == "c.bcf" else data
    (tmp_path / name).write_bytes(data.replace(b"\tf3_i3\t", names))
    with pytest.raises(InputError, match=f"first record has {N} samples, but the header names {count}"):
        open_genotypes(tmp_path / name)


@pytest.mark.parametrize(("suffix", "message"), [(".psam", "the 36 samples"), (".pvar", "the 49 variants")])
def test_a_pgen_must_match_its_tables(calls, tmp_path, suffix, message):
    for file in calls.glob("p.*"):
        lines = file.read_bytes().splitlines(keepends=True)
        (tmp_path / file.name).write_bytes(b"".join(lines[:-1] if file.suffix == suffix else lines))
    with pytest.raises(InputError, match=message):
        read_all(open_genotypes(tmp_path / "p"))


def test_a_damaged_pvar_zst_is_refused(calls, tmp_path):
    for file in calls.glob("z.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes()[5 * (file.suffix == ".zst") :])
    with pytest.raises(InputError, match=r"z\.pvar\.zst: zstd"):
        open_genotypes(tmp_path / "z")


def test_a_bgen_must_match_its_sample_file(calls, tmp_path):
    lines = (calls / "b12.sample").read_text().splitlines(keepends=True)
    options = GenotypeOptions(bgen=calls / "b12.bgen", sample=tmp_path / "s")
    for faulty, message in [
        (lines[:-1], "lists 36 samples, but .* holds 37"),
        (lines[:2] + lines[:1:-1], "in another order"),
        (lines[:1] + lines[2:], "line 2: .* a row of types"),
    ]:
        (tmp_path / "s").write_text("".join(faulty))
        with pytest.raises(InputError, match=message):
            open_genotypes(None, options)


def test_a_bgen_without_a_sample_file(calls, tmp_path):
    assert open_genotypes(shutil.copy(calls / "b12.bgen", tmp_path)).samples.IID[3] == "f3_i3"
    with pytest.raises(InputError, match=r"give its \.sample file with --sample"):
        open_genotypes(shutil.copy(calls / "b11.bgen", tmp_path))


@pytest.mark.parametrize("name", ["a.pgen", "a.vcf", "a.vcf.gz", "a.bgen"])
@pytest.mark.parametrize("content", [b"", b"this is a letter, not genotypes\n" * 9])
def test_files_of_another_kind_are_refused(calls, tmp_path, name, content):
    for suffix in (".bim", ".fam"):
        shutil.copy(calls / f"a{suffix}", tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_all(open_genotypes(tmp_path / name))
