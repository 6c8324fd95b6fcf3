"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded, which no shell does in quotes, after `--out=` or in Python."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on ~nobody)
