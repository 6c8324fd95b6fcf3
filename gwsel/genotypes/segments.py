"""Runs of encoded rows, one row a variant: in memory, or in a file."""

import io
import mmap
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gwsel.caching import cached_property
from gwsel.kernels.encoding import SLACK

# macOS refuses a single read or write of over 2 GiB.
MOST_BYTES_AT_ONCE = 1 << 30
_COPIED_BYTES = 4 << 20


class _File(io.FileIO):
    """A file that closes, without a warning, when the last segment in it goes."""

    def __del__(self) -> None:
        self.close()


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"{tempfile.gettempdir()}: a temporary file of genotypes cannot be written there "
            f"({error.strerror}); free some space, or set TMPDIR to another folder"
        ) from error


class MemorySegment:
    """Rows in memory. Threads may `write` different rows at once."""

    def __init__(self, n_rows: int, row_bytes: int) -> None:
        self.n_rows, self.row_bytes = n_rows, row_bytes
        self.array = np.empty(n_rows * row_bytes + SLACK, np.uint8)[:-SLACK].reshape(n_rows, row_bytes)

    def write(self, start: int, rows: np.ndarray) -> None:
        self.array[start : start + len(rows)] = rows

    def read(self, start: int, out: np.ndarray) -> None:
        out[:] = self.array[start : start + len(out)]

    def addresses(self) -> np.ndarray:
        return self.array.ctypes.data + self.row_bytes * np.arange(self.n_rows)


class FileSegment:
    """Rows that follow one another in a file, from `offset` on. A temporary file has no `path`."""

    def __init__(
        self, file: io.FileIO, offset: int, n_rows: int, row_bytes: int, path: Path | None = None
    ) -> None:
        self.file, self.offset, self.n_rows, self.row_bytes, self.path = file, offset, n_rows, row_bytes, path

    @classmethod
    def open(cls, path: Path, offset: int, n_rows: int, row_bytes: int) -> "FileSegment":
        return cls(_File(str(path)), offset, n_rows, row_bytes, path.resolve())

    @classmethod
    def temporary(cls, n_rows: int, row_bytes: int) -> "FileSegment":
        """In a file that has no name, and vanishes with the process."""
        with _naming_the_folder(), tempfile.TemporaryFile() as file:
            return cls(_File(os.dup(file.fileno()), "r+"), 0, n_rows, row_bytes)

    def write(self, start: int, rows: np.ndarray) -> None:
        data, position = np.ascontiguousarray(rows).reshape(-1).data, self.offset + start * self.row_bytes
        with _naming_the_folder():
            while data:
                written = os.pwrite(self.file.fileno(), data[:MOST_BYTES_AT_ONCE], position)
                data, position = data[written:], position + written

    def read(self, start: int, out: np.ndarray) -> None:
        data, position = out.data.cast("B"), self.offset + start * self.row_bytes
        while data:
            if not (count := os.preadv(self.file.fileno(), [data[:MOST_BYTES_AT_ONCE]], position)):
                raise OSError(f"{self.path} became shorter while it was being read")
            data, position = data[count:], position + count

    def announce(self, start: int, n_rows: int) -> None:
        """Let the system read these rows ahead, while the caller computes."""
        if hasattr(os, "posix_fadvise"):
            position = self.offset + start * self.row_bytes
            os.posix_fadvise(self.file.fileno(), position, n_rows * self.row_bytes, os.POSIX_FADV_WILLNEED)

    @cached_property
    def _mapped(self) -> tuple[np.ndarray, MemorySegment]:
        """The mapped file, and a copy of its last rows: reading past those could leave the mapping."""
        mapping = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        last = MemorySegment(min(self.n_rows, SLACK // self.row_bytes + 1), self.row_bytes)
        self.read(self.n_rows - last.n_rows, last.array)
        return np.frombuffer(mapping, np.uint8, offset=self.offset), last

    def addresses(self) -> np.ndarray:
        """Map the file. Its pages count as resident once they are touched."""
        if not self.n_rows:
            return np.zeros(0, np.int64)
        mapped, last = self._mapped
        starts = mapped.ctypes.data + self.row_bytes * np.arange(self.n_rows - last.n_rows)
        return np.concatenate([starts, last.addresses()])


class Spool:
    """One temporary file for the segments of many sources, which could not each keep a file open."""

    def __init__(self) -> None:
        self._file: io.FileIO | None = None
        self._size, self._lock = 0, threading.Lock()

    def take_in(self, segment: FileSegment) -> FileSegment:
        """A copy of the segment. Threads may call it at once."""
        n_rows, row_bytes = segment.n_rows, segment.row_bytes
        with self._lock:
            self._file = self._file or FileSegment.temporary(0, 0).file
            copy = FileSegment(self._file, self._size, n_rows, row_bytes)
            self._size += n_rows * row_bytes
        step = max(1, _COPIED_BYTES // row_bytes)
        for start in range(0, n_rows, step):
            rows = np.empty((min(step, n_rows - start), row_bytes), np.uint8)
            segment.read(start, rows)
            copy.write(start, rows)
        return copy


Segment = MemorySegment | FileSegment


def allocate(n_rows: int, row_bytes: int, room: int) -> Segment:
    """A place for decoded rows: memory if they fit in `room` bytes, else a nameless temporary file."""
    if n_rows * row_bytes <= room:
        return MemorySegment(n_rows, row_bytes)
    return FileSegment.temporary(n_rows, row_bytes)
