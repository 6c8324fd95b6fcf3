"""Files as a lazy Dask array, and that array or its object in place of the files."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gwsel
from gwsel import InputError
from gwsel.io.formats.plink1 import Plink1Source
from gwsel.results import genotypes
from tests.support.clusters import dask_cluster
from tests.support.cohorts import plink2, write_bed, write_vcf
from tests.support.oracle import assert_same_model, linked_copies, trait_of

pytest.importorskip("cyvcf2")

N, P = 151, 70
COPIES = linked_copies(N, P)
# The QC must drop this variant from an array too.
COPIES[:, 3] = np.arange(N) < 4
DOSAGES = np.abs(COPIES - np.random.default_rng(0).uniform(0, 0.03, (N, P))).round(3)
Y, IDS = trait_of(COPIES), [f"i{i}" for i in range(N)]


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(genotypes, "CHUNK", 16 * N)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genotypes")
    write_bed(folder / "a", COPIES)
    write_bed(folder / "part1", COPIES[:, :25])
    write_bed(folder / "part2", COPIES[:, 25:])
    texts = [" ".join(map(str, column)).replace("nan", ".") for column in DOSAGES.T]
    write_vcf(folder / "d.vcf", IDS, [f"1 {1000 * j + 1} v{j} G A DS {text}" for j, text in enumerate(texts)])
    return folder


@pytest.mark.parametrize(("name", "values"), [("a", COPIES), ("part{1:2}", COPIES), ("d.vcf", DOSAGES)])
def test_the_array_holds_what_was_written(folder, name, values):
    opened = gwsel.read_genotypes(folder / name)
    assert opened.array.chunks == ((N,), (16, 16, 16, 16, 6))
    assert opened.samples.IID.tolist() == IDS and opened.variants.EFFECT_ALLELE.tolist() == ["A"] * P
    array = pickle.loads(pickle.dumps(opened.array))
    for key in np.s_[:, 5, (7, 20), np.s_[::-2, 40:3:-3], np.s_[:, 9], np.s_[:, [60, 2, 2]], np.s_[:, :0]]:
        assert_allclose(array[key].compute(), values[key], atol=0.501 / 127 * (values is DOSAGES))


@pytest.mark.parametrize("export", [["--make-pgen"], ["--export", "bgen-1.2"], ["--export", "bcf"]])
def test_the_formats_that_plink2_writes(folder, tmp_path, export):
    plink2("--bfile", folder / "a", *export, "--out", tmp_path / "b")
    assert_array_equal(gwsel.read_genotypes(tmp_path / "b").array, COPIES)


def test_a_chunk_reads_only_its_own_variants(folder, monkeypatch):
    read, asked = Plink1Source.read, []
    monkeypatch.setattr(Plink1Source, "read", lambda *given: asked.append(list(given[1])) or read(*given))
    array = gwsel.read_genotypes(bfile=folder / "a").array
    assert not asked
    array[:, 30:34].compute()
    assert sorted(asked) == [list(range(16, 32)), list(range(32, 48))]


@pytest.mark.parametrize("name", ["a.bed", "d.vcf"])
def test_the_object_stands_for_its_files(folder, name):
    path, trait = folder / name, pd.Series(Y, IDS, name="y")[::-1]
    opened = gwsel.read_genotypes(path)
    model, expected = (gwsel.fit(each, trait, folds=3) for each in (opened, path))
    assert model.weights.equals(expected.weights) and model.oof.equals(expected.oof)
    assert gwsel.scan(opened, trait).table.equals(gwsel.scan(path, trait).table)
    assert gwsel.score(model, opened).scores.equals(gwsel.score(model, path).scores)
    assert model.predict(opened).equals(model.predict(path))


@pytest.mark.parametrize("name", ["a.bed", "d.vcf"])
@pytest.mark.parametrize("key", [np.s_[:, :], np.s_[20:, 2:50]])
def test_the_array_gives_the_model_of_the_files(folder, name, key):
    path, opened = folder / name, gwsel.read_genotypes(folder / name)
    array, ids, folds = opened.array[key], opened.variants.ID.to_numpy()[key[1]], np.arange(N) % 3
    expected = gwsel.fit(path, Y, keep=IDS[key[0]], extract=list(ids), fold_file=folds)
    model = gwsel.fit(array, Y[key[0]], fold_file=folds[key[0]])
    model.oof["IID"] = IDS[key[0]]
    assert_same_model(model, expected)
    assert model.summary["n_variants"] == expected.summary["n_variants"] < len(ids)
    assert ids[model.weights.ID.astype(int)].tolist() == expected.weights.ID.tolist()
    assert_allclose(model.predict(array), expected.predict(path).to_numpy()[key[0]], atol=1e-4)


def test_files_are_found_from_another_folder_and_refused_once_they_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = gwsel.read_genotypes(write_bed(tmp_path / "a", COPIES).name)
    monkeypatch.chdir("/")
    assert_array_equal(opened.array, COPIES)
    with pytest.raises(InputError, match="give --chr-set to read_genotypes"):
        gwsel.fit(opened, Y, chr_set=26)
    os.utime(tmp_path / "a.bim", (1, 1))
    for use in (opened.array.compute, lambda: gwsel.fit(opened, Y)):
        with pytest.raises(InputError, match=r"a\.bim is gone, or has changed"):
            use()


def test_workers_read_the_chunks(folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    with dask_cluster(tmp_path) as cluster:
        cluster.add_worker()
        with distributed.Client(scheduler_file=cluster.file, set_as_default=False) as client:
            assert_array_equal(client.compute(gwsel.read_genotypes(folder / "a").array).result(60), COPIES)
