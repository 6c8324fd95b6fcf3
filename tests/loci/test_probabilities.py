import tracemalloc

import numpy as np
import pytest

from gwsel.loci import effects
from tests.support.finemapping import (
    enumerated,
    haplotype_copies,
    mapping_of,
    plain_susie,
    regions_of,
    trait_with,
)

COPIES = haplotype_copies(2000, 150)


def holders(mapping, variant):
    return [each for each in mapping.sets if variant in each.variants]


@pytest.mark.parametrize("seed", range(4))
def test_one_effect_has_the_probabilities_of_susie_and_of_enumeration(seed):
    y = trait_with(COPIES, {70: 9}, seed)
    pip = mapping_of(COPIES, y, odds=1e-5).pip
    assert 0.1 < pip.max() < 0.999
    np.testing.assert_allclose(pip, plain_susie(COPIES, y, 1), atol=0.003)
    np.testing.assert_allclose(pip, enumerated(COPIES, y, 1, 81), atol=0.005)


def test_unlinked_effects_have_the_probabilities_of_susie():
    copies = np.hstack([haplotype_copies(2000, 40, seed) for seed in range(3)])
    y = trait_with(copies, {20: 12, 60: -9, 100: 8})
    mapping = mapping_of(copies, y, odds=1e-5)
    np.testing.assert_allclose(mapping.pip, plain_susie(copies, y, 3), atol=0.01)
    assert len(mapping.sets) == 3


@pytest.mark.parametrize("seed", range(8))
def test_linked_effects_have_the_probabilities_of_enumeration(seed):
    y = trait_with(COPIES, {50: 12, 90: 12}, seed)
    np.testing.assert_allclose(mapping_of(COPIES, y).pip, enumerated(COPIES, y, 2, 144), atol=0.04)


def test_a_variant_that_tags_two_causal_ones_is_not_taken_for_either(monkeypatch):
    rng = np.random.default_rng(0)
    carried = rng.choice(4, (2, 3000), p=[0.76, 0.1, 0.1, 0.04])
    one, other, tag = ((np.isin(carried, kinds)).sum(axis=0) for kinds in ([1], [2], [1, 2, 3]))
    copies = np.column_stack([one, other, tag]).astype(float)
    y = trait_with(copies, {0: 6, 1: 6})
    mapping = mapping_of(copies, y, odds=1e-3)
    assert sorted(each.variants.tolist() for each in mapping.sets) == [[0], [1]]
    monkeypatch.setattr(effects, "_FURTHER_STARTS", 0)
    assert mapping_of(copies, y, odds=1e-3).pip[2] > 0.9


def test_sets_hold_a_causal_variant_as_often_as_they_say():
    rng, held = np.random.default_rng(1), []
    for seed in range(60):
        causal = rng.choice(150, 2, replace=False)
        mapping = mapping_of(
            COPIES, trait_with(COPIES, dict(zip(causal, rng.normal(0, 12, 2), strict=True)), seed)
        )
        held += [np.isin(each.variants, causal).any() for each in mapping.sets]
    assert len(held) > 60
    assert np.mean(held) > 0.9


def test_inflation_divides_the_differences_between_linked_variants():
    regions = regions_of(COPIES, trait_with(COPIES, {70: 9}))
    plain, wide = (regions.map(np.arange(150), 1e-5, 0.95, inflation) for inflation in (1, 2))
    np.testing.assert_allclose(wide.pip, np.sqrt(plain.pip) / np.sqrt(plain.pip).sum(), atol=1e-3)
    assert set(plain.sets[0].variants) < set(wide.sets[0].variants)


def test_noise_has_no_sets_and_little_probability():
    mappings = [mapping_of(COPIES, trait_with(COPIES, {0: 0}, seed)) for seed in range(10)]
    assert not any(mapping.sets for mapping in mappings)
    assert max(mapping.pip.max() for mapping in mappings) < 0.2


def test_the_echo_of_a_signal_outside_the_region_is_taken_out():
    y, region = trait_with(COPIES, {10: 30}), np.arange(40, 150)
    assert regions_of(COPIES, y, [40]).map(region, 1e-3, 0.95).sets
    assert not regions_of(COPIES, y, [10]).map(region, 1e-3, 0.95).sets


def test_covariates_are_projected_out_and_a_variant_among_them_gets_nothing():
    y = trait_with(COPIES, {30: 25, 100: 9})
    mapping = mapping_of(COPIES, y, covar=COPIES[:, [30]])
    assert len(mapping.sets) == len(holders(mapping, 100)) == 1
    assert mapping.pip[30] < 1e-6


def test_copies_of_a_variant_share_its_probability():
    copies = np.column_stack([COPIES, COPIES[:, 70], 2 - COPIES[:, 70]])
    mapping = mapping_of(copies, trait_with(copies, {70: 40}))
    np.testing.assert_allclose(mapping.pip[[70, 150, 151]], 1 / 3, atol=0.01)
    assert [each.purity for each in mapping.sets] == [pytest.approx(1)]


def test_a_trait_that_one_variant_decides_has_one_set():
    for y in (COPIES[:, 70], (COPIES[:, 70] > 0).astype(float)):
        assert [each.variants.tolist() for each in mapping_of(COPIES, y + 0.5 * (y.max() > 1)).sets] == [[70]]


@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_a_few_carriers_with_extreme_values_make_no_set(family):
    copies, y = np.column_stack([COPIES, np.arange(2000) < 6]), np.random.default_rng(0).normal(size=2000)
    y[:2] = 3
    y = (y > 2.3).astype(float) if family == "binomial" else np.exp(1.2 * y)
    regions = regions_of(copies, y)
    assert abs(regions.linear[150]) > 6
    assert not regions.map(np.arange(151), 1e-3, 0.95).sets


def test_memory_grows_with_the_variants_and_not_with_their_square():
    copies = haplotype_copies(300, 20_000, kept=0.995)
    regions = regions_of(copies, trait_with(copies, {5000: 12, 15_000: 12}))
    tracemalloc.start()
    mapping = regions.map(np.arange(20_000), 1e-4, 0.95)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(holders(mapping, 5000)) == len(holders(mapping, 15_000)) == 1
    assert peak < 20 << 20
