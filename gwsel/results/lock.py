"""One writer at a time for an output prefix."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from gwsel.errors import InputError

_HELD: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


def _take(file: IO[str], path: Path) -> bool:
    """Lock the open file `path`. False if another run has it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        # Where flock is built on fcntl, a lock that is held may show as a lack of permission.
        return False
    except OSError:
        # A file system without locks. Each kind says so with a code of its own, such as Cray's 524.
        return True
    try:
        # The last holder may have removed the file between our opening and locking it.
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except OSError:
        return False


@contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold the lock file `path`, or else `wait` or refuse at once. The system frees it if the process is killed."""
    path = path.resolve()
    if path in _HELD.get():
        yield
        return
    while not _take(file := path.open("a"), path):
        file.close()
        if not wait:
            raise InputError(f"another run is writing {path.with_suffix('')}.*; wait for it, or change --out")
        time.sleep(0.1)
    with file:
        token = _HELD.set(_HELD.get() | {path})
        try:
            yield
        finally:
            _HELD.reset(token)
            path.unlink(missing_ok=True)
