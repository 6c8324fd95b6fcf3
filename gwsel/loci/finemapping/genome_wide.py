"""The fine-mapping of all the signals among some tested variants."""

from dataclasses import dataclass, replace

import numpy as np

from gwsel.ld.windows import Window, usual_sides, windows_around
from gwsel.loci.finemapping.region import Regions
from gwsel.loci.finemapping.sets import CredibleSet
from gwsel.loci.regions import regions_of
from gwsel.loci.tested import Tested
from gwsel.runtime.resources import parallel
from gwsel.stats import median_inflation

# The inflation is measured on at least this many variants outside the regions, and counts up to this value.
_FEWEST_OUTSIDE, _MOST_INFLATION = 1000, 2.0


@dataclass(frozen=True)
class FineMap:
    """What the fine-mapping of p variants found.

    pip:       (p,) each variant's posterior inclusion probability, or NaN outside the regions.
    loci:      (p,) the LOCUS that a region's variant counts for, or 0.
    r2:        (p,) its r² with that locus's lead, or NaN.
    sets:      the credible sets of this `level`, by locus and then strongest first.
    windows:   by LOCUS, the variants around its lead.
    odds:      each variant's prior odds.
    inflation: what differences in χ² between linked variants were divided by.
    """

    pip: np.ndarray
    loci: np.ndarray
    r2: np.ndarray
    sets: list[CredibleSet]
    windows: dict[int, Window]
    odds: float
    inflation: float
    level: float

    @property
    def loci_of_sets(self) -> np.ndarray:
        """A set is in the LOCUS of its most probable variant."""
        return self.loci[[each.variants[0] for each in self.sets]]


def fine_map(tested: Tested, signals: np.ndarray, homes: np.ndarray, level: float, n_loci: int) -> FineMap:
    """The `signals` are positions in `tested`, each locus's lead before its others.

    `homes` (p,) is each variant's LOCUS, or 0, and each signal has one. Loci after the first `n_loci` are left out
    of the result, and their signals only condition the others.
    """
    matrix, genome, blocks = tested.matrix, tested.genome, tested.blocks
    sides = usual_sides(genome, signals, tested.linkage.reach)
    windows, odds = windows_around(matrix, genome, signals, sides), _prior_odds(tested, sides)
    leads = {int(homes[window.signal]): window for window in reversed(windows)}
    by_block = {
        block: regions_of(genome, [each for each in windows if blocks[each.signal] == block], homes, blocks)
        for block in np.unique(blocks[signals])
    }
    mapped = np.concatenate([signals, *(each.variants for own in by_block.values() for each in own)])
    inflation = tested.inflation or _inflation(np.delete(tested.z, mapped))
    (pip, r2), loci = np.full((2, len(blocks)), np.nan), np.zeros(len(blocks), np.int64)

    def map_block(block: int) -> list[CredibleSet]:
        variants, sets = np.concatenate([region.variants for region in by_block[block]]), []
        own, adjustment = np.flatnonzero(np.isin(variants, signals)), tested.background.null(block).adjustment
        mapper, stop = Regions(matrix.take(variants), adjustment, tested.z[variants], own), 0
        for region in by_block[block]:
            nearest, stop = homes[region.nearest_signals(genome)], stop + len(region.variants)
            if nearest.min() > n_loci:
                continue
            found = mapper.map(np.arange(stop - len(nearest), stop), odds, level, inflation)
            sets += [replace(each, variants=variants[each.variants]) for each in found.sets]
            for locus in np.unique(nearest[nearest <= n_loci]):
                members = region.variants[nearest == locus]
                pip[members], loci[members] = found.pip[nearest == locus], locus
                r2[members] = leads[locus].r2_of(genome, members)
        return sets

    matrix.hold(mapped)
    sets = [each for found in parallel(map_block, by_block) for each in found if loci[each.variants[0]]]
    sets.sort(key=lambda each: loci[each.variants[0]])
    return FineMap(pip, loci, r2, sets, leads, odds, inflation, level)


def _prior_odds(tested: Tested, sides: np.ndarray) -> float:
    """One causal variant in a usual window, or the signals' share of all variants if that is more."""
    usual = 1 + np.median(sides.sum(axis=1)) if sides.any() else len(tested.z)
    return tested.share * float(max(1 / usual, len(sides) / len(tested.z)))


def _inflation(z: np.ndarray) -> float:
    if np.count_nonzero(~np.isnan(z)) < _FEWEST_OUTSIDE:
        return 1.0
    return float(np.clip(median_inflation(z), 1, _MOST_INFLATION))
