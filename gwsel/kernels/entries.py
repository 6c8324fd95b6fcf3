"""The files of a kernel cache that many machines may write at once. All use of Numba's private classes is here.

Numba's own cache numbers its files through an index that it does not lock. Two processes that compile one kernel
for different CPUs or argument types can take the same number, and from then on one loads the other's code.
"""

import gc
import hashlib
import logging
import pickle
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.environment import Environment
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

_SEAL_BYTES = hashlib.sha256().digest_size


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
    """There is no index: a file's name follows from what it holds, and each file appears whole.

    A file starts with a digest of its name, its source and the rest of it, so that neither outdated nor
    damaged machine code is ever run.
    """

    def _name(self, key: Any) -> str:
        signature, machine, _ = key
        return f"{self.stem(machine)}.{_digest(signature)}.nbc"

    def stem(self, machine: Any) -> str:
        return f"{Path(self._index_name).stem}.{_digest((numba.__version__, llvmlite.__version__, machine))}"

    def _seal(self, name: str, payload: bytes) -> bytes:
        return hashlib.sha256(name.encode() + self._source_stamp + payload).digest()

    def read(self, name: str) -> bytes | None:
        content = Path(self._data_path(name)).read_bytes()
        seal, payload = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        return payload if seal == self._seal(name, payload) else None

    def save(self, key: Any, data: Any) -> None:
        name, payload = self._name(key), self._dump(tuple(map(_detach, data)))
        with self._open_for_write(self._data_path(name)) as file:
            file.write(self._seal(name, payload) + payload)

    def load(self, key: Any) -> Any:
        payload = self.read(self._name(key))
        return None if payload is None else pickle.loads(payload)


class SharedCache(FunctionCache):
    """The cache of one function, whose source has the digest `stamp`."""

    def __init__(self, function: Any, stamp: bytes) -> None:
        super().__init__(function)
        self._cache_file = _Entries(self.cache_path, self._impl.filename_base, stamp)

    def holds_any(self, machine: Any) -> bool:
        paths = Path(self.cache_path).glob(f"{self._cache_file.stem(machine)}.*.nbc")
        return any(self._cache_file.read(path.name) for path in paths)

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            # Numba's own first imports all that it could need to compile, which takes longer than a small fit.
            rtsys.initialize(arguments[1])
            if (loaded := self._load_overload(*arguments, **keywords)) is not None:
                return loaded
        except Exception as error:
            log.debug("Cannot load %s: %r", self, error)
        _announce()
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        try:
            super().save_overload(*arguments, **keywords)
        except Exception as error:
            # A home folder over its quota costs the next run a compilation, and this one nothing.
            log.debug("Cannot save %s: %r", self, error)
        # The compiler's garbage is in cycles. Left to pile up, it adds 40 MiB to a first fit.
        gc.collect(1)
