"""The steps of a search on disk, so that a run that is killed goes on where it was."""

import itertools
import logging
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gwsel.runtime.identity import fingerprint
from gwsel.runtime.ledger import check_inputs, writing_in

log = logging.getLogger(__name__)

_UNREADABLE = (OSError, EOFError, ValueError, zipfile.BadZipFile)


__all__ = ["Checkpoint", "fingerprint"]


class Checkpoint:
    """One file for each step, in `folder`. What a run of another `key` left there is removed unread."""

    def __init__(self, folder: Path, key: str) -> None:
        self.folder, self._own = folder, folder / key
        # A run with the same key starts the same curves in the same order.
        self.numbers = itertools.count()
        if folder.exists() and not self._own.exists():
            log.info("Ignoring %s: it is from other inputs or settings", folder)
            self.remove()

    def within(self, key: str) -> "Checkpoint":
        """For the next curves, if they also depend on something that this run computed."""
        return Checkpoint(self._own / str(next(self.numbers)), key)

    @property
    def is_finished(self) -> bool:
        return (self._own / "finished").exists()

    def finish(self) -> None:
        """The results are saved. This mark stays while other traits of the run are not."""
        self._own.mkdir(parents=True, exist_ok=True)
        (self._own / "finished").touch()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def keep(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Arrays and numbers that are computed by the first run, and read by those that resume it."""
        if (values := self.read(name)) is None:
            self.write(name, **(values := compute()))
        return values

    def read(self, name: str) -> dict[str, Any] | None:
        """None if it is absent, or was damaged when its machine went down."""
        with suppress(*_UNREADABLE), np.load(self._own / f"{name}.npz") as saved:
            return {key: array if array.ndim else array.item() for key, array in saved.items()}
        return None

    def write(self, name: str, /, **arrays: Any) -> None:
        """Whole or not at all, in place of what had this name."""
        check_inputs()
        with writing_in(self.folder):
            self._own.mkdir(parents=True, exist_ok=True)
            with (draft := self._own / f"{name}.part").open("wb") as file:
                np.savez(file, **arrays)
            draft.replace(draft.with_suffix(".npz"))
