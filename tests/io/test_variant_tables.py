import numpy as np
import pandas as pd
import pytest

from gwsel.cohort.subsets import VariantFilter
from gwsel.errors import InputError
from gwsel.io import tables
from gwsel.io.chromosomes import HUMAN
from gwsel.io.variant_tables import (
    read_by_id,
    read_groups,
    read_lambdas,
    read_penalty_factors,
    read_variant_list,
)
from gwsel.runtime.options.genotypes import SubsetOptions
from tests.support.sample_tables import written

VARIANTS = pd.DataFrame({"ID": ["rs1", "rs2;rs9", "rs1", "rs4", "rs2"]})


def given(folder, source):
    return written(folder, source) if isinstance(source, str) else source


@pytest.mark.parametrize(
    "source",
    [
        "rs1\nrs2;rs9\nrs77\n",
        "rs1 rs2;rs9\n\nrs1",
        '"rs1",\n# rs4\nrs2;rs9\n',
        "CHROM\tID\tNOTE\n1\trs1\trs4\n1\trs2;rs9\t\n",
        ["rs1", "rs2;rs9"],
        pd.DataFrame({"SNP": ["rs1", "rs2;rs9"]}),
        np.arange(5) < 3,
    ],
)
def test_variant_lists(tmp_path, source):
    assert list(read_variant_list(given(tmp_path, source), VARIANTS)) == [True, True, True, False, False]


@pytest.mark.parametrize(
    "source",
    [
        "ID FACTOR\nrs4 2.5\nrs1 0\nrs77 3\n",
        "rs4\t2,5\nrs1\t0\nrs1\t0\n",
        "snp;w\nrs4;2,5\nrs1;0\n",
        {"rs4": 2.5, "rs1": 0},
        pd.Series({"rs4": 2.5, "rs1": 0}),
        pd.DataFrame({"ID": ["rs4", "rs1"], "FACTOR": [2.5, 0]}),
        [0, 1, 0, 2.5, 1],
    ],
)
def test_penalty_factors(tmp_path, source):
    assert list(read_penalty_factors(given(tmp_path, source), VARIANTS)) == [0, 1, 0, 2.5, 1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("rs1 1\nrs4 -1\n", "line 2: .* negative"),
        ("rs1 NA\n", "line 1: .* a number is needed"),
        ("rs1 1\nrs1 2\n", "line 2: .* another factor"),
        ("ID,FACTOR\n,2\n", "line 2: ID is empty"),
        ("x 1\n", "a factor to none of the variants"),
        ("1\n2\n", "two columns"),
        ([1, 2], "2 values and no IDs"),
    ],
)
def test_bad_penalty_factors(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        read_penalty_factors(given(tmp_path, source), VARIANTS)


@pytest.mark.parametrize(
    "source",
    ["0.1\n0.5\n1e-2\n", "0,5\r\n0,1\r\n0,01\r\n", "Lambda,n\n.5,0\n.1,4\n.01,9\n", [0.01, 0.5, 0.1, 0.1]],
)
def test_lambdas(tmp_path, source):
    assert list(read_lambdas(given(tmp_path, source))) == [0.5, 0.1, 0.01]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no value"),
        ("1\n0\n", "line 2: .* positive"),
        ("1 0.5\n2 0.1\n", "one a line"),
        ([np.nan], "needed"),
    ],
)
def test_bad_lambdas(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        read_lambdas(given(tmp_path, source))


def test_one_filter_serves_whole_and_streamed_variants(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "PART_ROWS", 7)
    rng = np.random.default_rng(0)
    variants = pd.DataFrame(
        {"ID": [f"rs{j}" for j in rng.integers(90, size=60)], "CHROM": ["1", "2", "X"] * 20}
    )
    lists = [[f"rs{j}" for j in rng.integers(200, size=size)] for size in (70, 35, 14)]
    for name, ids, mark in zip("abc", lists, "\n ,", strict=True):
        (tmp_path / name).write_text(mark.join(ids))
    subsets = SubsetOptions(extract=[tmp_path / "a", tmp_path / "b"], exclude=tmp_path / "c", chr="2,23")
    expected = [~variants.ID.isin(lists[0] + lists[1]), variants.ID.isin(lists[2]), variants.CHROM == "1"]
    whole = VariantFilter(subsets, variants).failures(variants, HUMAN)
    blocks = [VariantFilter(subsets).failures(block, HUMAN) for block in (variants[:25], variants[25:])]
    assert np.array_equal(list(whole.values()), expected)
    assert np.array_equal(np.hstack([list(block.values()) for block in blocks]), expected)


def test_a_long_table_is_held_only_for_the_cohorts_variants(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "PART_ROWS", 10)
    order = np.random.default_rng(0).permutation(500)
    text = "".join(f"rs{j}\t{j},5\n" for j in order)
    path, n_held = written(tmp_path, text), len({*order[:10], 1, 2, 4})
    table = read_by_id(path, VARIANTS, ("FACTOR",))
    assert (len(table), table.n_skipped) == (n_held, 500 - n_held)
    assert list(read_penalty_factors(path, VARIANTS)) == [1.5, 1, 1.5, 4.5, 2.5]
    assert list(read_groups(path, VARIANTS)) == ["1,5", "", "1,5", "4,5", "2,5"]
    with pytest.raises(InputError, match=r"line 501: .* another factor"):
        read_penalty_factors(written(tmp_path, text + "rs4\t1\n"), VARIANTS)
