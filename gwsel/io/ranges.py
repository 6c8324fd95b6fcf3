"""Ranges of positions, as PLINK's `--extract range` takes them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.tables import Table, frame_table, is_path, read_table
from gwsel.runtime.options.genotypes import as_list

_CHROMOSOMES = ("CHROM", "CHR", "CHROMOSOME", "SEQNAMES")
_COLUMNS = (_CHROMOSOMES, ("START", "FROM", "BP1", "POS1"), ("END", "STOP", "TO", "BP2", "POS2"))


@dataclass(frozen=True)
class Ranges:
    """Arrays with one entry a range. Positions count from 1, and both ends are inside."""

    chromosomes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def hold(self, variants: pd.DataFrame, species: ChromosomeSet) -> np.ndarray:
        """Mask of the variants, by their CHROM and POS, that lie in any range."""
        theirs, ours = species.sequences(self.chromosomes), species.sequences(variants.CHROM)
        positions, inside = variants.POS.to_numpy(), np.zeros(len(variants), bool)
        for name in set(pd.unique(theirs)).intersection(pd.unique(ours)):
            own = ours == name
            starts = np.sort(self.starts[theirs == name])
            ends = np.sort(self.ends[theirs == name])
            # More ranges have begun there than have ended.
            inside[own] = starts.searchsorted(positions[own], "right") > ends.searchsorted(positions[own])
        return inside


def read_ranges(given: Any) -> Ranges:
    """From files, DataFrames, or rows such as ("6", 28_000_000, 34_000_000)."""
    sources = as_list(given)
    if not sources or not all(is_path(each) or isinstance(each, pd.DataFrame) for each in sources):
        sources = [pd.DataFrame(given if np.ndim(given) == 2 else [given])]
    return Ranges(*map(np.concatenate, zip(*map(_ranges_in, sources), strict=True)))


def _ranges_in(source: Any) -> tuple[np.ndarray, ...]:
    if is_path(source):
        table = read_table(source, _CHROMOSOMES, headerless="columns")
    else:
        table = frame_table(source, "the table of ranges")
    if not table.find(*_CHROMOSOMES):
        if len(table.columns) < 3:
            raise InputError(f"{table.source} needs a chromosome, a start and an end on each line")
        table = replace(table, columns=[*(names[0] for names in _COLUMNS), *table.columns[3:]])
    chromosome, start, end = (table.find(*names) or names[0] for names in _COLUMNS)
    chromosomes, starts, ends = table.text(chromosome), _positions(table, start), _positions(table, end)
    table.refuse(chromosomes == "", chromosome, "but a range needs a chromosome")
    table.refuse(ends < starts, end, "which is before the start")
    return chromosomes, starts, ends


def _positions(table: Table, name: str) -> np.ndarray:
    positions = table.numbers(name, required=True)
    table.refuse(positions % 1 != 0, name, "but a position is a whole number of base pairs")
    return positions
