"""Regions: the stretches of the genome that the signals' LD covers, whose variants are fine-mapped together."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from gwsel.ld.genome import Genome
from gwsel.ld.linkage import LINKED_R2, Window

# A region's work grows with the square of its signals. One with more is cut, unless that would part this r².
_MOST_SIGNALS, _UNCUT_R2 = 5, 0.5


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
