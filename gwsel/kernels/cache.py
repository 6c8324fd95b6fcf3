"""Compiled kernels, kept on disk. A cache that cannot be used, for any reason, only costs a compilation."""

import ast
import hashlib
import logging
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

_FOLDER = Path(__file__).parent


def _imported_names(path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), __package__)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


@cache
def _imports(path: Path) -> set[Path]:
    """The files of this package that the file `path` imports."""
    names = (name for name in _imported_names(path) if name.startswith(f"{__package__}."))
    paths = (_FOLDER.joinpath(*name.split(".")[2:]).with_suffix(".py") for name in names)
    return set(filter(Path.is_file, paths))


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
