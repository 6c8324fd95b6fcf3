"""Reading a result again. Its summary lists its files, so a stale or damaged one is known and named."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from gwsel.errors import InputError
from gwsel.results.files import SUMMARY, TRAITS, Prefix, digest_of, path_of, summary_digest
from gwsel.results.tsv import ROWS_AT_ONCE, read_pieces
from gwsel.runtime.ledger import keeping_ledger, reading

FORMAT_VERSION = 1
_BYTES_AT_ONCE = 1 << 20


class _MissingKey(InputError, KeyError):
    __str__ = InputError.__str__


class _Entries(dict[str, Any]):
    """A JSON object that names its file when it lacks a key."""

    def __init__(self, path: Path, entries: dict[str, Any]) -> None:
        super().__init__(entries)
        self._path = path

    def __missing__(self, key: str) -> Any:
        raise _MissingKey(f"{self._path} has no entry {key!r}, so it is not as gwsel wrote it")


def read_json(path: Path) -> dict[str, Any]:
    """A key that is asked for and absent, at any depth, raises an `InputError`."""
    with reading(path, ValueError, RecursionError):
        content = json.loads(path.read_bytes(), object_hook=partial(_Entries, path))
    if not isinstance(content, dict):
        raise InputError(f"{path} was not written by gwsel")
    return content


def is_cis(prefix: Prefix) -> bool:
    """Whether `cis` was the last to write there. Its genes have weights, and nothing else of a fit."""
    with suppress(InputError), keeping_ledger():
        return "n_genes" in read_json(path_of(prefix, SUMMARY))
    return False


class Saved:
    """The result whose summary is PREFIX.SUFFIX. Those of 0.1.0 and 0.2.0 have no list of their files."""

    _KINDS: ClassVar[dict[str, type]] = {"provenance": dict}

    def __init__(self, prefix: Prefix, suffix: str = SUMMARY) -> None:
        self.prefix, self._own = os.fspath(prefix), path_of(prefix, suffix)
        if suffix == SUMMARY and path_of(prefix, TRAITS).exists():
            raise InputError(
                f"{path_of(prefix, TRAITS)} lists a run of several traits; give the prefix of one, as in OUT.TRAIT"
            )
        self.summary = read_json(self._own)
        if (version := self.summary["format_version"]) != FORMAT_VERSION:
            raise InputError(
                f"{self._own} has format version {version}, and this gwsel reads up to {FORMAT_VERSION}; "
                "upgrade gwsel"
            )
        if suffix == SUMMARY and is_cis(prefix):
            raise InputError(
                f"{self._own} is of gwsel cis, and not of one fit; its tables and page are whole as they are, "
                "and gwsel score takes it"
            )
        for key, kind in self._KINDS.items():
            if not isinstance(self.summary[key], kind):
                raise InputError(f"{self._own} has an entry {key!r} that is not as gwsel wrote it")
        self._digests = listed = self.summary["provenance"].get("files")
        if listed is not None and not (
            isinstance(listed, dict) and listed[suffix] == summary_digest(self.summary)
        ):
            raise InputError(f"{self._own} has been changed or damaged since it was saved")

    @property
    def has_list(self) -> bool:
        return self._digests is not None

    def has(self, suffix: str) -> bool:
        """A file that the list lacks was left by another run."""
        return (not self.has_list or suffix in self._digests) and path_of(self.prefix, suffix).exists()

    def checked(self, suffix: str) -> Path:
        """The path of a file that is as it was saved, as far as the summary can tell."""
        path = path_of(self.prefix, suffix)
        with reading(path), path.open("rb") as file:
            if not self.has_list:
                file.seek(max(path.stat().st_size - 1, 0))
                is_sound = not suffix.endswith("tsv") or file.read() == b"\n"
            else:
                pieces = iter(partial(file.read, _BYTES_AT_ONCE), b"")
                is_sound = digest_of(suffix, pieces) == self._digests.get(suffix)
        if not is_sound:
            raise self.damage(suffix)
        return path

    def damage(self, suffix: str) -> InputError:
        return InputError(
            f"{path_of(self.prefix, suffix)} is cut short, has been changed, or belongs to another run than "
            f"{self._own.name}"
        )

    def pieces(
        self, suffix: str, columns: str = "", rows: int | None = None, size: int | None = ROWS_AT_ONCE
    ) -> Iterator[pd.DataFrame]:
        """As `read_pieces`. Where there is no digest, the table must have as many `rows` as the summary says."""
        count = 0
        for piece in read_pieces(self.checked(suffix), columns, size):
            count += len(piece)
            yield piece
        if not self.has_list and rows not in (None, count):
            raise self.damage(suffix)

    def table(self, suffix: str, columns: str = "", rows: int | None = None) -> pd.DataFrame:
        """All the `pieces` as one."""
        (table,) = self.pieces(suffix, columns, rows, None)
        return table
