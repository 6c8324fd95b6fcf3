import tempfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.io.formats import bgen, fields, joined, open_genotypes
from tests.support.cohorts import (
    copies_of,
    load,
    plink2,
    plink2_table,
    random_copies,
    read_all,
    write_bed,
    write_vcf,
)

N, P = 60, 30


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Dosages in the files named d, and calls with multiallelic sites in those named m."""
    folder, rng = tmp_path_factory.mktemp("stream"), np.random.default_rng(0)
    names, copies = [f"i{i}" for i in range(N)], random_copies(N, P)
    means = np.nanmean(copies, axis=0)
    dosages = (127 * (means + (copies - means) * rng.uniform(0.4, 1, P))).round() / 127
    records = [
        f"1 {j + 1} rs{j} G A DS " + " ".join(map(str, dosages[:, j])).replace("nan", ".") for j in range(P)
    ]
    vcf = write_vcf(folder / "d.vcf", names, records)
    outputs = ("--make-pgen", "--export", "bgen-1.2", "--freq", "cols=+machr2")
    plink2("--vcf", vcf, "dosage=DS", *outputs, "--out", folder / "d")
    records = [
        f"1 {j + 1} rs{j} G {'A,C,T'[: 2 * k - 1]} GT "
        + " ".join(f"{a}/{b}" for a, b in rng.integers(0, k + 1, (N, 2)))
        for j, k in enumerate([1, 3, 2, 3, 3, 1] * 3)
    ]
    plink2("--vcf", write_vcf(folder / "m.vcf", names, records), "--make-pgen", "--out", folder / "m")
    write_bed(folder / "b", copies)
    return folder


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(fields, "PART_CHARACTERS", 150)
    monkeypatch.setattr(bgen, "LISTED_AT_ONCE", 11)


@pytest.mark.parametrize("start", [0, 2, 29, 35])
@pytest.mark.parametrize(
    "names", ["b.bed", "d.bgen", "d.pgen", "m.pgen", "m.vcf", "d.vcf m.pgen", "m.vcf d.vcf"]
)
def test_a_stream_gives_what_a_whole_read_does(folder, monkeypatch, names, start):
    paths, samples = [folder / name for name in names.split()], np.array([7, 3, 50, 4, 8])
    whole = open_genotypes(paths)
    expected = copies_of(read_all(whole))[samples]
    source = open_genotypes(paths)
    monkeypatch.setattr(type(source), "listing", lambda _: pytest.fail("the whole table was made"))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: pytest.fail("a temporary copy was made"))
    blocks = [(table, read(np.arange(len(table)))) for table, read in joined.stream(source, 4, samples)]
    places = np.concatenate([table.index for table, _ in blocks])
    wanted = range(places[min(start, len(places) - 1)], places[-2])
    some = [
        (table, read(np.arange(0, len(table), 2)))
        for table, read in joined.stream(source, 4, samples, wanted)
    ]
    monkeypatch.undo()
    assert all(0 < len(table) <= 4 for table, _ in blocks) and (np.diff(places) > 0).all()
    assert pd.concat([table for table, _ in blocks], ignore_index=True).equals(whole.variants)
    assert_array_equal(np.hstack([copies_of(rows) for _, rows in blocks]), expected)
    assert [place for table, _ in some for place in table.index] == places[start:-2].tolist()
    for table, rows in some:
        assert table.index[0] // 4 == table.index[-1] // 4
        assert_array_equal(copies_of(rows), expected[:, places.searchsorted(table.index[::2])])


@pytest.mark.parametrize("name", ["d.bgen", "d.pgen", "d.vcf"])
def test_info_is_the_mach_r2_of_plink2(folder, name):
    trait, theirs = np.arange(N) / 7, plink2_table(folder / "d.afreq")
    assert_allclose(load(folder / name, pheno=trait, mac=1).variants.INFO, theirs.MACH_R2, atol=1e-3)
    plink2("--pfile", folder / "d", "--mach-r2-filter", 0.5, "--write-snplist", "--out", folder / "kept")
    kept = (folder / "kept.snplist").read_text().split()
    cohort = load(folder / name, pheno=trait, mac=1, mach_r2_filter=0.5)
    assert cohort.variants.ID.tolist() == kept and 5 < len(kept) < P - 5
    assert cohort.exclusions["variants"] == {"INFO below 0.5 (--mach-r2-filter)": P - len(kept)}


def test_true_genotypes_have_info_one_also_where_they_are_haploid(tmp_path):
    alleles = np.random.default_rng(0).random((2, 4000, 3)) < 0.3
    alleles[1, ::2, 1], alleles[1, :, 2] = alleles[0, ::2, 1], alleles[0, :, 2]
    prefix = write_bed(tmp_path / "a", 1.0 * alleles.sum(axis=0), chromosome=["1", "X", "MT"])
    assert_allclose(load(prefix).variants.INFO, 1, atol=0.04)
