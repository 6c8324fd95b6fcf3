"""What a run has done so far, saved so that a later run with the same inputs need not do it again."""

import io
import json
import logging
import os
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gwsel.runtime.identity import Identity, difference
from gwsel.runtime.ledger import check_inputs, writing_in

log = logging.getLogger(__name__)

# One entry of a state: arrays and numbers by name.
Arrays = dict[str, Any]

SECONDS_BETWEEN_COMMITS = 60.0
# What reading damaged arrays can raise. zipfile takes a wrong byte for a method or a password that it lacks.
DAMAGED = (
    OSError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


class State:
    """Named entries of arrays, and files that grow, which hold only for inputs of this `identity`.

    While a run goes on they are in `folder`, from which a killed run resumes. Without a folder, nothing is written.
    An entry that is read or written as `lasting` also goes into `to_bytes`, which a result keeps and passes on. So
    it must hold nothing of one sample.
    """

    def __init__(self, identity: Identity, folder: Path | None = None) -> None:
        self.identity, self.folder = identity, folder
        self._earlier: dict[str, Arrays] = {}
        self._lasting: dict[str, Arrays] = {}
        self._committed_at = time.monotonic()
        if folder is not None and folder.exists():
            noted = _identity_in(folder) or {"version": "unknown"}
            if what := difference(identity, noted) or difference(noted, identity):
                log.info("Ignoring %s: it is from other inputs or settings (%s)", folder, what)
                shutil.rmtree(folder)

    @classmethod
    def from_entries(cls, identity: Identity, entries: dict[str, Arrays]) -> "State":
        """A state in memory that has these entries already."""
        state = cls(identity)
        state._earlier = entries
        return state

    def to_bytes(self, **further: Arrays) -> bytes:
        """The lasting entries and some `further` ones, as an .npz file whose arrays are named ENTRY/ARRAY."""
        entries = (self._lasting | further).items()
        arrays = {f"{name}/{key}": array for name, entry in entries for key, array in entry.items()}
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()

    def read(self, name: str, lasting: bool = False) -> Arrays | None:
        """None if it is absent, or was damaged when its machine went down."""
        arrays = self._earlier.get(name) if self.folder is None else _load(self.folder / f"{name}.npz")
        if lasting and arrays is not None:
            self._lasting[name] = arrays
        return arrays

    def has(self, name: str) -> bool:
        """Whether any job has written this entry to the folder."""
        return self.folder is not None and (self.folder / f"{name}.npz").exists()

    def write(self, name: str, arrays: Arrays, lasting: bool = False) -> None:
        """Whole or not at all, in place of what had this name."""
        if lasting:
            self._lasting[name] = arrays
        if self.folder is not None:
            check_inputs()
            with writing_in(self.folder):
                _save(self._made() / f"{name}.npz", arrays)

    def keep(self, name: str, compute: Callable[[], Arrays], lasting: bool = False) -> Arrays:
        """An entry that the first run computes, and later ones read."""
        if (arrays := self.read(name, lasting)) is None:
            self.write(name, arrays := compute(), lasting)
        return arrays

    def _made(self) -> Path:
        """The folder is made when there is something to save, so that a refused run leaves none."""
        assert self.folder is not None
        if not (path := self.folder / "identity.npz").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            _save(path, {"marks": pack_json(self.identity)})
        return self.folder

    def file(self, name: str) -> Path:
        """Where `append` writes."""
        assert self.folder is not None
        return self.folder / f"{name}.rows"

    def _files(self) -> list[Path]:
        return list(self.folder.glob("*.rows")) if self.folder else []

    def append(self, name: str, data: bytes) -> None:
        with writing_in((path := self.file(name)).parent):
            self._made()
            with path.open("ab") as file:
                file.write(data)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._committed_at >= SECONDS_BETWEEN_COMMITS

    def commit(self, arrays: Arrays) -> None:
        """Save `arrays`, which describe all that has been appended so far."""
        sizes = {}
        for path in self._files():
            with path.open("ab") as file:
                os.fsync(file.fileno())
                sizes[path.stem] = file.tell()
        self.write("commit", arrays | {"file_sizes": pack_json(sizes)})
        self._committed_at = time.monotonic()

    def resume(self) -> Arrays | None:
        """Go back to the last commit, and give its arrays. Without a sound one, the files start again."""
        arrays, found = self.read("commit"), {path.stem: path.stat().st_size for path in self._files()}
        sizes = unpack_json(arrays.pop("file_sizes")) if arrays else {}
        # A machine that goes down may lose rows that a commit counts.
        if arrays is None or any(found.get(name, 0) < size for name, size in sizes.items()):
            arrays, sizes = None, {}
            for name in ("finished", "commit") if self.folder else ():
                self.file(name).with_suffix(".npz").unlink(missing_ok=True)
        for name in found:
            os.truncate(self.file(name), sizes.get(name, 0))
        return arrays

    @property
    def is_finished(self) -> bool:
        return self.read("finished") is not None

    def finish(self) -> None:
        """This trait or part is done. The mark stays while others of the run are not."""
        self.write("finished", {})

    def remove(self) -> None:
        if self.folder is not None:
            shutil.rmtree(self.folder, ignore_errors=True)


def finished_identity(folder: Path) -> Identity | None:
    """That of another job's state, or None if the job has not ended. It may still be going, so nothing is changed."""
    return _identity_in(folder) if (folder / "finished.npz").exists() else None


def entries_of(data: bytes) -> dict[str, Arrays]:
    """The entries in `State.to_bytes`. Raises one of `DAMAGED` for bytes that are no .npz file."""
    entries: dict[str, Arrays] = {}
    for name, array in _arrays_in(io.BytesIO(data)).items():
        entry, _, key = name.rpartition("/")
        entries.setdefault(entry, {})[key] = array
    return entries


def pack_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value, default=lambda number: number.tolist()).encode(), np.uint8)


def unpack_json(packed: np.ndarray) -> Any:
    return json.loads(packed.tobytes())


def _identity_in(folder: Path) -> Identity | None:
    return unpack_json(saved["marks"]) if (saved := _load(folder / "identity.npz")) else None


def _arrays_in(file: Any) -> Arrays:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
        # NumPy trusts the header of an array before the checksum after it has been read.
        if saved.zip is None or saved.zip.testzip():
            raise zipfile.BadZipFile
        return {key: array if np.ndim(array) else array.item() for key, array in saved.items()}


def _load(path: Path) -> Arrays | None:
    with suppress(*DAMAGED):
        return _arrays_in(path)
    return None


def _save(path: Path, arrays: Arrays) -> None:
    with (draft := path.with_suffix(".part")).open("wb") as file:
        np.savez(file, **arrays)
    draft.replace(path)
