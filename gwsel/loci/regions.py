"""Regions: the stretches of the genome that the signals' LD covers, whose variants are fine-mapped together."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import FAR_REACHING_R2, LINKED_R2, Window
from gwsel.ld.r2 import cross_r2

# A region's work grows with the square of its signals. One with more is cut, unless that would part this r².
_MOST_SIGNALS, _UNCUT_R2 = 5, 0.5


@dataclass(frozen=True)
class Region:
    """Neighbouring `variants` in the genome's order, and the `windows` of the signals among them.

    LD may have joined several such stretches, and `strays` that lie apart from them all, each with its signal.
    """

    variants: np.ndarray
    windows: list[Window]
    strays: dict[int, int] = field(default_factory=dict)

    def nearest_signals(self, genome: Genome) -> np.ndarray:
        """For each variant, the signal that it is most linked to, or else closest to."""
        best, chosen = np.full(len(self.variants), -np.inf), self.variants
        for window in self.windows:
            r2 = window.r2_of(genome, self.variants)
            distance = np.abs(genome.ranks[self.variants] - genome.ranks[window.signal])
            claims = np.where(r2 >= LINKED_R2, r2 + (distance == 0), -distance)
            chosen, best = np.where(claims > best, window.signal, chosen), np.maximum(claims, best)
        if self.strays:
            chosen[np.isin(self.variants, list(self.strays))] = list(self.strays.values())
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


def joined_by_ld(matrix: Matrix, genome: Genome, regions: list[Region], rivals: np.ndarray) -> list[Region]:
    """One block's `regions`, with those of its variants `rivals` that are linked to a signal which no map puts near.

    They lie on another scaffold, or one of the two has no position. Regions that are linked so become one.
    """
    signals = np.array([window.signal for region in regions for window in region.windows])
    owners = np.repeat(np.arange(len(regions)), [len(region.windows) for region in regions])
    is_mapped = genome.located[signals, None] & genome.located[rivals]
    is_apart = ~is_mapped | (genome.chromosomes[signals, None] != genome.chromosomes[rivals])
    if not len(rivals := rivals[kept := is_apart.any(axis=0)]):
        return regions
    from scipy.sparse.csgraph import connected_components

    r2 = cross_r2(matrix, signals, rivals) * is_apart[:, kept]
    hosts, homes, links = r2.argmax(axis=0), np.full(len(rivals), -1), np.eye(len(regions), dtype=bool)
    for number, region in enumerate(regions):
        homes[np.isin(rivals, region.variants)] = number
    is_stray = (homes < 0) & (r2.max(axis=0) >= FAR_REACHING_R2)
    homes[is_stray] = owners[hosts[is_stray]]
    ones, others = np.nonzero(r2 >= FAR_REACHING_R2)
    links[owners[ones], homes[others]] = True
    count, groups = connected_components(links, directed=False)

    def whole(group: int) -> Region:
        parts, own = list(compress(regions, groups == group)), is_stray & (groups[homes] == group)
        variants = np.concatenate([*(part.variants for part in parts), rivals[own]])
        strays = dict(zip(rivals[own].tolist(), signals[hosts[own]].tolist(), strict=True))
        return Region(variants, [window for part in parts for window in part.windows], strays)

    return [whole(group) for group in range(count)]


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
