"""--variant-features: how its tables are read and matched, and what the prior makes of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel
from gwsel.errors import InputError
from gwsel.io import tables
from gwsel.io.features import read_features
from gwsel.io.formats import open_genotypes
from gwsel.models.sampling.features import Features
from gwsel.pipeline.features import matched_features
from gwsel.runtime.options.genotypes import GenotypeOptions
from tests.support.cohorts import random_copies, write_bed
from tests.support.oracle import beta_of

NAN = np.nan


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """rs0 to rs3 are A/G, at 1:1000 to 1:4000."""
    prefix = write_bed(tmp_path_factory.mktemp("features") / "g", random_copies(20, 4))
    return open_genotypes(None, GenotypeOptions(bfile=prefix))


@pytest.mark.parametrize(
    "text",
    [
        "ID x\nrs2 0.5\nrs0 7\nrs9 1\n",
        "SNP;x\nrs2;0,5\nrs0;7\nrs0;7\nrs1;NA\n",
        "#CHROM POS ID REF ALT TEST x\nchr1 3000 . G A ADD 0.5\n1 1000 . T C ADD 7\n1 2000 . A C ADD 9\n",
        "CHR BP x\n1 3000 0.5\n1 1000 7\n2 2000 9\n",
        "chromosome base_pair_location rsid effect_allele other_allele x\n1 13 rs2 g a .5\n1 11 rs0 a g 7\n",
    ],
)
def test_variants_are_matched_by_id_or_place_and_by_alleles(source, tmp_path, text):
    (tmp_path / "f").write_text(text)
    table = matched_features(tmp_path / "f", source)
    assert list(table) == ["x"]
    assert_allclose(table.x, [7, NAN, 0.5, NAN])


@pytest.mark.parametrize(
    "given",
    [
        np.array([1, NAN, 0, NAN]),
        {"rs2": 0, "rs0": 1},
        pd.DataFrame({"x": [False, True]}, ["rs2", "rs0"]),
        pd.DataFrame({"ID": ["rs2", "rs0"], "x": ["false", "TRUE"]}),
    ],
)
def test_tables_in_memory(source, given):
    assert_allclose(matched_features(given, source).to_numpy().ravel(), [1, NAN, 0, NAN])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID x\nrs0 1\nrs1 high\n", "line 3: x is 'high', which is not a number"),
        ("ID x\nrs0 1\nrs1 2\nrs0 3\n", "line 4: an earlier row gives this variant other values"),
        ("ID x\nv0 1\n", "has none of the variants, of which the first is rs0 at 1:1000"),
        ("ID gene\nrs0 APOE\n", "has 0 columns of numbers"),
        ("ID x\n", "has no rows"),
        ("rs0 1\nrs1 2\n", "has no header"),
    ],
)
def test_refusals(source, tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=message):
        matched_features(tmp_path / "f", source)


def test_only_the_ranks_of_a_column_count():
    p = np.array([1e-300, 0.5, NAN, 0.01, 0.9])
    features = Features.of(pd.DataFrame({"p": p, "log": np.log(p), "mark": [1, NAN, NAN, 1, NAN], "same": 3}))
    assert features.labels == [("p", "high"), ("p", "extreme"), ("p", "given"), ("mark", "given")]
    assert_allclose(features.values.std(axis=1), 1, rtol=1e-6)


def test_a_telling_feature_helps_and_a_random_one_is_ignored():
    rng, x = np.random.default_rng(0), random_copies(3000, 2000, missing=0)
    marked = rng.random(2000) < 0.1
    genetic = x @ (rng.normal(size=2000) * np.where(marked, 6, 1))
    y = genetic[:1000] / genetic.std() + rng.normal(size=1000)
    options = {"method": "bayes", "folds": 2, "pcs": 0, "threads": 1}
    features = pd.DataFrame({"marked": marked, "noise": rng.normal(size=2000)})
    plain, informed = (gwsel.fit(x[:1000], y, variant_features=each, **options) for each in (None, features))
    before, after = (
        np.corrcoef(x[1000:] @ beta_of(each, 2000), genetic[1000:])[0, 1] ** 2 for each in (plain, informed)
    )
    assert after > before + 0.1
    mark, *others = informed.summary["features"]
    assert mark["enrichment_interval"][0] > 5
    assert all(0.7 < each["enrichment"] < 1.4 for each in others)
    assert sum(line.startswith("Enrichment where") for line in informed.log) == 1


@pytest.mark.parametrize("names", [["ID"], ["CHROM", "POS"], ["ID", "CHROM", "POS"]])
def test_a_long_table_of_features_gives_the_same_from_few_of_its_rows(tmp_path, monkeypatch, names):
    rng = np.random.default_rng(0)
    source = open_genotypes(
        write_bed(tmp_path / "g", random_copies(8, 20), sid=[f"rs{j}" for j in range(19)] + ["."])
    )
    j = rng.permutation(600)
    table = pd.DataFrame(
        {"ID": np.where(j % 5, [f"rs{k}" for k in j], "."), "CHROM": 1, "POS": 1000 * (j + 1), "x": j}
    )
    table[[*names, "x"]].to_csv(tmp_path / "f", index=False)
    whole = matched_features(tmp_path / "f", source)
    assert (whole.x == np.arange(20)).sum() == (15 if names == ["ID"] else 20)
    monkeypatch.setattr(tables, "PART_ROWS", 10)
    pd.testing.assert_frame_equal(matched_features(tmp_path / "f", source), whole)
    assert len(read_features(tmp_path / "f", source.variants)[2]) <= 30
