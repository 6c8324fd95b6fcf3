"""A cache of compiled kernels that many machines may write at once.

Numba's own numbers its files through an index that it does not lock. Two processes that compile one kernel
for different CPUs or argument types can take the same number, and from then on one loads the other's code.
"""

import hashlib
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)


@cache
def _sources() -> bytes:
    """A kernel holds the code of those that it calls, so a change to any file here outdates them all."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


@cache
def _announce() -> None:
    log.info("Compiling kernels for this CPU, which takes up to a minute. Later runs reuse them")


class _Entries(IndexDataCacheFile):
    """There is no index: a file's name follows from what it holds, and each file appears whole."""

    def _name(self, key: Any) -> str:
        signature, machine, _ = key
        digest = hashlib.sha256(repr((numba.__version__, signature, machine)).encode()).hexdigest()
        return f"{Path(self._index_name).stem}.{digest[:20]}.nbc"

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), (self._source_stamp, data))

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stamp, data = self._load_data(self._name(key))
            return data if stamp == self._source_stamp else None


class _SharedCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = (self._impl.locator.get_source_stamp(), _sources())
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports all that it could need to compile, which takes longer than a small fit.
        rtsys.initialize(target_context)
        loaded = self._load_overload(sig, target_context)
        if loaded is None:
            _announce()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        # A home folder over its quota costs the next run a compilation, and this one nothing.
        with suppress(OSError):
            super().save_overload(sig, data)


def cached(dispatcher: Any) -> Any:
    """Keep what a `numba.njit` function compiles on disk, if any of Numba's folders is writable."""
    with suppress(RuntimeError):
        dispatcher._cache = _SharedCache(dispatcher.py_func)
    return dispatcher
