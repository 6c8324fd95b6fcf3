"""What each machine of a cluster keeps of the genotypes, and what a worker does with it."""

import os
import pickle
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from gwsel import __version__
from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.genotypes.passes import Pass, sweep
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import FileSegment, Segment, allocate
from gwsel.genotypes.store import PartialStore
from gwsel.kernels.encoding import Encoding
from gwsel.runtime import allocation
from gwsel.runtime.resources import Resources, using


@dataclass(frozen=True)
class Origin:
    """Where another machine finds a segment. Without a `path` it was decoded, and its rows must be sent."""

    n_rows: int
    path: Path | None = None
    offset: int = 0
    stamp: tuple[int, int] | None = None

    @classmethod
    def of(cls, segment: Segment) -> "Origin":
        if isinstance(segment, FileSegment) and segment.path:
            return cls(segment.n_rows, segment.path, segment.offset, _stamp(segment))
        return cls(segment.n_rows)

    def open(self, row_bytes: int, room: int) -> Segment:
        if self.path is None:
            return allocate(self.n_rows, row_bytes, room)
        need = f"{self.path}: every worker must have this file at this path, but on {os.uname().nodename}"
        try:
            segment = FileSegment.open(self.path, self.offset, self.n_rows, row_bytes)
        except OSError as error:
            raise InputError(f"{need}: {error.strerror}") from None
        if _stamp(segment) != self.stamp:
            raise InputError(f"{need} it has another size or date")
        return segment


def _stamp(segment: FileSegment) -> tuple[int, int]:
    status = os.fstat(segment.file.fileno())
    return status.st_size, int(status.st_mtime)


@dataclass(frozen=True, eq=False)
class Holding:
    """A worker's rows, of which `room` bytes stay in memory between passes. It lives as the result of a task.

    It pickles without the rows, so Dask moves or spills it at no cost, and they are read again when needed.
    """

    encoding: Encoding
    n_samples: int
    origins: tuple[Origin, ...]
    room: int

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Holding, tuple(getattr(self, field.name) for field in fields(self))

    def __sizeof__(self) -> int:
        return min(self.room, self._bytes)

    @property
    def _bytes(self) -> int:
        return sum(origin.n_rows for origin in self.origins) * self.encoding.row_bytes(self.n_samples)

    @cached_property
    def store(self) -> PartialStore:
        row_bytes = self.encoding.row_bytes(self.n_samples)
        room = self.room if self._bytes <= self.room else 0
        store = PartialStore([origin.open(row_bytes, room) for origin in self.origins])
        store.occupy(self.room, np.arange(len(store)))
        return store

    @cached_property
    def lacks(self) -> np.ndarray:
        """For each row, whether it has yet to be sent."""
        return np.concatenate([np.full(origin.n_rows, origin.path is None) for origin in self.origins])


@dataclass(frozen=True)
class Capacity:
    """A worker's own `threads` and `memory`, and those of the `allocation` that it may share with others."""

    threads: int
    memory: int
    allocation: tuple[object, ...]
    allotted_cores: int
    allotted_memory: int


def describe_worker(version: str) -> Capacity:
    from distributed import get_worker

    if version != __version__:
        raise InputError(f"this is gwsel {version}, but a worker on {os.uname().nodename} has {__version__}")
    worker, memory = get_worker(), allocation.memory()
    limit = worker.memory_manager.memory_limit or memory
    return Capacity(worker.state.nthreads, limit, allocation.identity(), allocation.cores(), memory)


def receive_rows(holding: Holding, request: bytes) -> bytes:
    rows, data = pickle.loads(request)
    holding.store.write(rows, data)
    holding.lacks[rows] = False
    return b""


def use_rows(holding: Holding, request: bytes, kept: Any) -> bytes:
    """Pickled, the answer of what the worker has `kept` and the bytes that it swept; or else as `sweep_rows`.

    That is called with the store, in which its `rows` are held, and with the question.
    """
    (threads, question), store = pickle.loads(request), holding.store
    if len(lacking := np.unique(kept.rows[holding.lacks[kept.rows]])):
        return pickle.dumps(lacking)
    was_resident = store.is_resident
    with using(Resources(threads, holding.room)) as own:
        try:
            store.is_resident = store.hold(kept.rows)
            return pickle.dumps((kept(store, question), own.work["genotype bytes swept"]))
        finally:
            store.is_resident = was_resident


def sweep_rows(holding: Holding, request: bytes) -> bytes:
    """Pickled, the results of the passes that are asked for; or, as one array, the rows that must come first."""
    threads, parts = pickle.loads(request)
    wanted = np.unique(np.concatenate([index for index, *_ in parts]))
    if holding.lacks[wanted].any():
        return pickle.dumps(wanted[holding.lacks[wanted]])
    holding.store.hold(wanted)
    passes = [
        Pass(Rows(holding.encoding, holding.n_samples, holding.store, index.astype(np.int64)), *rest)
        for index, *rest in parts
    ]
    with using(Resources(threads, holding.room)):
        return pickle.dumps(sweep(passes))
