"""The files of a kernel cache that many machines may write at once. All use of Numba's private classes is here.

Numba's own cache numbers its files through an index that it does not lock. Two processes that compile one kernel
for different CPUs or argument types can take the same number, and from then on one loads the other's code. It also
ignores a folder that it cannot write, and so the kernels of a container or of a cluster's module.
"""

import gc
import hashlib
import logging
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.environment import Environment
from numba.core.runtime import rtsys

from gwsel.kernels.ahead import call_for_help
from gwsel.kernels.cache import folders, source_stamp, writable_folder

log = logging.getLogger(__name__)

_SEAL_BYTES = hashlib.sha256().digest_size


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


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


def compile_once_for_constants(dispatcher: Any) -> None:
    """Numba would compile a kernel again for each constant that another one passes it."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template([*map(numba.types.unliteral, kinds)], named)


class SharedCache(NullCache):
    """The cache of one function. There is no index: a file's name follows from what it holds, and it appears whole.

    A file starts with a digest of its name, its source and the rest of it, so that neither outdated nor damaged
    machine code is ever run.
    """

    def __init__(self, dispatcher: Any) -> None:
        self.function, self.context = dispatcher.py_func, dispatcher.targetctx
        self.source = Path(self.function.__code__.co_filename)
        self.stamp = source_stamp(self.source)

    def _stem(self) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        machine = _digest(versions, self.context.codegen().magic_tuple())
        return f"{self.source.stem}.{self.function.__name__}.{machine}"

    def _name(self, signature: Any) -> str:
        return f"{self._stem()}.{_digest(signature)}.nbc"

    def _seal(self, name: str, payload: bytes) -> bytes:
        return hashlib.sha256(name.encode() + self.stamp + payload).digest()

    def entries(self, signature: Any = None) -> Iterator[tuple[Path, bytes]]:
        """The sound files for this CPU, of one signature or of all, each with its pickle of a compiled function."""
        for folder in folders(self.source.parent):
            names = f"{self._stem()}.*.nbc"
            for path in folder.glob(names) if signature is None else [folder / self._name(signature)]:
                with suppress(OSError):
                    content = path.read_bytes()
                    if content[:_SEAL_BYTES] == self._seal(path.name, content[_SEAL_BYTES:]):
                        yield path, content[_SEAL_BYTES:]

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own first imports all that it could need to compile, which takes longer than a small fit.
            rtsys.initialize(context)
            for _, payload in self.entries(signature):
                return CompileResult._rebuild(context, *pickle.loads(payload))
        except Exception as error:
            log.debug("Cannot load %s: %r", self.function, error)
        call_for_help()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            # Code that holds an address of this process serves no other.
            if (folder := writable_folder(self.source.parent)) and not compiled.library.has_dynamic_globals:
                name, payload = (
                    self._name(signature),
                    serialize.dumps(tuple(map(_detach, compiled._reduce()))),
                )
                _write_whole(folder / name, self._seal(name, payload) + payload)
        except Exception as error:
            # A home folder over its quota costs the next run a compilation, and this one nothing.
            log.debug("Cannot save %s: %r", self.function, error)
        # The compiler's garbage is in cycles. Left to pile up, it adds 40 MiB to a first fit.
        gc.collect(1)


def _write_whole(path: Path, content: bytes) -> None:
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
