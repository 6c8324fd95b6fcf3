"""Encoded genotypes: one row of bytes a variant."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np

from gwsel.genotypes.segments import Segment
from gwsel.genotypes.store import Block, PartialStore, Store
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources, granted, using

CHUNK_BYTES = 32 << 20
# A thread reads this much at a time, which stays in the CPU's cache until it is used.
READ_BYTES = 4 << 20
# Set aside for `distributed`, and for the messages on their way.
_CLIENT_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Rows:
    """Variants over the same samples: the rows `index` of `store`.

    `remainders` (rows of the store, groups, 2) are what rounding has taken from the mean of the dosages and from that
    of their squares, in each group of samples. Only dosages that were read `with_remainders` have any.
    """

    encoding: Encoding
    n_samples: int
    store: Store
    index: np.ndarray
    remainders: np.ndarray | None = None

    @classmethod
    def of(cls, encoding: Encoding, n_samples: int, segment: Segment) -> "Rows":
        return cls(encoding, n_samples, Store([segment]), np.arange(segment.n_rows))

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        """Join rows of one encoding over the same samples, without copying."""
        starts = np.cumsum([0, *(len(part.store) for part in parts)])
        index = np.concatenate([part.index + start for part, start in zip(parts, starts, strict=False)])
        store, remainders = Store([s for part in parts for s in part.store.segments]), None
        for part, start in zip(parts, starts, strict=False):
            if part.remainders is not None:
                if remainders is None:
                    remainders = np.zeros((len(store), *part.remainders.shape[1:]), np.float32)
                remainders[start : start + len(part.store)] = part.remainders
        return replace(parts[0], store=store, index=index, remainders=remainders)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def row_bytes(self) -> int:
        return self.encoding.row_bytes(self.n_samples)

    def take(self, variants: np.ndarray | slice) -> "Rows":
        """Some of the variants, in any order, without copying."""
        return Rows(self.encoding, self.n_samples, self.store, self.index[variants], self.remainders)

    def fetch(self, variants: np.ndarray | slice) -> Block:
        """Make a few variants readable by kernels."""
        return self.store.fetch(self.index[variants])

    def blocks(self) -> Iterator[tuple[slice, Block]]:
        """All the variants, in as few spans as bounded reads allow."""
        starts = [0]
        if not self.store.is_resident:
            step = max(1, READ_BYTES // self.row_bytes)
            starts += np.flatnonzero(self.store.is_absent(self.index))[step::step].tolist()
        for start, stop in zip(starts, [*starts[1:], len(self)], strict=True):
            yield slice(start, stop), self.fetch(slice(start, stop))

    def chunks(self, threads: int = 1) -> Iterator[slice]:
        """Spans of variants, each the work of one task."""
        n_chunks = threads * max(1, -(-len(self) * self.row_bytes // (CHUNK_BYTES * threads)))
        size = max(1, -(-len(self) // n_chunks))
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))


def with_room(room: int) -> AbstractContextManager[Resources]:
    """Let the rows that are read meanwhile fill this many bytes. Those that need more go to a temporary file."""
    return using(replace(granted(), room=room))


def with_share(part: int, whole: int) -> AbstractContextManager[Resources]:
    """`with_room` for one of several parts that will all be held at once."""
    return with_room(granted().room * part // max(whole, 1))


def settle(rows: Rows) -> Rows:
    """Let the rows use the memory set aside for them. With a cluster, this machine holds only working sets."""
    room = granted().room
    if granted().is_remote:
        rows, room = replace(rows, store=PartialStore(rows.store.segments)), room - _CLIENT_BYTES
    rows.store.occupy(room, rows.index)
    return rows
