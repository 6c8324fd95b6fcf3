"""Several files, such as one a chromosome, as one matrix or as one stream of blocks of bounded size."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import copy_rows, join_rows, no_rows
from gwsel.genotypes.rows import Rows, settle, with_room, with_share
from gwsel.io.formats.source import Blocks, GenotypeSource, Reader, join_tables
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import parallel

log = logging.getLogger(__name__)

# The rows of more files than this are copied together. Each may hold four files open, and macOS allows 256.
MOST_OPEN = 48
# In `blocks`, each file's places start this far after those of the last, so that a file is found at once.
PLACES_A_FILE = 1 << 40


def _positions(part: pd.DataFrame, samples: pd.DataFrame) -> np.ndarray:
    """Where each of `samples` is in `part`, or -1."""
    ids = [name for name in ("FID", "IID", "SID") if name in part and name in samples]
    if part[ids].equals(samples[ids]):
        return np.arange(len(samples))
    for table, other in ((part, samples), (samples, part)):
        if table.duplicated(ids).any():
            raise InputError(
                f"{table.attrs['source']} tells samples apart by SID, but {other.attrs['source']} has none"
            )
    return pd.MultiIndex.from_frame(part[ids]).get_indexer(pd.MultiIndex.from_frame(samples[ids]))


class JoinedSource(GenotypeSource):
    """The variants of each file in turn, over the samples that all of them hold, in the order of the first.

    `n_left_out` counts the samples that only some of the files hold.
    """

    def __init__(self, parts: list[GenotypeSource]) -> None:
        self.parts = parts
        self.paths = list(dict.fromkeys(path for part in parts for path in part.paths))
        first, tables = parts[0].samples, {id(part.samples): part.samples for part in parts}
        positions = {key: _positions(table, first) for key, table in tables.items()}
        shared = np.ones(len(first), bool)
        for key, found in positions.items():
            shared &= found >= 0
            if not shared.any():
                name = tables[key].attrs["source"]
                raise InputError(f"{name} has no sample in common with the genotype files before it")
        positions = {key: found[shared] for key, found in positions.items()}
        self._positions = [positions[id(part.samples)] for part in parts]
        self.samples = first[shared].reset_index(drop=True)
        others = [tables[key][["FID", "IID"]].drop(found) for key, found in positions.items()]
        self.n_left_out = len(pd.concat(others).drop_duplicates())
        if self.n_left_out:
            fewest = min((part.samples for part in parts), key=len)
            log.warning(
                "%d samples are not in every genotype file, and are left out; %s has the fewest, %d",
                *(self.n_left_out, fewest.attrs["source"], len(fewest)),
            )

    @cached_property
    def _listing(self) -> pd.DataFrame:
        tables = parallel(lambda part: part.listing(), self.parts)
        table = join_tables(tables)
        table.attrs["source"] = f"{tables[0].attrs['source']} and {len(tables) - 1} more"
        return table

    def listing(self) -> pd.DataFrame:
        return self._listing

    @property
    def encoding(self) -> Encoding:
        return min(part.encoding for part in self.parts)

    @property
    def stores_calls(self) -> bool:
        return any(part.stores_calls for part in self.parts)

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None, calls: bool = False) -> Rows:
        starts = np.cumsum([0, *(len(part.listing()) for part in self.parts)])
        ends = np.searchsorted(variants, starts)
        used = np.flatnonzero(np.diff(ends)).tolist()

        def read_parts() -> Iterator[Rows]:
            for index in used:
                part, own = self.parts[index], variants[ends[index] : ends[index + 1]] - starts[index]
                with with_share(len(own), len(variants)):
                    rows = part.read(own, self._samples_in(index, samples), calls)
                yield rows

        n_samples = len(self.samples if samples is None else samples)
        if len(used) > MOST_OPEN:
            return copy_rows(read_parts, (len(variants), n_samples))
        return join_rows(list(read_parts())) if len(used) else no_rows(n_samples)

    def _samples_in(self, index: int, samples: np.ndarray | None) -> np.ndarray | None:
        """The positions of the samples in one file, or None if those are all, in its own order."""
        positions = self._positions[index] if samples is None else self._positions[index][samples]
        return None if np.array_equal(positions, np.arange(len(self.parts[index].samples))) else positions

    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        for index, part in list(enumerate(self.parts))[start // PLACES_A_FILE :]:
            first, own = index * PLACES_A_FILE, self._samples_in(index, samples)
            for table, read in part.blocks(size, own, max(0, start - first)):
                yield table.set_axis(table.index + first), read


def files_of(source: GenotypeSource) -> list[GenotypeSource]:
    return source.parts if isinstance(source, JoinedSource) else [source]


def places_of(files: range) -> range:
    """Those of all the variants in a run of a source's files."""
    return range(files.start * PLACES_A_FILE, files.stop * PLACES_A_FILE)


def stream(
    source: GenotypeSource, size: int, samples: np.ndarray | None = None, places: range | None = None
) -> Iterator[tuple[pd.DataFrame, Reader]]:
    """The `source.blocks` that hold these `places`, or all. The rows are over `samples`, and in memory.

    Unlike `source.variants`, `.encoding` and `.chromosome_set`, this never lists the whole source.
    """
    places = places_of(range(len(files_of(source)))) if places is None else places

    def settled(read: Reader, chosen: np.ndarray, calls: bool = False) -> Rows:
        with with_room(size * len(source.samples)):
            return settle(read(chosen, calls))

    with closing(source.blocks(size, samples, places.start)) as blocks:
        for table, read in blocks:
            if table.index[0] >= places.stop:
                return
            yield table.iloc[: places.stop - table.index[0]], partial(settled, read)
