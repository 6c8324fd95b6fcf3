"""Passes over the genome: the one way in which work reaches all rows, here or on a cluster."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gwsel.genotypes.rows import Rows
from gwsel.runtime.resources import compute, granted

_NUMBERS = itertools.count()
# Fewer bytes than this take less time than it does to hand them to another thread.
_LEAST_SHARE = 1 << 21


@dataclass(frozen=True)
class Pass:
    """`task(addresses, *arrays)` for every block of `rows`, with that block's part of each of `per_variant`.

    Variants are the last axis of those arrays and of the task's results, which are joined along it; or, if
    `summed`, the results are added up. `task` may be sent to another machine: it is a module's function, or a
    `functools.partial` of one, that returns its result and changes none of its arguments.
    """

    rows: Rows
    task: Callable[..., np.ndarray]
    per_variant: tuple[np.ndarray, ...] = ()
    summed: bool = False

    def run(self) -> np.ndarray:
        return (granted().sweep or sweep)([self])[0]

    def on(self, addresses: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self.task(addresses, *(array.take(positions, axis=-1) for array in self.per_variant))

    def blank(self) -> np.ndarray:
        """Room for its result, which takes no memory until it is written; or, if it is `summed`, zeros."""
        empty = self.on(nothing := np.zeros(0, np.int64), nothing)
        return empty if self.summed else np.empty((*empty.shape[:-1], len(self.rows)), empty.dtype)


def sweep(passes: Sequence[Pass]) -> list[np.ndarray]:
    """Run passes over rows of one store together, so that each row is read once for all of them.

    It is a Dask graph with a task for each chunk of rows. A worker of a cluster runs the same on its share.
    """
    store, first = passes[0].rows.store, passes[0]
    size = len(first.rows) * first.rows.row_bytes
    is_small = (granted().is_task or size < _LEAST_SHARE) and len(list(first.rows.chunks())) == 1
    if is_small and len(passes) == 1 and store.is_resident and not first.summed:
        # To plan so small a pass would take longer than to make it.
        granted().work["genotype bytes swept"] += size
        block = first.rows.fetch(slice(None))
        return [
            np.ascontiguousarray(first.task(block.addresses, *map(np.ascontiguousarray, first.per_variant)))
        ]
    wanted = np.zeros(len(store), bool)
    for each in passes:
        wanted[each.rows.index] = True
    rows = replace(passes[0].rows, index=np.flatnonzero(wanted))
    threads = min(granted().threads, 1 + len(rows) * rows.row_bytes // _LEAST_SHARE)
    granted().work["genotype bytes swept"] += len(rows) * rows.row_bytes
    # Where each pass's variants lie among `rows`, in increasing order.
    orders = [np.argsort(each.rows.index, kind="stable") for each in passes]
    places = [
        np.cumsum(wanted)[each.rows.index[order]] - 1 for each, order in zip(passes, orders, strict=True)
    ]
    results = [each.blank() for each in passes]

    def visit(chunk: slice, before: dict[int, np.ndarray] | None = None) -> dict[int, np.ndarray]:
        sums = dict(before or {})
        if not store.is_resident:
            ahead = (chunk.stop - chunk.start) * threads
            store.announce(rows.index[chunk.start + ahead : chunk.stop + ahead])
        for span, block in rows.take(chunk).blocks():
            start = chunk.start + span.start
            for index, each in enumerate(passes):
                low, high = places[index].searchsorted([start, chunk.start + span.stop])
                positions = orders[index][low:high]
                part = each.on(block.addresses[places[index][low:high] - start], positions)
                if each.summed:
                    sums[index] = sums.get(index, 0) + part
                else:
                    results[index][..., _as_slice(positions)] = part
        return sums

    # A sum is handed down one chain of tasks for each thread, so it is held that often and always added alike.
    chunks, has_sums = list(rows.chunks(threads)), any(each.summed for each in passes)
    chains, name = threads if has_sums else len(chunks), f"gwsel-pass-{next(_NUMBERS)}"
    # Dask starts with the key that sorts last, and a file is read fastest from its start.
    keys = [(name, f"{len(chunks) - task:07}") for task in range(len(chunks))]
    graph = {
        keys[task]: (partial(visit, chunk), keys[task - chains] if task >= chains else None)
        for task, chunk in enumerate(chunks)
    }
    for sums in compute(graph, keys[-chains:]):
        for index, part in sums.items():
            results[index] = results[index] + part
    return results


def _as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """Consecutive positions as a slice, which is several times faster to assign to."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(positions[0], positions[-1] + 1)
    return positions
