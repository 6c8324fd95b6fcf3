import numpy as np
import pytest
from bed_reader import open_bed
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from gwsel.errors import InputError
from gwsel.genotypes.segments import FileSegment
from gwsel.io.formats import fields, open_genotypes, plink1
from tests.support.cohorts import copies_of, random_copies, read_all, write_bed


@pytest.fixture
def prefix(tmp_path):
    return write_bed(tmp_path / "cohort.v1", random_copies(5, 3))


def edit(prefix, suffix, change):
    path = prefix.with_name(prefix.name + suffix)
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize("major", ["SNP", "individual"])
@pytest.mark.parametrize("n", [1, 4, 33, 130])
def test_rows_agree_with_bed_reader(tmp_path, major, n):
    prefix = write_bed(tmp_path / "a", random_copies(n, 11, missing=0.2), major)
    expected = open_bed(f"{prefix}.bed").read()
    source = open_genotypes(prefix)
    assert_array_equal(copies_of(read_all(source)), expected)
    variants, samples = np.array([0, 4, 10]), np.arange(n)[::-3]
    assert_array_equal(copies_of(source.read(variants, samples)), expected[samples][:, variants])


def test_a_plain_bed_is_not_copied(prefix):
    (segment,) = read_all(open_genotypes(prefix)).store.segments
    assert isinstance(segment, FileSegment)
    assert segment.file.name == f"{prefix}.bed"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\t", b" "),
        lambda text: text.replace(b" ", b"\t"),
        lambda text: b"  " + text.replace(b"\t", b" \t ").replace(b"\n", b" \n  "),
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n \n" + text.replace(b"\n", b"\n\t\n") + b"\n",
        lambda text: b"# exported on Monday\n" + text,
        bytes.rstrip,
    ],
)
def test_layouts_give_the_same_tables(prefix, change):
    clean = open_genotypes(prefix)
    variants = clean.variants
    edit(prefix, ".bim", change)
    edit(prefix, ".fam", change)
    odd = open_genotypes(prefix)
    assert_frame_equal(odd.samples, clean.samples)
    assert_frame_equal(odd.variants, variants)


def test_a_bim_is_read_in_parts(prefix, monkeypatch):
    whole = open_genotypes(prefix).variants
    monkeypatch.setattr(fields, "PART_CHARACTERS", 1)
    edit(prefix, ".bim", lambda text: text.replace(b"\n", b"\n\n\n"))
    assert_frame_equal(open_genotypes(prefix).variants, whole)
    edit(prefix, ".bim", lambda text: text.replace(b"3000", b"3k"))
    with pytest.raises(InputError, match="line 7: POS is '3k'"):
        read_all(open_genotypes(prefix))
    edit(prefix, ".bim", lambda text: text.replace(b"rs1", b"rs 1"))
    with pytest.raises(InputError, match="line 4: found 7 fields"):
        read_all(open_genotypes(prefix))


def test_odd_values_stay_as_written(prefix):
    fam = b'0 007 0 0 NA -9 x\n0 NA 0 0 2 1.5 x\na #1 0 0 1 NA x\nb #1 0 0 0 2 x\n0 "7 0 0 M 1 x\n'
    edit(prefix, ".fam", lambda _: fam)
    edit(prefix, ".bim", lambda _: b"chr1 . 1e+05 0 A\nX . -9 AT A\nscaffold_1 rs#1 0 NA T\n")
    source = open_genotypes(prefix)
    assert source.samples.to_dict("list") == {
        "FID": ["0", "0", "a", "b", "0"],
        "IID": ["007", "NA", "#1", "#1", '"7'],
        "SEX": [0, 2, 1, 0, 1],
        "PHENO": ["-9", "1.5", "NA", "2", "1"],
    }
    assert source.variants.to_dict("list") == {
        "CHROM": ["chr1", "X", "scaffold_1"],
        "ID": [".", ".", "rs#1"],
        "EFFECT_ALLELE": ["0", "AT", "NA"],
        "OTHER_ALLELE": ["A", "A", "T"],
        "POS": [100000, -9, 0],
        "REF": ["", "", ""],
        "ALT_INDEX": [1, 1, 1],
    }


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".bed", lambda data: data[:-1], "has 8 bytes, but the 3 variants .* take 9: the .bed is truncated"),
        (".bed", lambda data: b"", "not a PLINK .bed"),
        (".bed", lambda data: b"abc" + data[3:], "not a PLINK .bed"),
        (".bim", lambda text: text + b"1 rs9 0 9 A G\n", "the 4 variants of .*bim"),
        (".bim", lambda text: text.split(b"\n", 1)[1], "the 2 variants of .*do not belong together"),
        (".bim", lambda text: b"\n" + text.replace(b"2000", b"2k"), r"bim, line 3: POS is '2k'"),
        (".bim", lambda text: text.replace(b"2000", b"2.5"), r"bim, line 2: POS is '2.5'"),
        (".bim", lambda text: text.replace(b"rs1\t", b""), "bim, line 2: found 5 fields"),
        (".bim", lambda text: text.replace(b"rs2", b"rs 2"), "bim, line 3: found 7 fields"),
        (".bim", lambda text: text.replace(b"\t", b","), "bim, line 1: expected 6 fields"),
        (".bim", lambda text: text.decode().encode("utf-16"), "bim, line 1: this is not UTF-8"),
        (".fam", lambda text: b"", "fam: the file has no rows"),
        (".fam", lambda text: text.split(b"\n", 1)[1], "the 4 samples of .*fam"),
        (".fam", lambda text: text.replace(b"f3 i3", b"f1 i1"), "sample 4, 'f1 i1', has the same ID"),
    ],
)
def test_faulty_files_are_refused(prefix, suffix, change, message):
    edit(prefix, suffix, change)
    with pytest.raises(InputError, match=message):
        read_all(open_genotypes(prefix))


@pytest.mark.parametrize(("n", "lost"), [(7, 0), (8, 0), (8, 1), (7, 2), (8, 3)])
def test_a_fam_that_lost_too_few_lines_to_change_the_size_gets_a_warning(tmp_path, monkeypatch, n, lost):
    prefix, warnings = write_bed(tmp_path / "a", random_copies(n, 20)), []
    monkeypatch.setattr(plink1.log, "warning", lambda text, *values: warnings.append(text % values))
    edit(prefix, ".fam", lambda text: b"".join(text.splitlines(keepends=True)[lost:]))
    open_genotypes(prefix).listing()
    assert [f"beyond the {n - lost} samples" in text for text in warnings] == [True] * (lost > 0)
