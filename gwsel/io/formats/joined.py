"""Several files, such as one a chromosome, as one matrix or as one stream of blocks of bounded size."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.genotypes.encode import blanked, copy_rows, join_rows, no_rows
from gwsel.genotypes.rows import Rows, settle, with_room, with_share
from gwsel.io.chromosomes import HUMAN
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


def _filled(sex: np.ndarray, other: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Where `sex` is unknown, that of an `other` file, which has the samples at `positions`, or -1."""
    return np.where((sex == 0) & (positions >= 0), other[positions], sex)


def _is_y(part: GenotypeSource) -> bool:
    """Whether all its variants are on Y. Most files show otherwise by their first one."""
    species = part.declared or HUMAN
    with closing(part.blocks(1, None, 0)) as blocks:
        if not all(species.on(table.CHROM, "Y").all() for table, _ in islice(blocks, 1)):
            return False
    return bool(species.on(part.listing().CHROM, "Y").all())


class JoinedSource(GenotypeSource):
    """The variants of each file in turn, over the samples that all of them hold, in the order of the first.

    A file for Y alone need not hold them all: the others have no calls there. `left_out` has the FID and IID of the
    samples that only some of the files hold.
    """

    def __init__(self, parts: list[GenotypeSource]) -> None:
        self.parts, self.declared = parts, parts[0].declared
        self.paths = list(dict.fromkeys(path for part in parts for path in part.paths))
        most = max(len(part.samples) for part in parts)
        needed = {
            id(part.samples): part.samples for part in parts if len(part.samples) == most or not _is_y(part)
        }
        first, tables = next(iter(needed.values())), {id(part.samples): part.samples for part in parts}
        positions = {key: _positions(table, first) for key, table in tables.items()}
        shared = np.ones(len(first), bool)
        for key, found in positions.items():
            if not (shared & (found >= 0)).any():
                name = tables[key].attrs["source"]
                raise InputError(f"{name} has no sample in common with the genotype files before it")
            shared &= (found >= 0) | (key not in needed)
        positions = {key: found[shared] for key, found in positions.items()}
        self._positions = [positions[id(part.samples)] for part in parts]
        self.samples = first[shared].reset_index(drop=True)
        for key, found in positions.items():
            self.samples["SEX"] = _filled(self.samples.SEX.to_numpy(), tables[key].SEX.to_numpy(), found)
        others = [tables[key][["FID", "IID"]].drop(found[found >= 0]) for key, found in positions.items()]
        self.left_out = pd.concat(others).drop_duplicates()
        if len(self.left_out):
            fewest = min(needed.values(), key=len)
            log.warning(
                "%d samples are not in every genotype file, and are left out; %s has the fewest, %d",
                *(len(self.left_out), fewest.attrs["source"], len(fewest)),
            )

    @property
    def sex(self) -> np.ndarray:
        sex = self.samples.SEX.to_numpy()
        for part, positions in zip(self.parts, self._positions, strict=True):
            if np.ndim(part._haploidy):
                sex = _filled(sex, part.sex, positions)
        return sex

    @cached_property
    def _listing(self) -> pd.DataFrame:
        tables = parallel(lambda part: part.listing(), self.parts)
        table = join_tables(tables)
        table.attrs["source"] = f"{tables[0].attrs['source']} and {len(tables) - 1} more"
        return table

    def narrow(self, chromosome: str, first: int, last: float) -> bool:
        return sum(part.narrow(chromosome, first, last) for part in self.parts) > 0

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
                    held, absent = self._samples_in(index, samples)
                    rows = _without(absent, partial(part.read, samples=held), own, calls)
                yield rows

        n_samples = len(self.samples if samples is None else samples)
        if len(used) > MOST_OPEN:
            return copy_rows(read_parts, (len(variants), n_samples))
        return join_rows(list(read_parts())) if len(used) else no_rows(n_samples)

    def _samples_in(self, index: int, samples: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray]:
        """The samples' positions in one file, or None if those are all in its own order; and a mask of the absent."""
        positions = self._positions[index] if samples is None else self._positions[index][samples]
        are_all = np.array_equal(positions, np.arange(len(self.parts[index].samples)))
        return None if are_all else positions.clip(0), positions < 0

    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        for index, part in list(enumerate(self.parts))[start // PLACES_A_FILE :]:
            first, (held, absent) = index * PLACES_A_FILE, self._samples_in(index, samples)
            for table, read in part.blocks(size, held, max(0, start - first)):
                yield table.set_axis(table.index + first), partial(_without, absent, read)


def _without(absent: np.ndarray, read: Reader, chosen: np.ndarray, calls: bool = False) -> Rows:
    return blanked(read(chosen, calls=calls), np.ones(len(chosen), bool), absent)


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
