import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gwsel.cohort.relatives import Relatives, read_relatives
from gwsel.cohort.structure import king
from gwsel.cohort.structure.king import find_relatives
from gwsel.cohort.structure.markers import common_autosomal
from gwsel.errors import InputError
from gwsel.genotypes.encode import recode_rows
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.options.structure import StructureOptions
from tests.support.cohorts import SHARED_DATA, load, plink2, write_bed
from tests.support.pedigrees import cohort_of, families, king_robust


def pairs_of(relatives):
    return dict(zip(map(tuple, relatives.pairs.tolist()), relatives.kinship, strict=True))


def search(cohort, **options):
    return find_relatives(cohort, StructureOptions(**options).kinship_cutoff, 1)


@pytest.fixture(scope="module")
def related():
    return families(20, 51, 7000, n_populations=3, fst=0.15)


@pytest.fixture
def messages(caplog):
    logger = logging.getLogger("gwsel.cohort.structure")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, logger.name):
        yield caplog
    logger.removeHandler(caplog.handler)


def test_first_and_second_degrees_are_found_and_populations_are_not(related):
    copies, pedigree = related
    found = pairs_of(search(cohort_of(copies)))
    assert found.keys() == pedigree.keys()
    assert max(abs(found[pair] - pedigree[pair]) for pair in found) < 0.04


@pytest.mark.parametrize(("n_singles", "p"), [(3, 900), (600, 1500), (38, 2500)])
def test_kinship_is_king_robust_among_the_analysed_samples(n_singles, p):
    copies, _ = families(8, n_singles, p, seed=p)
    rng = np.random.default_rng(0)
    copies = rng.permutation(copies)
    trait = np.where(rng.random(len(copies)) < 0.1, np.nan, rng.normal(size=len(copies)))
    cohort = cohort_of(copies, trait)
    relatives = search(cohort)
    used = cohort.variants.ID[common_autosomal(cohort, p)].astype(int)
    expected = np.triu(king_robust(copies[~np.isnan(trait)][:, used]), 1)
    np.testing.assert_allclose(relatives.kinship, expected[tuple(relatives.pairs.T)], rtol=1e-12)
    assert set(map(tuple, np.argwhere(expected > 0.2).tolist())) <= pairs_of(relatives).keys()
    assert len(relatives.pairs) > 25


def test_the_search_agrees_with_the_table_of_plink2(related, tmp_path):
    prefix = write_bed(tmp_path / "c", related[0])
    plink2("--bfile", prefix, "--make-king-table", "--out", prefix)
    cohort = load(bfile=prefix)
    listed = pairs_of(read_relatives(StructureOptions(kinship=f"{prefix}.kin0"), cohort.samples))
    assert pairs_of(search(cohort)) == pytest.approx(listed, abs=0.005)
    assert len(listed) == len(related[1])


def test_dosages_and_one_thread_give_the_same_pairs(related):
    cohort = cohort_of(related[0])
    rows = recode_rows(cohort.matrix.rows, encoding=Encoding.DOSAGES)
    matrix = replace(cohort.matrix, rows=rows)
    assert pairs_of(search(replace(cohort, matrix=matrix))) == pairs_of(search(cohort))


def test_samples_with_few_calls_are_not_related_to_everyone(related):
    copies, pedigree = related[0].copy(), related[1]
    copies[-10:][np.random.default_rng(0).random(copies[-10:].shape) < 0.98] = np.nan
    copies[-1] = np.nan
    assert pairs_of(search(cohort_of(copies))).keys() == pedigree.keys()


def test_a_crowd_of_duplicates_is_one_group_of_few_pairs(related):
    copies = np.vstack([related[0][100:], np.repeat(related[0][:1], 200, axis=0)])
    relatives = search(cohort_of(np.vstack([copies, families(0, 250, 7000)[0]])))
    assert np.bincount(relatives.groups(1000)).max() == relatives.n_related == 200
    assert len(relatives.pairs) <= 200 * king.MOST_PARTNERS


def test_few_variants_raise_the_cutoff_so_that_chance_gives_next_to_no_pairs():
    relatives = search(cohort_of(families(0, 1000, 1000)[0]))
    assert 0.1 < relatives.cutoff <= 0.177
    assert len(relatives.pairs) <= 10


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda copies: copies[:, :200], "needs 500 common autosomal variants"),
        (lambda copies: np.repeat(copies[:, :60], 30, axis=1), "too little of the genome"),
        (lambda copies: 2.0 * (copies > 0), "no heterozygous calls"),
        (lambda copies: copies + 0.5, "not genotypes"),
    ],
)
def test_genotypes_that_cannot_tell_are_skipped_with_a_reason(related, messages, change, reason):
    assert search(cohort_of(change(related[0]))) is None
    assert reason in messages.text


def test_sex_chromosomes_and_unplaced_variants_are_left_out(tmp_path):
    copies, chromosomes = families(0, 60, 60)[0], np.repeat(["chr2", "X", "chrY", "MT", "0", "1"], 10)
    cohort = load(bfile=write_bed(tmp_path / "c", copies, chromosome=chromosomes))
    assert set(cohort.variants.CHROM[common_autosomal(cohort, 100)]) == {"chr2", "1"}


def test_groups_break_at_their_weakest_link():
    chain = Relatives(7, np.array([[0, 1], [1, 2], [2, 3], [3, 4]]), np.array([0.3, 0.2, 0.1, 0.25]), 0.09)
    assert chain.groups(5).tolist() == [0, 0, 0, 0, 0, 1, 2]
    assert chain.groups(4).tolist() == [0, 0, 0, 1, 1, 2, 3]
    assert pairs_of(chain.among(np.array([1, 2, 4]))) == {(0, 1): 0.2}


@pytest.mark.parametrize(
    "options",
    [
        {"pcs": -1},
        {"pcs": 101},
        {"pcs": "all"},
        {"kinship_cutoff": 0.5},
        {"kinship": "k", "ignore_relatives": True},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        StructureOptions(**options)


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the shared data")
def test_mouse_siblings_are_found(tmp_path):
    mouse = SHARED_DATA / "mouse"
    plink2(
        "--bfile",
        mouse / "mouse_hs1940",
        "--make-king-table",
        "--king-table-filter",
        0.22,
        "--out",
        tmp_path / "k",
    )
    cohort = load(bfile=mouse / "mouse_hs1940", pheno=mouse / "traits.tsv", pheno_name="CD8")
    table = pd.read_csv(tmp_path / "k.kin0", sep="\t", dtype=str)
    listed = pairs_of(read_relatives(StructureOptions(kinship=table), cohort.samples))
    assert len(listed.keys() & pairs_of(search(cohort)).keys()) > 0.99 * len(listed) > 1000
