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
from numba.core.environment import Environment
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)


@cache
def _sources() -> bytes:
    """A kernel holds the code of those that it calls, so a change to any file here outdates them all."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


@cache
def _announce() -> None:
    log.info("Compiling kernels for this CPU, which takes up to a minute. Later runs reuse them")


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _environment(name: str, constants: list[object]) -> Environment:
    environment = Environment({})
    environment.env_name, environment.consts[:] = name, constants
    return environment


class _Detached:
    """A callee's environment, pickled without its module's globals, which no compiled code reads.

    To load those is to import much of Numba's compiler, which takes a twentieth of a small fit.
    """

    def __init__(self, environment: Environment) -> None:
        self.arguments = (environment.env_name, list(environment.consts))

    def __reduce__(self) -> tuple[Any, ...]:
        return _environment, self.arguments


def _detach(part: object) -> object:
    if isinstance(part, tuple) and all(isinstance(each, Environment) for each in part):
        return tuple(map(_Detached, part))
    return part


class _Entries(IndexDataCacheFile):
    """There is no index: a file's name follows from what it holds, and each file appears whole."""

    def _name(self, key: Any) -> str:
        signature, machine, _ = key
        return f"{self.stem(machine)}.{_digest(signature)}.nbc"

    def stem(self, machine: Any) -> str:
        return f"{Path(self._index_name).stem}.{_digest((numba.__version__, machine))}"

    def holds_any(self, machine: Any) -> bool:
        paths = Path(self._cache_path).glob(f"{self.stem(machine)}.*.nbc")
        return any(self._load_data(path.name)[0] == self._source_stamp for path in paths)

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), (self._source_stamp, tuple(map(_detach, data))))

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


def is_cached(dispatcher: Any) -> bool:
    """Whether a kernel is on disk for this CPU."""
    machine = dispatcher.targetctx.codegen().magic_tuple()
    return isinstance(dispatcher._cache, _SharedCache) and dispatcher._cache._cache_file.holds_any(machine)
