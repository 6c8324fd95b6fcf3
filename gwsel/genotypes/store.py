"""Which rows are in memory, and the reading of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.genotypes.segments import FileSegment, MemorySegment, Segment
from gwsel.runtime.resources import parallel

_HELD_AT_ONCE, _PAGE = 16 << 20, 4096


@dataclass(frozen=True)
class Block:
    """The addresses of some rows: valid while the block is referenced, and until the store's next `hold`."""

    addresses: np.ndarray
    owner: object


class Store:
    """Segments laid end to end, whose rows are numbered through. A row in a file is read each time that it is
    fetched, until `occupy` gives the store some memory.
    """

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments, self.row_bytes = tuple(segments), segments[0].row_bytes
        self.starts = np.cumsum([0, *(segment.n_rows for segment in segments)])
        # 0 for a row that is not in memory.
        self._addresses = np.zeros(self.starts[-1], np.int64)
        self._place(MemorySegment)
        self._open_cache(0)

    def __len__(self) -> int:
        return len(self._addresses)

    def _place(self, kind: type) -> None:
        for segment, start in zip(self.segments, self.starts, strict=False):
            if isinstance(segment, kind):
                self._addresses[start : start + segment.n_rows] = segment.addresses()
        self.is_resident = bool(self._addresses.all())

    def _open_cache(self, n_slots: int) -> None:
        self._cache, self._tenants = MemorySegment(n_slots, self.row_bytes), np.full(n_slots, -1)
        self._last_held, self._clock = np.zeros(len(self) if n_slots else 0, np.int64), 0

    def occupy(self, room: int, wanted: np.ndarray) -> None:
        """Use up to `room` bytes in all: map the files if they fit, and else cache the first `wanted` rows."""
        if len(self) * self.row_bytes <= room:
            return self._place(FileSegment)
        absent = wanted[self._addresses[wanted] == 0]
        self._open_cache(
            min(len(absent), max(0, room // self.row_bytes - int(np.count_nonzero(self._addresses))))
        )
        self.hold(absent[: len(self._tenants)])
        self.is_resident = bool(self._addresses[wanted].all())

    def hold(self, rows: np.ndarray) -> bool:
        """Cache these rows in place of those held longest ago; say if all fit. No task may be running."""
        if self.is_resident or not len(self._tenants):
            return self.is_resident
        self._clock += 1
        self._last_held[rows] = self._clock
        absent = np.unique(rows[self._addresses[rows] == 0])
        age = np.where(self._tenants < 0, -1, self._last_held[self._tenants])
        slots = np.sort(
            np.argsort(age, kind="stable")[: min(len(absent), np.count_nonzero(age < self._clock))]
        )
        leaving, arriving = self._tenants[slots], absent[: len(slots)]
        self._addresses[leaving[leaving >= 0]] = 0
        self._tenants[slots] = -1
        parts = np.array_split(np.arange(len(slots)), 1 + len(slots) * self.row_bytes // _HELD_AT_ONCE)
        parallel(lambda part: self._read(arriving[part], self._cache, slots[part]), parts)
        self._tenants[slots], self._addresses[arriving] = arriving, self._cache.addresses()[slots]
        return len(arriving) == len(absent)

    def reads(self, rows: np.ndarray) -> int:
        """About how many rows are read to `hold` these, which may repeat, and then to fetch each."""
        absent = rows[self.is_absent(rows)]
        fits = np.count_nonzero(np.bincount(rows)) <= len(self._tenants)
        return int(np.count_nonzero(np.bincount(absent))) if fits else len(absent)

    def is_absent(self, rows: np.ndarray) -> np.ndarray:
        return self._addresses[rows] == 0

    def fetch(self, rows: np.ndarray) -> Block:
        addresses = self._addresses[rows]
        if self.is_resident or addresses.all():
            return Block(addresses, self)
        absent = np.flatnonzero(addresses == 0)
        buffer = MemorySegment(len(absent), self.row_bytes)
        self._read(rows[absent], buffer, np.arange(len(absent)))
        addresses[absent] = buffer.addresses()
        return Block(addresses, (self, buffer))

    def copy(self, rows: np.ndarray) -> np.ndarray:
        """(rows, row bytes)."""
        buffer = MemorySegment(len(rows), self.row_bytes)
        self._read(rows, buffer, np.arange(len(rows)))
        return buffer.array

    def announce(self, rows: np.ndarray) -> None:
        """Start reading the stretch of file that holds these rows, if they fill most of it."""
        rows = rows[self.is_absent(rows)]
        for segment, start in zip(self.segments, self.starts, strict=False):
            inside = rows[(start <= rows) & (rows < start + segment.n_rows)] - start
            if isinstance(segment, FileSegment) and len(inside) and np.ptp(inside) < 2 * len(inside):
                segment.announce(inside.min(), np.ptp(inside) + 1)

    def _read(self, rows: np.ndarray, target: MemorySegment, slots: np.ndarray) -> None:
        runs = list(self._runs(rows, slots))
        # A disk serves scattered rows many times faster if it is asked for them all at once.
        for segment, start, _, count in runs if self.row_bytes >= _PAGE else ():
            if len(runs) > 1 and isinstance(own := self.segments[segment], FileSegment):
                own.announce(start, count)
        for segment, start, slot, count in runs:
            self.segments[segment].read(start, target.array[slot : slot + count])

    def _runs(self, rows: np.ndarray, slots: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
        """Rows that are neighbours both in a segment and in their slots take one read."""
        owners = np.searchsorted(self.starts, rows, side="right") - 1
        first = np.ones(len(rows), bool)
        first[1:] = (np.diff(rows) != 1) | (np.diff(slots) != 1) | (np.diff(owners) != 0)
        counts = np.diff(np.flatnonzero(first), append=len(rows))
        columns = (owners[first], (rows - self.starts[owners])[first], slots[first], counts)
        return zip(*(column.tolist() for column in columns), strict=True)


class PartialStore(Store):
    """A store of which this machine needs only a part: it reads no row until that row is asked for."""

    def occupy(self, room: int, wanted: np.ndarray) -> None:
        absent = self.is_absent(np.arange(len(self)))
        free = room // self.row_bytes - int(np.count_nonzero(~absent))
        self._open_cache(max(0, min(free, int(np.count_nonzero(absent[wanted])))))

    def write(self, rows: np.ndarray, data: np.ndarray) -> None:
        for segment, start, slot, count in self._runs(rows, np.arange(len(rows))):
            self.segments[segment].write(start, data[slot : slot + count])


class PatchedStore(Store):
    """A `base` store in which the `rows` are replaced by those at the `slots` of a `patch`. It is only for reading."""

    def __init__(self, base: Store, rows: np.ndarray, patch: Segment, slots: np.ndarray) -> None:
        self.base, self.patch, self.is_resident = base, Store([patch]), base.is_resident
        self._slots = np.full(len(base), -1)
        self._slots[rows] = slots

    def __getattr__(self, name: str) -> Any:
        return getattr(self.base, name)

    def hold(self, rows: np.ndarray) -> bool:
        return self.base.hold(rows)

    def fetch(self, rows: np.ndarray) -> Block:
        block, slots = self.base.fetch(rows), self._slots[rows]
        patched = self.patch.fetch(slots[slots >= 0])
        block.addresses[slots >= 0] = patched.addresses
        return Block(block.addresses, (block, patched))
