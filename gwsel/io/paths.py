"""Paths as users type them, and the text in their files."""

import gzip
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from gwsel.io.optional import import_optional
from gwsel.runtime.ledger import reading


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded, which no shell does in quotes, after `--out=` or in Python."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on ~nobody)


@contextmanager
def open_text(path: Path, errors: str = "replace") -> Iterator[TextIO]:
    """A file of UTF-8, which may be compressed as its suffix says. A failure to read it names the file."""
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() in (".gz", ".bgz") else open
    faults = [EOFError, zlib.error]
    if path.suffix == ".zst":
        zstd = import_optional("zstandard", "pgen")
        opener, faults = zstd.open, [zstd.ZstdError]
    with reading(path, *faults), opener(path, "rt", encoding="utf-8-sig", errors=errors) as file:
        yield file
