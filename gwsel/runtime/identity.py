"""How inputs are known again: by named parts, from which no sample's values can be had."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# A `fingerprint`, a `stamp` or a `signature`.
Mark = str | list[float]
# The mark of each part, under the name that a message gives that part after "the".
Identity = dict[str, Mark]

_GOLDEN, _ROUNDING = (5**0.5 - 1) / 2, 1e-10


def difference(identity: Identity, noted: Identity) -> str | None:
    """The first of the `noted` parts that `identity` lacks or has otherwise."""
    return next((part for part, mark in noted.items() if not _matches(identity.get(part), mark)), None)


def _matches(mark: Mark | None, noted: Mark) -> bool:
    if isinstance(mark, list) and isinstance(noted, list):
        return abs(mark[0] - noted[0]) <= _ROUNDING * noted[1]
    return mark == noted


def fingerprint(value: object) -> str:
    """A digest of all that a value holds, through dataclasses, tables, arrays and containers."""
    digest = hashlib.sha256()
    for data in _contents(value):
        digest.update(len(data).to_bytes(8) + data)
    return digest.hexdigest()


def _contents(value: Any) -> Iterator[bytes]:
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, pd.DataFrame):
        value = [
            list(value),
            *(pd.util.hash_pandas_object(column, categorize=False).to_numpy() for _, column in value.items()),
        ]
    if isinstance(value, np.ndarray):
        yield repr(value.tolist()).encode() if value.dtype.hasobject else value.tobytes()
    elif isinstance(value, list | tuple | dict):
        yield len(value).to_bytes(8)
        for part in value.items() if isinstance(value, dict) else value:
            yield from _contents(part)
    else:
        yield repr(value).encode()


def stamp(paths: Iterable[Path]) -> str:
    """The mark of files that are too large to read for it: their sizes and times of modification.

    It leaves out the device and the inode, which a network or cloud file system may change at any time.
    """
    try:
        return ", ".join(f"{each.st_size} bytes at {each.st_mtime_ns}" for each in map(Path.stat, paths))
    except OSError:
        return "absent"


def probe(length: int) -> np.ndarray:
    """Irregular numbers from 1 to 2, which are the same on every machine."""
    return 1 + np.arange(1, length + 1) ** 2 * _GOLDEN % 1


def signature(*parts: np.ndarray) -> Mark:
    """The mark of numbers that another machine may round otherwise.

    It is a weighted sum, which moves if a value does or if two change places, and the size that it is rounded at.
    """
    values = np.concatenate([np.ravel(part) for part in parts])
    terms = (values - values.mean() if len(values) else values) * probe(len(values))
    return [float(terms.sum() + values.sum()), float(np.linalg.norm(values))]
