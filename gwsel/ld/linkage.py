"""How far linkage disequilibrium reaches: in a cohort, and around each signal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import pair_r2, window_r2

LINKED_R2 = 0.1
# A cohort's reach is the first of these distances, in base pairs, at which the mean r² is below `LINKED_R2`.
_REACHES = (250_000, 500_000, 1_000_000, 1_500_000, 2_000_000, 3_000_000, 4_000_000, 5_000_000)
_PAIRS, _FEWEST_PAIRS = 400, 20
# Two unlinked variants reach 20 times their mean r² about once in 100,000 pairs.
_CHANCE, _MOST_BY_CHANCE = 20, 0.3
# A window starts with at least this many variants on either side.
_FEWEST = 50
# A side doubles while a variant in its outer quarter has this r², but only so many times.
FAR_REACHING_R2, _MOST_DOUBLINGS = 0.3, 4
_AT_ONCE = 32
# Proxies are looked for within reach, but among at most this many variants on either side.
PROXY_R2, _MOST_PROXIES = 0.8, 1000


@dataclass(frozen=True)
class Linkage:
    """How far LD extends in a cohort, in base pairs, and the mean r² of `unlinked` variants.

    Both are small in a large outbred cohort, and large among relatives or in a population with few founders.
    """

    reach: int
    unlinked: float = 0.0

    @property
    def chance(self) -> float:
        return min(_CHANCE * self.unlinked, _MOST_BY_CHANCE)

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
        return cls(reach, unlinked)


@dataclass(frozen=True)
class Window:
    """The `variants` (k,) around a `signal`, in the genome's order, and their `r2` (k,) with it."""

    signal: int
    variants: np.ndarray
    r2: np.ndarray

    def r2_of(self, genome: Genome, variants: np.ndarray) -> np.ndarray:
        """NaN for those outside the window."""
        places = genome.ranks[variants] - genome.ranks[self.variants[0]]
        return np.where((places >= 0) & (places < len(self.r2)), self.r2.take(places, mode="clip"), np.nan)


def usual_sides(genome: Genome, signals: np.ndarray, reach: int) -> np.ndarray:
    """(signals, 2): how many variants lie within twice the cohort's `reach` before and after each."""
    return genome.sides(signals, 2 * reach)


def windows_around(matrix: Matrix, genome: Genome, signals: np.ndarray, sides: np.ndarray) -> list[Window]:
    """With these `sides` (signals, 2), and further where strong LD goes on."""
    ranks, sides, windows = genome.ranks[signals], np.maximum(sides, _FEWEST), {}
    waiting = np.argsort(ranks)
    for _ in range(1 + _MOST_DOUBLINGS):
        ends = genome.around(signals, sides)
        goes_on = np.zeros(sides.shape, bool)
        for part in np.array_split(waiting, 1 + len(waiting) // _AT_ONCE):
            rows = window_r2(matrix, genome.order, np.column_stack([ranks[part], ends[part]]))
            for index, row in zip(part, rows, strict=True):
                (start, stop), (before, after) = ends[index], sides[index] // 4
                r2 = row[: stop - start].copy()
                windows[index] = Window(int(signals[index]), genome.order[start:stop], r2)
                goes_on[index] = np.array([r2[:before].max(), r2[-after:].max()]) >= FAR_REACHING_R2
        goes_on &= ends != genome.around(signals, sides + 1)
        sides, waiting = sides * (1 + goes_on), waiting[goes_on[waiting].any(axis=1)]
    return [windows[index] for index in range(len(signals))]


def find_proxies(matrix: Matrix, genome: Genome, signals: np.ndarray, reach: int) -> pd.DataFrame:
    """Rows `variant`, `signal`, `r2`: each variant that could stand for one of `signals`, with its best."""
    ends = genome.around(signals, np.clip(genome.sides(signals, reach), _FEWEST, _MOST_PROXIES))
    r2 = window_r2(matrix, genome.order, np.column_stack([genome.ranks[signals], ends]))
    rows, offsets = np.nonzero(r2 >= PROXY_R2)
    pairs = {
        "variant": genome.order[ends[rows, 0] + offsets],
        "signal": signals[rows],
        "r2": r2[rows, offsets],
    }
    return pd.DataFrame(pairs).sort_values("r2", ascending=False, kind="stable").drop_duplicates("variant")
