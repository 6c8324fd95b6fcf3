"""The fine-mapping of all the signals among some tested variants, with its tables and summary."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.ld.linkage import Window, usual_sides, windows_around
from gwsel.ld.r2 import pair_r2
from gwsel.loci.credible import LEAST_PURITY, CredibleSet
from gwsel.loci.regions import Region, joined_by_ld, regions_of
from gwsel.loci.source import SAMPLES, Source
from gwsel.loci.tested import Tested
from gwsel.runtime.resources import parallel
from gwsel.stats import median_inflation

# The inflation is measured on at least this many variants outside the regions, and counts up to this value.
_FEWEST_OUTSIDE, _MOST_INFLATION = 1000, 2.0
_DECIMALS = 6
# A variant that no map puts near a signal is compared with it from this |z| on.
_LEAST_RIVAL = 3.0


@dataclass(frozen=True)
class FineMap:
    """What the fine-mapping of p variants found.

    pip:       (p,) each variant's posterior inclusion probability, or NaN outside the regions.
    loci:      (p,) the LOCUS that a region's variant counts for, or 0.
    r2:        (p,) its r² with that locus's lead.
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


def fine_map(
    tested: Tested, signals: np.ndarray, homes: np.ndarray, level: float, source: Source = SAMPLES
) -> FineMap:
    """The `signals` are positions in `tested`, each locus's lead before its others.

    `homes` (p,) is each variant's LOCUS, or 0, and each signal has one.
    """
    matrix, genome, blocks = tested.matrix, tested.genome, tested.blocks
    sides = usual_sides(genome, signals, tested.linkage.reach)
    windows, odds = windows_around(matrix, genome, signals, sides), _prior_odds(tested, sides)
    leads = {int(homes[window.signal]): window for window in reversed(windows)}
    rivals = np.flatnonzero(np.abs(tested.z) >= _LEAST_RIVAL)

    def regions_in(block: int) -> list[Region]:
        regions = regions_of(
            genome, [each for each in windows if blocks[each.signal] == block], homes, blocks
        )
        return joined_by_ld(matrix, genome, regions, rivals[blocks[rivals] == block])

    by_block = {block: regions_in(block) for block in np.unique(blocks[signals])}
    mapped = np.concatenate([signals, *(each.variants for own in by_block.values() for each in own)])
    inflation = tested.inflation or _inflation(np.delete(tested.z, mapped))
    (pip, r2), loci = np.full((2, len(blocks)), np.nan), np.zeros(len(blocks), np.int64)

    def map_block(block: int) -> list[CredibleSet]:
        variants, sets = np.concatenate([region.variants for region in by_block[block]]), []
        mapper, stop = source.mapper(tested, variants, np.flatnonzero(np.isin(variants, signals))), 0
        for region in by_block[block]:
            nearest, stop = homes[region.nearest_signals(genome)], stop + len(region.variants)
            found = mapper.map(np.arange(stop - len(nearest), stop), odds, level, inflation)
            sets += [replace(each, variants=variants[each.variants]) for each in found.sets]
            pip[region.variants], loci[region.variants] = found.pip, nearest
            for locus in np.unique(nearest):
                members = region.variants[nearest == locus]
                r2[members] = leads[locus].r2_of(genome, members)
                if len(apart := members[np.isnan(r2[members])]):
                    r2[apart] = pair_r2(matrix, apart, np.full(len(apart), leads[locus].signal))
        return sets

    matrix.hold(mapped)
    sets = [each for found in parallel(map_block, by_block) for each in found]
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


def sets_tables(
    found: FineMap, variants: pd.DataFrame, strength: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """OUT.credible.tsv and OUT.pip.tsv. `strength` (p,) is −log10 of each variant's calibrated p-value."""

    def table(rows: np.ndarray, first: dict[str, np.ndarray], figures: dict[str, np.ndarray]) -> pd.DataFrame:
        own = variants.take(rows).reset_index(drop=True)
        figures = {"PIP": found.pip[rows], **figures, "NEG_LOG10_P": strength[rows]}
        return pd.DataFrame(
            first
            | {name: own[name] for name in ("CHROM", "POS", "ID")}
            | {name: values.round(_DECIMALS) for name, values in figures.items()}
            | {name: own[name] for name in ("EFFECT_ALLELE", "OTHER_ALLELE")}
        )

    sizes = np.array([len(each.variants) for each in found.sets], np.int64)
    members = np.concatenate([sizes[:0], *(each.variants for each in found.sets)])
    owners, mapped = np.repeat(np.arange(len(sizes)), sizes), np.flatnonzero(found.loci)
    of_sets = {
        "SET_SIZE": sizes[owners],
        "PURITY": np.array([each.purity for each in found.sets])[owners],
        "COVERAGE": np.array([each.coverage for each in found.sets])[owners],
    }
    return (
        table(members, {"SET": owners + 1, "LOCUS": found.loci_of_sets[owners]}, of_sets),
        table(mapped, {"LOCUS": found.loci[mapped]}, {"R2_LEAD": found.r2[mapped]}),
    )


def sets_summary(found: FineMap) -> dict[str, Any]:
    sizes = [len(each.variants) for each in found.sets]
    return {
        "method": (
            "a sum of single effects (SuSiE) on the cohort's own LD and the residual of the calibrated test, "
            "given the chromosome's other signals; an effect may be absent"
        ),
        "level": found.level,
        "least_purity": LEAST_PURITY,
        "prior_odds": found.odds,
        "inflation": found.inflation,
        "n_variants": int(np.count_nonzero(found.loci)),
        "n_sets": len(sizes),
        "n_loci_with_sets": len(set(found.loci_of_sets)),
        "n_single_variant": sizes.count(1),
        "median_size": float(np.median(sizes)) if sizes else None,
    }


def sets_line(summary: dict[str, Any]) -> str:
    """For the end of the log."""
    counts = "{n_sets:,} in {n_loci_with_sets:,} loci; {n_single_variant:,} of one variant, median size {median_size:g}"
    return f"{100 * summary['level']:g}% credible sets: " + (
        counts.format_map(summary) if summary["n_sets"] else "none"
    )
