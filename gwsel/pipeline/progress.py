"""What one job of a streamed scan has done so far, in its saved state."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from gwsel.runtime.state import State, pack_json, unpack_json

# Rows are read again in pieces of at least so many, each of which takes these bytes until it is text.
_ROWS_AT_ONCE, _ROW_BYTES = 1 << 15, 1200
PIECE_BYTES = _ROWS_AT_ONCE * _ROW_BYTES


class Progress:
    """All variants before `place` have been tested. Each trait has `counts` of those, and of the `excluded` others."""

    def __init__(self, state: State, n_traits: int) -> None:
        saved, nothing = state.resume(), [dict[str, int]()] * n_traits
        self.state, self.place = state, saved["place"] if saved else 0
        self.counts, self.excluded = (
            [Counter[str](each) for each in (unpack_json(saved[name]) if saved else nothing)]
            for name in ("counts", "excluded")
        )

    def save(self) -> None:
        counts = {"counts": pack_json(self.counts), "excluded": pack_json(self.excluded)}
        self.state.commit({"place": self.place} | counts)

    def add_rows(self, trait: int, rows: pd.DataFrame, are_dosages: bool) -> None:
        """They keep all their digits, for the regions and for the corrections, and become text only at the end."""
        self.counts[trait].update(n_variants=len(rows), n_dosages=len(rows) * are_dosages)
        columns = {name: np.asarray(column.array) for name, column in rows.items()}
        texts = {name: each.tolist() if each.dtype.hasobject else None for name, each in columns.items()}
        numbers = [each for each in columns.values() if not each.dtype.hasobject]
        with io.BytesIO() as file:
            for array in (pack_json(texts), rows.index.to_numpy(), *numbers):
                np.save(file, array)
            self.state.append(f"tests-{trait}", file.getvalue())

    def _blocks(self, trait: int) -> Iterator[pd.DataFrame]:
        if self.counts[trait]["n_variants"]:
            with self.state.file(f"tests-{trait}").open("rb") as file:
                while file.peek(1):
                    texts, places = unpack_json(np.load(file)), np.load(file)
                    columns = {name: np.load(file) if each is None else each for name, each in texts.items()}
                    yield pd.DataFrame(columns, places, copy=False)

    def add_peaks(self, trait: int, chromosome: str, peaks: list[dict[str, Any]]) -> None:
        self.state.append(f"peaks-{trait}", pack_json([chromosome, peaks]).tobytes() + b"\n")

    def peaks(self, trait: int) -> dict[str, list[dict[str, Any]]]:
        """By chromosome, for those that are done."""
        path = self.state.file(f"peaks-{trait}")
        return dict(map(json.loads, path.read_bytes().splitlines())) if path.exists() else {}


def saved_rows(jobs: Iterable[Progress], trait: int) -> Iterator[pd.DataFrame]:
    """All that some jobs have given to `add_rows`, in order."""
    waiting, count = [], 0
    for block in (block for job in jobs for block in job._blocks(trait)):
        waiting.append(block)
        if (count := count + len(block)) >= _ROWS_AT_ONCE:
            yield pd.concat(waiting)
            waiting, count = [], 0
    if waiting:
        yield pd.concat(waiting)
