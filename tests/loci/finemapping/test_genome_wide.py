from dataclasses import replace

import numpy as np
import pytest

from gwsel.association.marginal import NullModel
from gwsel.ld.genome import Genome
from gwsel.loci.finemapping import genome_wide
from gwsel.stats import normal_deviate
from tests.support.finemapping import haplotype_copies, trait_with
from tests.support.loci import mapped

COPIES = np.hstack([haplotype_copies(1000, 40, seed, kept=0.95) for seed in range(40)])


@pytest.fixture(scope="module")
def found():
    """Signals on two of four chromosomes."""
    cohort, loci = mapped(COPIES, trait_with(COPIES, {20: 14, 820: 14}), 400), np.zeros(1600, int)
    null, loci[[820, 20]] = NullModel.of(cohort, None), (1, 2)
    genome, z = Genome.of(cohort.variants), normal_deviate(null.test(cohort.matrix)[2])
    signals = np.array([820, 20])
    return genome_wide.Tested(
        cohort.matrix, genome, z, genome.blocks, lambda _: null.adjustment, signals, loci, 250_000
    )


def test_sets_are_in_the_order_of_their_loci_and_other_variants_have_no_probability(found):
    result = genome_wide.fine_map(found, 0.99)
    assert result.loci_of_sets.tolist() == [1, 2]
    assert (820 in result.sets[0].variants, 20 in result.sets[1].variants) == (True, True)
    assert np.isnan(result.pip[40:800]).all()
    assert result.windows[2].signal == 20


def test_the_inflation_is_that_of_the_variants_outside_the_regions(found):
    outside = np.isnan(genome_wide.fine_map(found, 0.95).pip)
    for square, expected in ((0.2, 1), (0.4549 * 1.5, 1.5), (9, 2)):
        inflated = replace(found, z=np.where(outside, square**0.5, found.z))
        assert genome_wide.fine_map(inflated, 0.95).inflation == pytest.approx(expected, abs=1e-3)


def test_a_variant_that_was_tested_in_another_block_is_left_out(found):
    blocks = found.blocks.copy()
    blocks[21] = 3
    assert np.isnan(genome_wide.fine_map(replace(found, blocks=blocks), 0.95).pip[20:23]).tolist() == [
        0,
        1,
        0,
    ]
