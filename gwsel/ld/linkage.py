"""How far linkage disequilibrium reaches in a cohort."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import pair_r2

LINKED_R2 = 0.1
# A cohort's reach is the first of these distances, in base pairs, at which the mean r² is below `LINKED_R2`.
_REACHES = (250_000, 500_000, 1_000_000, 1_500_000, 2_000_000, 3_000_000, 4_000_000, 5_000_000)
_PAIRS, _FEWEST_PAIRS = 400, 20
# Two unlinked variants reach 20 times their mean r² about once in 100,000 pairs.
_CHANCE, _MOST_BY_CHANCE = 20, 0.3


@dataclass(frozen=True)
class Linkage:
    """How far LD extends in a cohort, in base pairs, and the r² that unlinked variants reach by chance.

    Both are small in a large outbred cohort, and large among relatives or in a population with few founders.
    """

    reach: int
    chance: float = 0.0

    @classmethod
    def of(cls, matrix: Matrix, genome: Genome) -> "Linkage":
        count, places = len(genome.order), genome.coordinates[genome.order]
        ranks = np.unique(np.arange(_PAIRS) * count // _PAIRS)

        def mean_r2(firsts: np.ndarray, seconds: np.ndarray) -> float:
            return float(pair_r2(matrix, genome.order[firsts], genome.order[seconds]).mean())

        unlinked = mean_r2(ranks, (ranks + count // 2) % count)
        ranks = ranks[genome.located[genome.order[ranks]]]
        for reach in _REACHES:
            partners = np.minimum(np.searchsorted(places, places[ranks] + reach), count - 1)
            gaps = places[partners] - places[ranks]
            usable = (reach <= gaps) & (gaps <= 2 * reach)
            if (
                usable.sum() < _FEWEST_PAIRS
                or mean_r2(ranks[usable], partners[usable]) - unlinked < LINKED_R2
            ):
                break
        return cls(reach, min(_CHANCE * unlinked, _MOST_BY_CHANCE))
