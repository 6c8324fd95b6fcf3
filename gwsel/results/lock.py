"""One writer at a time for an output prefix."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from gwsel.errors import InputError

_HELD: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())
# Some cluster file systems are mounted without locks.
_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file `path`, or refuse at once. The system frees it if the process is killed."""
    path = path.resolve()
    if path in _HELD.get():
        yield
        return
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file between our opening and locking it.
            is_ours = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except OSError as error:
            is_ours = error.errno in _UNSUPPORTED
        if not is_ours:
            raise InputError(f"another run is writing {path.with_suffix('')}.*; wait for it, or change --out")
        token = _HELD.set(_HELD.get() | {path})
        try:
            yield
        finally:
            _HELD.reset(token)
            path.unlink(missing_ok=True)
