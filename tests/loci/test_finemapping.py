from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gwsel.loci.finemapping import fine_map
from tests.support.finemapping import haplotype_copies, trait_with
from tests.support.loci import mapped, plainly_tested

COPIES = np.hstack([haplotype_copies(1000, 40, seed, kept=0.95) for seed in range(40)])


@pytest.fixture(scope="module")
def found():
    """Signals on two of four chromosomes."""
    return plainly_tested(mapped(COPIES, trait_with(COPIES, {20: 14, 820: 14}), 400))


def map_both(tested, level=0.95):
    loci = np.zeros(1600, int)
    loci[[820, 20]] = 1, 2
    return fine_map(tested, np.array([820, 20]), loci, level)


def test_sets_are_in_the_order_of_their_loci_and_other_variants_have_no_probability(found):
    result = map_both(found, 0.99)
    assert result.loci_of_sets.tolist() == [1, 2]
    assert (820 in result.sets[0].variants, 20 in result.sets[1].variants) == (True, True)
    assert np.isnan(result.pip[40:800]).all()
    assert result.windows[2].signal == 20


def test_the_inflation_is_that_of_the_variants_outside_the_regions_unless_it_is_given(found):
    outside = np.isnan(map_both(found).pip)
    for square, expected in ((0.2, 1), (0.4549 * 1.5, 1.5), (9, 2)):
        inflated = replace(
            found, strength=np.where(outside, -np.log10(stats.chi2.sf(square, 1)), found.strength)
        )
        assert map_both(inflated).inflation == pytest.approx(expected, abs=1e-3)
    assert map_both(replace(found, inflation=1.25)).inflation == 1.25


def test_a_variant_that_was_tested_in_another_block_is_left_out(found):
    blocks = found.blocks.copy()
    blocks[21] = 1
    assert np.isnan(map_both(replace(found, blocks=blocks)).pip[20:23]).tolist() == [0, 1, 0]
