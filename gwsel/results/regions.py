"""The surroundings of each locus's lead, for its regional plot."""

from collections import defaultdict

import numpy as np

from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.genes import Genes
from gwsel.ld.linkage import LINKED_R2
from gwsel.ld.windows import usual_sides, windows_around
from gwsel.loci.find import Loci
from gwsel.results.report.region_data import Surroundings, regions_data
from gwsel.results.report.region_plots import Region


def regional_plots(loci: Loci, species: ChromosomeSet, genes: Genes | None = None) -> list[Region]:
    """Those of the confident loci. The LD that fine-mapping found is used again, unless a set lies beyond it."""
    tested, mapped, leads = loci.tested, loci.mapped, loci.leads[loci.table.CONFIDENT == 1]
    if not len(leads):
        return []
    genome, reach = tested.genome, tested.linkage.reach
    windows, sets = dict(mapped.windows if mapped else {}), defaultdict(list)
    sides = usual_sides(genome, leads, reach)
    for locus, found in zip(mapped.loci_of_sets, mapped.sets, strict=True) if mapped else ():
        lead = leads[locus - 1]
        own = found.variants[genome.chromosomes[found.variants] == genome.chromosomes[lead]]
        steps = genome.ranks[own] - genome.ranks[lead]
        sets[locus].append(steps)
        sides[locus - 1] = np.maximum(sides[locus - 1], [-steps.min(initial=0), steps.max(initial=0)])
        if locus in windows and np.isnan(windows[locus].r2_of(genome, own)).any():
            del windows[locus]
    if lacking := [row for row in range(len(leads)) if row + 1 not in windows]:
        found_now = windows_around(tested.matrix, genome, leads[lacking], sides[lacking])
        windows |= {row + 1: window for row, window in zip(lacking, found_now, strict=True)}
    surroundings = []
    for locus, (before, after) in enumerate(sides, 1):
        variants, r2 = windows[locus].variants, windows[locus].r2
        steps = genome.ranks[variants] - genome.ranks[leads[locus - 1]]
        if tested.has_gaps:
            # The further variants of a window may belong to another stretch, far away.
            first, last = np.flatnonzero((r2 >= LINKED_R2) | ((-before <= steps) & (steps <= after)))[[0, -1]]
            variants, r2, steps = (each[first : last + 1] for each in (variants, r2, steps))
        place = -steps[0]
        surroundings.append(Surroundings(locus, place, variants, r2, [place + each for each in sets[locus]]))
    return regions_data(tested.variants, tested.strength, surroundings, species, genes)


def renumbered(plot: Region, locus: int) -> Region:
    return plot | {"locus": locus, "title": plot["title"].replace(str(plot["locus"]), str(locus), 1)}
