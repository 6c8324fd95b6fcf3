import numpy as np

from gwsel.ld.genome import Genome
from gwsel.ld.linkage import usual_sides, windows_around
from gwsel.loci.regions import regions_of
from tests.support.finemapping import haplotype_copies
from tests.support.loci import mapped, remapped


def windows_of(cohort, *signals, reach=250_000):
    genome, signals = Genome.of(cohort.variants), np.array(signals)
    return genome, windows_around(cohort.matrix, genome, signals, usual_sides(genome, signals, reach))


def cohort_of(copies, per_chromosome):
    return mapped(copies, copies[:, 0] + 0.5, per_chromosome)


def test_a_window_spans_twice_the_reach_within_its_chromosome():
    copies = haplotype_copies(400, 600, kept=0.8)
    _, (middle, edge) = windows_of(cohort_of(copies, 300), 150, 305, reach=3_000_000)
    assert middle.variants.tolist() == list(range(90, 211))
    assert edge.variants.tolist() == list(range(300, 366))
    np.testing.assert_allclose(middle.r2, np.corrcoef(copies.T)[150, 90:211] ** 2, atol=1e-5)


def test_a_window_grows_on_the_side_where_strong_ld_goes_on():
    copies = haplotype_copies(400, 600, kept=0.8)
    copies[:, 300:440] = copies[:, [300]]
    _, (window,) = windows_of(cohort_of(copies, 600), 300)
    assert window.variants[[0, -1]].tolist() == [250, 500]


def test_variants_out_of_order_in_the_file_are_found_by_position():
    copies, order = haplotype_copies(400, 300, kept=0.8), np.random.default_rng(0).permutation(300)
    cohort = remapped(cohort_of(copies[:, order], 300), POS=100_000 * (order + 1))
    _, (window,) = windows_of(cohort, np.argsort(order)[150])
    assert order[window.variants].tolist() == list(range(100, 201))


def test_signals_whose_ld_overlaps_share_a_region_and_each_variant_has_its_nearest():
    copies = np.hstack([haplotype_copies(2000, 30, seed) for seed in range(8)])
    genome, windows = windows_of(cohort_of(copies, 240), 35, 55, 130)
    loci = np.zeros(240, int)
    loci[[35, 55, 130, 160]] = 1, 2, 3, 3
    both, last = regions_of(genome, windows, loci, np.zeros(240, int))
    assert both.variants.tolist() == list(range(30, 60))
    assert last.variants.tolist() == list(range(120, 161))
    assert both.nearest_signals(genome)[[0, 5, 25, 29]].tolist() == [35, 35, 55, 55]


def test_a_long_chain_of_signals_is_cut_where_no_ld_crosses():
    copies = np.hstack([haplotype_copies(2000, 60, seed, kept=0.999) for seed in range(2)])
    signals = [5, 20, 35, 50, 70, 85, 100, 115]
    genome, windows = windows_of(cohort_of(copies, 120), *signals)
    one_locus, one_block = np.ones(120, int), np.zeros(120, int)
    first, second = regions_of(genome, windows, one_locus, one_block)
    assert (first.variants.tolist(), second.variants.tolist()) == (list(range(60)), list(range(60, 120)))
    assert [sorted(each.signal for each in part.windows) for part in (first, second)] == [
        signals[:4],
        signals[4:],
    ]
    genome, windows = windows_of(cohort_of(haplotype_copies(2000, 120, kept=0.999), 120), *signals)
    assert len(regions_of(genome, windows, one_locus, one_block)) == 1
