import json
import logging
import re
import zipfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gwsel
from gwsel.cohort.load import open_study
from gwsel.errors import InputError
from gwsel.kernels.encoding import Encoding
from tests.support.cohorts import load, option_groups, random_copies, write_bed

N, P = 90, 30
COPIES = random_copies(N, P)
Y = np.random.default_rng(5).normal(size=N)


@pytest.fixture
def prefix(tmp_path):
    return write_bed(tmp_path / "a", COPIES, chromosome=np.repeat(["chr1", "chr2", "chr3"], 10))


def assert_holds(cohort, values):
    means = np.nanmean(values, axis=0)
    assert_allclose(cohort.variants.FREQ, means / 2, rtol=1e-12)
    decoded = cohort.matrix.decode(np.arange(cohort.matrix.n_variants))
    assert_allclose(decoded.T, np.nan_to_num(values - means), atol=1e-12)


def test_default_qc_drops_rare_variants(tmp_path, caplog):
    copies = np.zeros((N, 6))
    copies[:9, 0], copies[:10, 1], copies[5:, 2], copies[:, 3], copies[:, 4] = 1, 1, 2, 1, np.nan
    prefix = write_bed(tmp_path / "a", copies, bp_position=[1, -9, 0, 4, 5, 6])
    with caplog.at_level(logging.INFO):
        cohort = load(prefix)
    assert cohort.variants.POS.tolist() == [-9, 0, 4]
    assert cohort.exclusions["variants"] == {"minor allele count below 10 (--mac)": 3}
    assert "Excluded 3 of the variants: minor allele count below 10 (--mac)" in caplog.text
    assert_holds(cohort, copies[:, 1:4])
    assert load(prefix, mac=0).exclusions["variants"] == {"no calls": 1}


@pytest.mark.parametrize(("kept", "stored"), [(np.arange(1, N, 3), 30), (np.arange(2, N), N)])
def test_keep_gives_the_cohort_of_a_file_with_only_those(prefix, kept, stored):
    cohort = load(prefix, keep=[f"i{i}" for i in kept], pheno=Y, mac=1)
    assert cohort.matrix.rows.n_samples == stored
    assert_holds(cohort, COPIES[kept])
    assert_array_equal(cohort.matrix.n_missing, np.isnan(COPIES[kept]).sum(axis=0))
    assert_array_equal(cohort.trait.values, Y[kept])
    assert cohort.exclusions["samples"] == {"not listed in --keep": N - len(kept)}


def test_lists_in_several_files_and_their_counts(prefix, tmp_path):
    files = {"k1": "f0 i0\nf1 i1\n", "k2": "".join(f"f{i} i{i}\n" for i in range(1, 60)), "x": "rs1\nrs29\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    keep = [str(tmp_path / "k1"), str(tmp_path / "k2")]
    cohort = load(prefix, keep=keep, remove=tmp_path / "k1", exclude=[tmp_path / "x"], chr=[1, 3], mac=1)
    assert cohort.exclusions == {
        "samples": {"not listed in --keep": 30, "listed in --remove": 2},
        "variants": {"listed in --exclude": 2, "on another chromosome (--chr)": 10},
    }
    assert_holds(cohort, COPIES[2:60, np.r_[0, 2:10, 20:29]])
    assert json.loads(json.dumps(cohort.inputs))["exclude"] == [str(tmp_path / "x")]


def test_traits_share_one_read_and_have_their_own_samples(prefix):
    pheno = pd.DataFrame({"a": np.where(np.arange(N) < 50, Y, np.nan), "flat": 1.5, "b": Y})
    study = open_study(prefix, *option_groups(pheno=pheno, pheno_name="all", mac=1))
    assert study.traits == ["a", "flat", "b"]
    first, last = study.cohort(0), study.cohort(2)
    assert first.matrix.rows.store.segments == last.matrix.rows.store.segments
    assert_array_equal(first.source_samples, np.arange(50))
    assert_holds(first, COPIES[:50, first.source_variants])
    assert_holds(last, COPIES)
    with pytest.raises(InputError, match="constant"):
        study.cohort(1)


def test_a_faulty_trait_is_refused_before_genotypes_are_read(prefix, monkeypatch):
    study = open_study(prefix, *option_groups(pheno=np.full(N, 1.5)))
    monkeypatch.setattr(study.source, "read", lambda *_: pytest.fail("genotypes were read"))
    with pytest.raises(InputError, match="constant"):
        study.cohort()


def test_an_absent_list_is_refused_on_opening(prefix, tmp_path):
    with pytest.raises(InputError, match="nowhere: No such file"):
        open_study(prefix, *option_groups(exclude=[tmp_path / "nowhere"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chr": 9}, r"no variants are left \(on another chromosome \(--chr\): 30\)"),
        ({"mac": 1000}, r"no variants are left \(minor allele count below 1000"),
        ({"keep": np.zeros(N, bool)}, "no samples are left"),
        ({"extract": ["nowhere.txt"]}, "nowhere.txt"),
        ({"maf": 0.6}, "--maf must be between 0 and 0.5"),
        ({"geno": float("nan")}, "--geno must be between 0 and 1"),
    ],
)
def test_refusals(prefix, options, message):
    with pytest.raises(InputError, match=message):
        load(prefix, **options)


CONTAINERS = [
    np.asarray,
    np.asfortranarray,
    pd.DataFrame,
    lambda values: da.from_array(values, chunks=(40, 7)),
    lambda values: pd.DataFrame(values).convert_dtypes(),
    np.ma.masked_invalid,
]


@pytest.mark.parametrize("container", CONTAINERS)
def test_arrays_of_calls_are_packed(container):
    cohort = load(container(COPIES), pheno=Y, mac=1)
    assert cohort.matrix.rows.encoding is Encoding.CALLS
    assert_holds(cohort, COPIES)


@pytest.mark.parametrize("container", CONTAINERS)
def test_other_arrays_are_general_predictors(container):
    values = COPIES * np.random.default_rng(6).normal(size=(N, P))
    values[1:, 3], values[:, 4] = 7, np.nan
    cohort = load(container(values), pheno=np.r_[np.nan, Y[1:]])
    assert cohort.exclusions == {"samples": {"missing trait": 1}, "variants": {"does not vary": 2}}
    assert_holds(cohort, np.delete(values[1:], [3, 4], axis=1))


def test_a_dataframe_names_samples_and_variants():
    frame = pd.DataFrame({"age": Y * 9, "size": Y**2}, index=[f"i{i}" for i in range(N)])
    cohort = load(frame, pheno=pd.Series(Y, frame.index)[::-1])
    assert cohort.variants[["CHROM", "ID", "POS"]].to_numpy().tolist() == [["0", "age", 0], ["0", "size", 0]]
    assert_array_equal(cohort.trait.values, Y)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (Y, {}, "must be samples × variants"),
        (pd.DataFrame({"a": Y, "b": "word"}), {}, "column 'b' is not numeric"),
        (np.c_[Y, np.r_[np.inf, Y[1:]]], {}, "column 1 of the array holds an infinite value"),
        (np.c_[Y, Y], {"maf": 0.1}, "--maf needs genotypes"),
        (COPIES, {"bfile": "a"}, "not both"),
    ],
)
def test_faulty_arrays(values, options, message):
    with pytest.raises(InputError, match=message):
        load(values, pheno=Y, **options)


def test_only_tables_of_samples_hold_their_ids(tmp_path):
    names = [f"person{i}" for i in range(60)]
    prefix = write_bed(tmp_path / "g", random_copies(60, 30), fid=names, iid=names)
    trait = [1234.5625 + i % 7 for i in range(60)]
    gwsel.fit(prefix, trait, keep=tuple(names[1:]), remove=names[:3], out=tmp_path / "o")
    texts = {path.name: path.read_text() for path in tmp_path.glob("o.*") if path.suffix != ".npz"}
    with zipfile.ZipFile(tmp_path / "o.path.npz") as path:
        texts |= {name: path.read(name).replace(b"\0", b"").decode("latin-1") for name in path.namelist()}
    assert {"o.log", "o.summary.json", "o.report.html"} < set(texts)
    holders = [text for text in texts.values() if re.search(r"person\d|1234\.5625", text)]
    assert holders
    assert all(text.startswith("FID\tIID") for text in holders)


def test_samples_without_a_trait(tmp_path):
    copies = random_copies(60, 30)
    formats, _, subsets = option_groups(keep=[f"i{i}" for i in range(20)], mac=0)
    study = open_study(write_bed(tmp_path / "g", copies), formats, None, subsets)
    assert_allclose(study.genotyped(study.listed).matrix.means, np.nanmean(copies[:20], axis=0))


def test_a_matrix_is_used_as_it_is_or_cut_to_what_varies():
    copies, trait = random_copies(60, 8, missing=0), np.random.default_rng(0).normal(size=60)
    copies[:50, 3] = 2
    matrix = load(copies, pheno=trait, mac=0).matrix
    assert load(matrix, pheno=trait).matrix is matrix
    part = load(matrix, pheno=np.where(np.arange(60) < 50, trait, np.nan))
    expected = np.delete(copies[:50], 3, axis=1)
    assert part.variants.ID.tolist() == list("0124567")
    assert_allclose(part.matrix.decode(np.arange(7)).T, expected - expected.mean(axis=0), atol=1e-9)
