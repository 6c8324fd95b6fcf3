"""Loci and sets where calls are missing, where the map is in pieces, and where a tag leads."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import gwsel
from gwsel.ld.filling import filled
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import sums_of_squares
from gwsel.ld.scaffolds import linked_blocks
from gwsel.loci.find import find_loci
from tests.loci.test_significant import sets_of, significant
from tests.support.cohorts import copies_of, encoded, random_copies, write_bed
from tests.support.finemapping import haplotype_copies, trait_with
from tests.support.loci import mapped, plainly_tested, remapped


@pytest.mark.parametrize("are_dosages", [False, True])
def test_calls_are_filled_in_from_ld_and_no_other_value_changes(are_dosages):
    rng, truth = np.random.default_rng(0), haplotype_copies(1000, 90, kept=0.97) * (1 - 0.1 * are_dosages)
    copies = np.where(rng.random(truth.shape) < 0.2, np.nan, truth)
    copies[:800, 40:43] = np.nan
    matrix = encoded(copies, np.flatnonzero(np.arange(1000) % 7))
    matrix = replace(matrix, squares=sums_of_squares(matrix))
    new, samples = filled(matrix, np.arange(10, 90), lambda own: own.means * 0), matrix.samples
    before, after, truth = copies_of(matrix.rows)[samples], copies_of(new.rows)[samples], truth[samples]
    np.testing.assert_array_equal(after[:, :10], before[:, :10])
    np.testing.assert_array_equal(after[~np.isnan(before)], before[~np.isnan(before)])
    np.testing.assert_allclose(new.means, np.nanmean(after, axis=0))
    values = new.decode(np.arange(90)).T
    np.testing.assert_allclose(new.squares, (values**2).sum(axis=0), 1e-5)
    errors = np.where(np.isnan(before), values + new.means - truth, np.nan)[:, 10:]
    assert np.nanmean(errors**2, axis=0).max() < 0.2 * truth.var()


def test_a_causal_variant_that_lacks_calls_keeps_its_one_set_and_its_own_test():
    copies = haplotype_copies(3000, 40, kept=0.995)
    y = trait_with(copies, {20: 60})
    copies[np.random.default_rng(1).random(copies.shape) < np.where(np.arange(40) == 20, 0.15, 0.02)] = np.nan
    tested = plainly_tested(mapped(copies, y))
    loci = significant(tested)
    assert tested.strength.argmax() != 20
    assert ["v20" in each for each in sets_of(loci)] == [True]
    assert loci.table.N_SIGNALS.tolist() == [1]
    assert loci.pip.NEG_LOG10_P[20] == pytest.approx(tested.strength[20])


def test_calls_that_are_missing_where_a_variant_has_no_effect_stay_missing():
    copies = haplotype_copies(3000, 40, kept=0.995)
    copies[:1200, 20] = np.nan
    y = trait_with(np.where(np.isnan(copies), np.nanmean(copies, axis=0), copies), {20: 60})
    assert [sorted(each) for each in sets_of(significant(plainly_tested(mapped(copies, y))))] == [["v20"]]


def cross(n, chromosomes, markers, rng):
    """An F2, in which each chromosome is one Morgan."""
    switches = rng.random((2, n, chromosomes, markers)) < np.r_[0.5, np.full(markers - 1, 1 / markers)]
    return (switches.cumsum(axis=3) % 2).sum(axis=0).reshape(n, -1).astype(float)


def test_linked_scaffolds_share_a_block_up_to_a_quarter_of_the_genome():
    rng = np.random.default_rng(2)
    cohort = mapped(cross(400, 6, 60, rng), rng.normal(size=400))
    names = np.char.add("contig", rng.permutation(72).repeat(5).astype(str))
    genome = Genome.of(remapped(cohort, CHROM=names).variants)
    blocks = linked_blocks(cohort.matrix, genome, 1.0 * (np.arange(360) % 4 == 0)).reshape(6, 60)
    assert not np.ptp(blocks, axis=1).any() and len(set(blocks[:, 0])) == 6
    copies = mapped(np.repeat(random_copies(400, 1, missing=0), 360, axis=1), rng.normal(size=400)).matrix
    assert np.bincount(linked_blocks(copies, genome, np.ones(360))).max() < 120
    whole = Genome.of(cohort.variants)
    np.testing.assert_array_equal(linked_blocks(copies, whole, np.ones(360)), whole.blocks)


@pytest.mark.parametrize("has_map", [True, False])
def test_a_set_holds_the_copies_of_its_variant_wherever_they_lie(has_map, tmp_path):
    copies = random_copies(500, 600, missing=0)
    copies[:, [300, 590]] = copies[:, [7]]
    names = [f"scaffold{j // 6}" if has_map else "0" for j in range(600)]
    prefix = write_bed(
        tmp_path / "g", copies, chromosome=names, pheno=trait_with(copies, {7: 12}).astype(str)
    )
    scan = gwsel.scan(bfile=prefix, test="plain")
    assert sets_of(scan) == [{"rs7", "rs300", "rs590"}]
    assert len(scan.regions) == 1


def test_a_tag_of_two_causal_variants_gives_way_and_a_leads_p_is_that_of_its_effect():
    rng, copies = np.random.default_rng(3), 1.0 * np.random.default_rng(4).binomial(2, 0.1, (3000, 30))
    copies[:, 11] = np.where(
        rng.random(3000) < 0.1, copies[:, 11], (copies[:, 10] + copies[:, 12]).clip(0, 2)
    )
    tested = plainly_tested(mapped(copies, trait_with(copies, {10: 12, 12: 11})))
    loci = find_loci(tested, np.array([10, 11, 12]), 0.05, None)
    assert tested.strength.argmax() == 11
    assert loci.members.set_index("ID").ROLE["v11"] == "member"
    table = loci.table.query("CONFIDENT == 1")
    assert table.N_SIGNALS.sum() == 2
    wald = 2 * stats.norm.sf(np.abs(table.JOINT_BETA / table.JOINT_SE))
    np.testing.assert_allclose(table.JOINT_NEG_LOG10_P, -np.log10(wald), rtol=0.04)
