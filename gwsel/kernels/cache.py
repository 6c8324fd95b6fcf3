"""Where compiled kernels are kept, and the stamp of the source that they were compiled from."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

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


def folders(package: Path = _FOLDER) -> list[Path]:
    """Those that may hold the kernels of the modules in `package`. Each installation has its own."""
    own = f"gwsel-{hashlib.sha256(os.fsencode(package)).hexdigest()[:12]}"
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(given, own)]
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's can raise)
    return [package / "__pycache__", Path(users, "numba", own)]


def writable_folder(package: Path = _FOLDER) -> Path | None:
    """The first of the `folders` that takes new kernels."""
    for folder in folders(package):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None
