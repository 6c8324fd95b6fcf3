"""Compiled kernels, kept on disk. A cache that cannot be used, for any reason, only costs a compilation."""

import hashlib
import logging
import re
from functools import cache
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(rb"^ *(?:from \S+ )?import (?:\([^)]*\)|.*)", re.MULTILINE)


@cache
def _imports(path: Path) -> set[Path]:
    """The files of this package whose names stand in an import statement of the file `path`."""
    names = set(re.findall(r"\w+", b" ".join(_IMPORT.findall(path.read_bytes())).decode()))
    return {file for name in names if (file := _FOLDER / f"{name}.py").is_file()}


@cache
def source_stamp(path: Path) -> bytes:
    """A digest of a module and of the kernel modules that it imports, since a kernel holds its callees' code."""
    sources, waiting = {path}, [path]
    while waiting:
        waiting += (new := _imports(waiting.pop()) - sources)
        sources |= new
    return hashlib.sha256(b"".join(sorted(map(Path.read_bytes, sources)))).digest()


def cached(dispatcher: Any) -> Any:
    """Keep what a `numba.njit` function compiles on disk, if a folder is writable and this Numba allows."""
    try:
        from gwsel.kernels.entries import SharedCache

        function = dispatcher.py_func
        dispatcher._cache = SharedCache(function, source_stamp(Path(function.__code__.co_filename)))
    except Exception as error:
        log.debug("%s is not cached: %r", dispatcher, error)
    return dispatcher


def is_cached(dispatcher: Any) -> bool:
    """Whether a kernel is on disk for this CPU."""
    try:
        return dispatcher._cache.holds_any(dispatcher.targetctx.codegen().magic_tuple())
    except Exception:
        return False
