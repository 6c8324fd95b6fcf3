"""What one job has done so far, on disk: each trait's rows and digest."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gwsel.pipeline.streaming.digest import Digest
from gwsel.results.long_tables import saved_text
from gwsel.runtime.checkpoint import Checkpoint
from gwsel.runtime.ledger import writing_in

SECONDS_BETWEEN_SAVES = 60.0
# The mark that `Checkpoint.finish` leaves.
_FINISHED = "finished"


def has_finished(folder: Path, key: str) -> bool:
    """Whether another job is done. It may still be going, so its folder must not be opened as a `Progress`."""
    return (folder / key / _FINISHED).exists()


class Progress:
    """All variants before `place` are in the `digests`. A job with the same `key` goes on from its last `save`."""

    def __init__(self, folder: Path, key: str, reaches: list[int]) -> None:
        self.checkpoint, self._saved_at = Checkpoint(folder, key), time.monotonic()
        self._paths = [folder / key / f"{trait}.tsv" for trait in range(len(reaches))]
        self.place, self.digests, sizes = 0, list(map(Digest, reaches)), [0] * len(reaches)
        with writing_in(folder):
            (folder / key).mkdir(parents=True, exist_ok=True)
            for path in self._paths:
                path.touch()
        # A machine that goes down may lose rows that the state counts.
        if (state := self.checkpoint.read("state")) and (self._sizes() >= state["sizes"]).all():
            self.place, sizes = state["place"], state["sizes"]
            self.digests = list(map(Digest.from_json, json.loads(state["digests"].tobytes())))
        else:
            (folder / key / _FINISHED).unlink(missing_ok=True)
        for path, size in zip(self._paths, sizes, strict=True):
            os.truncate(path, size)

    def _sizes(self) -> np.ndarray:
        return np.array([path.stat().st_size for path in self._paths])

    def append(self, trait: int, rows: bytes) -> None:
        with writing_in(self.checkpoint.folder), self._paths[trait].open("ab") as file:
            file.write(rows)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES

    def save(self) -> None:
        for path in self._paths:
            with path.open("ab") as file:
                os.fsync(file.fileno())
        digests = np.frombuffer(json.dumps([each.to_json() for each in self.digests]).encode(), np.uint8)
        self.checkpoint.write("state", place=self.place, sizes=self._sizes(), digests=digests)
        self._saved_at = time.monotonic()

    def rows(self, trait: int) -> Iterator[str]:
        return saved_text(self._paths[trait])
