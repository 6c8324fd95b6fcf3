"""The order of the variants along the genome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, NOT_AUTOSOMES

# Chromosomes that start in the same one of this many parts of the genome share a block.
_MOST_BLOCKS = 64
# A variant without a position is located by its neighbours in the file if they are within this many base pairs.
_WIDEST_BRACKET = 5_000_000


@dataclass(frozen=True)
class Genome:
    """All arrays are (p,), and all but `order` are indexed by variant.

    chromosomes: a code for each chromosome, or -1 for the unknown one, 0.
    placed:      whether the variant has a position.
    located:     whether it is placed, or lies in the file between two placed variants that are close.
    anchors:     its position, or else that of the last placed variant before it in the file.
    order:       the variants by chromosome and anchor.
    on_scaffold: whether its chromosome may be a piece of a real one: it has no usual name, or is one of very many.
    """

    chromosomes: np.ndarray
    placed: np.ndarray
    located: np.ndarray
    anchors: np.ndarray
    order: np.ndarray
    on_scaffold: np.ndarray

    @classmethod
    def of(cls, variants: pd.DataFrame) -> "Genome":
        codes, spellings = pd.factorize(variants["CHROM"])
        names = ALL_NUMBERS_AUTOSOMES.names(spellings)
        chromosomes = np.where(names == "0", -1, pd.factorize(names)[0])[codes]
        positions, in_file = variants["POS"].to_numpy(), np.argsort(chromosomes, kind="stable")
        placed = (positions > 0) & (chromosomes >= 0)
        before, after = (
            _last_known(positions * placed, chromosomes, way) for way in (in_file, in_file[::-1])
        )
        located = (before > 0) & (before <= after) & (after - before <= _WIDEST_BRACKET)
        is_usual = np.array(
            [(name.isdecimal() and len(names) <= _MOST_BLOCKS) or name in NOT_AUTOSOMES for name in names],
            bool,
        )
        order = np.lexsort((before, chromosomes))
        return cls(chromosomes, placed, located, before, order, ~is_usual[codes] & (chromosomes >= 0))

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each variant's place in `order`."""
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(ranks))
        return ranks

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Anchors on one axis, in base pairs. On it, different chromosomes are very far apart."""
        return (self.chromosomes.astype(np.int64) << 40) + np.minimum(self.anchors, 1 << 39)

    @cached_property
    def blocks(self) -> np.ndarray:
        """A number from 0 for each chromosome, or for each run of small ones such as scaffolds."""
        starts = np.searchsorted(self.chromosomes[self.order], self.chromosomes)
        parts = starts * _MOST_BLOCKS // len(starts)
        return (np.cumsum(np.bincount(parts) > 0) - 1)[parts]

    def sides(self, variants: np.ndarray, distance: int) -> np.ndarray:
        """(k, 2): how many variants lie within `distance` base pairs before and after each, if it is located."""
        bounds = self.coordinates[variants, None] + [-distance, distance + 1]
        near = np.searchsorted(self.coordinates, bounds, sorter=self.order)
        return np.abs(near - self.ranks[variants, None] - [0, 1]) * self.located[variants, None]

    def around(self, variants: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """(k, 2): the ranks at which these `sides` (k, 2) of each variant start and stop, within its chromosome."""
        limits = np.searchsorted(
            self.chromosomes, self.chromosomes[variants, None] + [0, 1], sorter=self.order
        )
        return np.clip(self.ranks[variants, None] + [0, 1] + sides * [-1, 1], limits[:, :1], limits[:, 1:])

    def sorted(self, variants: np.ndarray) -> np.ndarray:
        return self.order[np.sort(self.ranks[variants])]


def _last_known(positions: np.ndarray, chromosomes: np.ndarray, way: np.ndarray) -> np.ndarray:
    """Walking the variants in the order `way`, the last position above 0 on the same chromosome, or 0."""
    resets = (positions[way] > 0) | (np.diff(chromosomes[way], prepend=-2) != 0)
    known = np.empty_like(positions)
    known[way] = positions[way[np.maximum.accumulate(np.where(resets, np.arange(len(way)), 0))]]
    return known
