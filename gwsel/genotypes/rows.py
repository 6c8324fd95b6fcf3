"""Where encoded genotypes lie: one row of bytes a variant, in memory or in files."""

import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gwsel.kernels.encoding import SLACK, Encoding

CHUNK_BYTES = 32 << 20


@dataclass(frozen=True)
class Block:
    """The addresses of some rows. They are valid for as long as the block is referenced."""

    addresses: np.ndarray
    owner: object


class MemorySegment:
    """Rows in memory. Threads may `write` different rows at once."""

    def __init__(self, n_rows: int, row_bytes: int) -> None:
        self.n_rows, self.row_bytes = n_rows, row_bytes
        self.array = np.empty(n_rows * row_bytes + SLACK, np.uint8)[:-SLACK].reshape(n_rows, row_bytes)

    def write(self, start: int, rows: np.ndarray) -> None:
        self.array[start : start + len(rows)] = rows

    def addresses(self) -> np.ndarray:
        return self.array.ctypes.data + self.row_bytes * np.arange(self.n_rows)


class FileSegment:
    """Rows that follow one another in a file, from `offset` on."""

    def __init__(self, file: BinaryIO, offset: int, n_rows: int, row_bytes: int) -> None:
        self.file, self.offset, self.n_rows, self.row_bytes = file, offset, n_rows, row_bytes

    @classmethod
    def open(cls, path: Path, offset: int, n_rows: int, row_bytes: int) -> "FileSegment":
        return cls(path.open("rb", buffering=0), offset, n_rows, row_bytes)

    def __del__(self) -> None:
        self.file.close()

    def write(self, start: int, rows: np.ndarray) -> None:
        data, position = (
            memoryview(np.ascontiguousarray(rows)).cast("B"),
            self.offset + start * self.row_bytes,
        )
        while data:
            written = os.pwrite(self.file.fileno(), data, position)
            data, position = data[written:], position + written

    @cached_property
    def _mapped(self) -> tuple[np.ndarray, MemorySegment]:
        """The mapped file, and a copy of its last rows: reading past those could leave the mapping."""
        mapping = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        rows = np.frombuffer(mapping, np.uint8, self.n_rows * self.row_bytes, self.offset)
        rows = rows.reshape(self.n_rows, self.row_bytes)
        last = MemorySegment(min(self.n_rows, SLACK // self.row_bytes + 1), self.row_bytes)
        last.write(0, rows[-last.n_rows :])
        return rows, last

    def addresses(self) -> np.ndarray:
        rows, last = self._mapped
        mapped = rows.ctypes.data + self.row_bytes * np.arange(self.n_rows - last.n_rows)
        return np.concatenate([mapped, last.addresses()])


Segment = MemorySegment | FileSegment


def allocate(n_rows: int, row_bytes: int, memory: int) -> Segment:
    """Room for decoded rows: memory if they take under half of the budget, else a nameless temporary file."""
    if n_rows * row_bytes <= memory // 2:
        return MemorySegment(n_rows, row_bytes)
    return FileSegment(tempfile.TemporaryFile(buffering=0), 0, n_rows, row_bytes)  # noqa: SIM115


@dataclass(frozen=True, eq=False)
class Rows:
    """Variants over the same samples. `index` counts rows through the segments, laid end to end."""

    encoding: Encoding
    n_samples: int
    segments: tuple[Segment, ...]
    index: np.ndarray

    @classmethod
    def of(cls, encoding: Encoding, n_samples: int, segment: Segment) -> "Rows":
        return cls(encoding, n_samples, (segment,), np.arange(segment.n_rows))

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        """Join rows of one encoding over the same samples, without copying."""
        sizes = [sum(segment.n_rows for segment in part.segments) for part in parts]
        starts = np.cumsum([0, *sizes[:-1]])
        index = np.concatenate([part.index + start for part, start in zip(parts, starts, strict=True)])
        return replace(parts[0], segments=tuple(s for part in parts for s in part.segments), index=index)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def row_bytes(self) -> int:
        return self.encoding.row_bytes(self.n_samples)

    def take(self, variants: np.ndarray | slice) -> "Rows":
        """Some of the variants, in any order, without copying."""
        return replace(self, index=self.index[variants])

    @cached_property
    def _addresses(self) -> np.ndarray:
        return np.concatenate([segment.addresses() for segment in self.segments])[self.index]

    def fetch(self, variants: np.ndarray | slice) -> Block:
        """Make some variants readable by kernels. Ask for no more than a chunk at a time."""
        return Block(self._addresses[variants], self)

    def chunks(self, threads: int = 1) -> Iterator[slice]:
        """Spans of variants, each the work of one task."""
        n_chunks = threads * max(1, -(-len(self) * self.row_bytes // (CHUNK_BYTES * threads)))
        size = max(1, -(-len(self) // n_chunks))
        return (slice(start, min(start + size, len(self))) for start in range(0, len(self), size))
