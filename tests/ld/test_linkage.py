"""The map of the variants, and their LD."""

import numpy as np
import pandas as pd
import pytest

from gwsel.ld import linkage
from gwsel.ld import r2 as ld
from gwsel.ld.genome import Genome
from tests.support.cohorts import random_copies
from tests.support.loci import mapped, values_of
from tests.support.oracle import linked_copies


def cohort_of(copies):
    return mapped(copies, np.random.default_rng(0).normal(size=len(copies)))


def test_a_variant_without_a_position_is_located_only_between_close_neighbours():
    rows = [
        ("2", 500),
        ("2", -9),
        ("chr2", 700),
        ("2", 0),
        ("2", 9_000_000),
        ("2", -9),
        ("0", 5),
        ("1", -9),
        ("1", 3),
    ]
    genome = Genome.of(pd.DataFrame(rows, columns=["CHROM", "POS"]))
    assert list(np.flatnonzero(genome.placed)) == [0, 2, 4, 8]
    assert list(np.flatnonzero(genome.located)) == [0, 1, 2, 4, 8]
    assert list(genome.order) == [6, 0, 1, 2, 3, 4, 5, 7, 8]
    assert list(genome.blocks) == [1, 1, 1, 1, 1, 1, 0, 2, 2]


def test_scaffolds_share_blocks_and_are_never_cut():
    variants = pd.DataFrame({"CHROM": np.repeat([f"s{i}" for i in range(3000)], 3), "POS": 1})
    blocks = Genome.of(variants).blocks
    assert blocks.max() == 63
    assert (np.ptp(blocks.reshape(-1, 3), axis=1) == 0).all()


def test_r2_matches_numpy(monkeypatch):
    monkeypatch.setattr(ld, "GATHERED", 64)
    cohort, rng = cohort_of(linked_copies(301, 120)), np.random.default_rng(1)
    expected, variants = np.corrcoef(values_of(cohort).T) ** 2, rng.permutation(120)
    starts = rng.integers(100, size=50)
    windows = np.column_stack([rng.integers(120, size=50), starts, starts + rng.integers(20, size=50)])
    for row, (j, start, stop) in zip(ld.window_r2(cohort.matrix, variants, windows), windows, strict=True):
        np.testing.assert_allclose(
            row[: stop - start], expected[variants[j], variants[start:stop]], atol=1e-5
        )
        assert not row[stop - start :].any()
    sizes = np.array([1, 2, 17, 18, 1, 81])
    leads = np.repeat(variants[np.cumsum(sizes) - sizes], sizes)
    np.testing.assert_allclose(
        ld.pair_r2(cohort.matrix, variants, leads), expected[variants, leads], atol=1e-5
    )
    np.testing.assert_allclose(
        ld.cross_r2(cohort.matrix, variants[:9], leads), expected[variants[:9]][:, leads], atol=1e-3
    )
    np.testing.assert_allclose(ld.rough_r2(cohort.matrix, np.arange(120)), expected, atol=1e-5)


@pytest.mark.parametrize(("run", "reach"), [(1, 250_000), (20, 2_000_000)])
def test_the_reach_of_ld_is_measured(run, reach):
    cohort = cohort_of(np.repeat(random_copies(500, 780 // run), run, axis=1))
    measured = linkage.Linkage.of(cohort.matrix, Genome.of(cohort.variants))
    assert measured.reach == reach
    assert measured.chance == pytest.approx(20 / 500, rel=0.4)
