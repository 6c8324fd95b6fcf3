"""Regions: the stretches of the genome that the signals' LD covers, whose variants are fine-mapped together."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import LINKED_R2
from gwsel.ld.r2 import window_r2

# A window starts with at least this many variants on either side.
_FEWEST = 50
# A side doubles while a variant in its outer quarter has this r², but only so many times.
_FAR_REACHING_R2, _MOST_DOUBLINGS = 0.3, 4
_AT_ONCE = 32
# A region's work grows with the square of its signals. One with more is cut, unless that would part this r².
_MOST_SIGNALS, _UNCUT_R2 = 5, 0.5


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


@dataclass(frozen=True)
class Region:
    """Neighbouring `variants` in the genome's order, and the `windows` of the signals among them."""

    variants: np.ndarray
    windows: list[Window]

    def nearest_signals(self, genome: Genome) -> np.ndarray:
        """For each variant, the signal that it is most linked to, or else closest to."""
        best, chosen = np.full(len(self.variants), -np.inf), self.variants
        for window in self.windows:
            r2 = window.r2_of(genome, self.variants)
            distance = np.abs(genome.ranks[self.variants] - genome.ranks[window.signal])
            claims = np.where(r2 >= LINKED_R2, r2 + (distance == 0), -distance)
            chosen, best = np.where(claims > best, window.signal, chosen), np.maximum(claims, best)
        return chosen


def usual_sides(genome: Genome, signals: np.ndarray, reach: int) -> np.ndarray:
    """(signals, 2): how many variants lie within twice the cohort's `reach` before and after each."""
    bounds = genome.coordinates[signals, None] + [-2 * reach, 2 * reach + 1]
    near = np.searchsorted(genome.coordinates, bounds, sorter=genome.order)
    return np.abs(near - genome.ranks[signals, None] - [0, 1]) * genome.located[signals, None]


def windows_around(matrix: Matrix, genome: Genome, signals: np.ndarray, sides: np.ndarray) -> list[Window]:
    """With these `sides` (signals, 2), and further where strong LD goes on."""
    ranks, sides, windows = genome.ranks[signals], np.maximum(sides, _FEWEST), {}
    limits = np.searchsorted(
        genome.chromosomes, genome.chromosomes[signals, None] + [0, 1], sorter=genome.order
    )
    waiting = np.argsort(ranks)
    for _ in range(1 + _MOST_DOUBLINGS):
        ends = np.clip(ranks[:, None] + [0, 1] + sides * [-1, 1], limits[:, :1], limits[:, 1:])
        goes_on = np.zeros(sides.shape, bool)
        for part in np.array_split(waiting, 1 + len(waiting) // _AT_ONCE):
            rows = window_r2(matrix, genome.order, np.column_stack([ranks[part], ends[part]]))
            for index, row in zip(part, rows, strict=True):
                (start, stop), (before, after) = ends[index], sides[index] // 4
                r2 = row[: stop - start].copy()
                windows[index] = Window(int(signals[index]), genome.order[start:stop], r2)
                goes_on[index] = np.array([r2[:before].max(), r2[-after:].max()]) >= _FAR_REACHING_R2
        goes_on &= ends != limits
        sides, waiting = sides * (1 + goes_on), waiting[goes_on[waiting].any(axis=1)]
    return [windows[index] for index in range(len(signals))]


def regions_of(genome: Genome, windows: list[Window], loci: np.ndarray, blocks: np.ndarray) -> list[Region]:
    """The regions of one block's signals. Each variant lies in one of `loci` (p,) and `blocks` (p,).

    A signal claims all from the first to the last variant of its window that is linked to it or in its locus.
    Claims that overlap make one region, unless it would be too long. A variant of another block was tested against
    another residual.
    """

    def claim(window: Window) -> tuple[int, int, Window]:
        own = window.variants[(window.r2 >= LINKED_R2) | (loci[window.variants] == loci[window.signal])]
        return genome.ranks[own[0]], genome.ranks[own[-1]] + 1, window

    merged: list[tuple[int, int, list[Window]]] = []
    for start, stop, window in sorted(map(claim, windows), key=lambda each: each[0]):
        first, last, members = merged.pop() if merged and start < merged[-1][1] else (start, stop, [])
        merged.append((first, max(last, stop), [*members, window]))
    parts = (part for whole in merged for part in _cut(genome, *whole))
    stretches = ((genome.order[start:stop], members) for start, stop, members in parts)
    return [Region(each[blocks[each] == blocks[members[0].signal]], members) for each, members in stretches]


def _cut(genome: Genome, start: int, stop: int, windows: list[Window]) -> list[tuple[int, int, list[Window]]]:
    """The stretch of ranks from `start` to `stop` with these windows, in parts that little LD joins."""
    if len(windows) <= _MOST_SIGNALS:
        return [(start, stop, windows)]
    signals, across = genome.ranks[[each.signal for each in windows]], np.zeros(stop - start)
    for window, place in zip(windows, signals, strict=True):
        # The highest r² that a cut before each variant would part from this signal. Beyond its window there is none.
        first, last = np.clip(genome.ranks[window.variants[[0, -1]]], start, stop - 1)
        r2, place = window.r2_of(genome, genome.order[first : last + 1]), place - first
        before, after = np.maximum.accumulate(r2[:place]), np.maximum.accumulate(r2[:place:-1])[::-1]
        own = across[first - start + 1 : last - start + 1]
        np.maximum(own, np.concatenate([before, after]), out=own)
    between = np.arange(signals.min() + 1, signals.max() + 1)
    cut = int(between[across[between - start].argmin()])
    if across[cut - start] >= _UNCUT_R2:
        return [(start, stop, windows)]
    early, late = (list(compress(windows, side)) for side in (signals < cut, signals >= cut))
    return _cut(genome, start, cut, early) + _cut(genome, cut, stop, late)
