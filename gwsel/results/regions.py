"""The surroundings of each locus's lead, for its regional plot."""

from collections import defaultdict

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.io.genes import Genes
from gwsel.ld.genome import Genome
from gwsel.loci.finemapping.extents import usual_sides, windows_around
from gwsel.loci.finemapping.genome_wide import FineMap
from gwsel.results.report.region_data import Surroundings, regions_data
from gwsel.results.report.region_plots import Region


def regions_around(
    cohort: Cohort,
    strength: np.ndarray,
    leads: np.ndarray,
    reach: int,
    mapped: FineMap | None = None,
    genes: Genes | None = None,
) -> list[Region]:
    """`leads` are those of the loci 1, 2 and so on, and `strength` (p,) is -log10 P.

    The LD that fine-mapping found is used again, unless a credible set lies beyond it.
    """
    if not len(leads):
        return []
    genome, windows, sets = (
        Genome.of(cohort.variants),
        dict(mapped.windows if mapped else {}),
        defaultdict(list),
    )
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
        found_now = windows_around(cohort.matrix, genome, leads[lacking], sides[lacking])
        windows |= {row + 1: window for row, window in zip(lacking, found_now, strict=True)}
    loci = []
    for locus, window in sorted(windows.items()):
        place = genome.ranks[window.signal] - genome.ranks[window.variants[0]]
        loci.append(
            Surroundings(locus, place, window.variants, window.r2, [place + steps for steps in sets[locus]])
        )
    return regions_data(cohort.variants, strength, loci, cohort.chromosome_set, genes)
