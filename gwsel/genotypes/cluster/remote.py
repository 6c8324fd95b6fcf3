"""Passes on a Dask cluster. Each worker owns a share of the rows, and runs one task for each sweep."""

import logging
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import numpy as np

from gwsel import __version__
from gwsel.genotypes.cluster.holding import (
    Capacity,
    Holding,
    Origin,
    describe_worker,
    receive_rows,
    sweep_rows,
    use_rows,
)
from gwsel.genotypes.passes import Pass, sweep
from gwsel.genotypes.rows import READ_BYTES, Rows
from gwsel.genotypes.store import PartialStore
from gwsel.runtime.resources import granted

log = logging.getLogger(__name__)

# Seconds that a cluster may be without workers before passes run here, as they do until a worker joins.
PATIENCE = 60.0
_ATTEMPTS = 5
_WATCH_SECONDS = 0.5
# Dask spills a worker's results when it has filled 70% of its memory.
_WORKER_FILL = 0.6
_WORKER_PROGRAM, _WORKER_THREAD = 300 << 20, 32 << 20


def worker_room(memory: int, threads: int) -> int:
    """The bytes of genotypes that a worker keeps."""
    return max(0, int(_WORKER_FILL * memory) - _WORKER_PROGRAM - threads * _WORKER_THREAD)


def worker_memory(room: int, threads: int) -> int:
    """The inverse of `worker_room`."""
    return int((room + _WORKER_PROGRAM + threads * _WORKER_THREAD) / _WORKER_FILL)


def deal(owners: np.ndarray, rows: np.ndarray, weights: dict[int, int]) -> None:
    """Divide `rows` among the owners in `weights`, in proportion. Each keeps as many of its own as it can."""
    bounds = np.cumsum([0, *weights.values()])
    quotas = np.diff(bounds * len(rows) // bounds[-1])
    kept = {owner: rows[owners[rows] == owner][:quota] for owner, quota in zip(weights, quotas, strict=True)}
    free = np.setdiff1d(rows, np.concatenate(list(kept.values())), assume_unique=True)
    owners[free] = np.repeat(list(weights), quotas - [len(own) for own in kept.values()])


class _WorkerLostError(Exception):
    pass


class RemoteSweep:
    """A `Resources.sweep` on the workers of a `distributed.Client`, for the rows of one `PartialStore`.

    Tasks are tied to their workers, since Dask would otherwise move a lost worker's whole share to a single
    other one. That share is dealt out again here, and the workers that remain keep what they have.
    """

    def __init__(self, client: Any) -> None:
        self.client = client
        self._capacities: dict[str, Capacity] = {}
        self._holdings: dict[str, Any] = {}
        self._futures = WeakSet[Any]()
        self._numbers: dict[str, int] = {}
        self._rooms: dict[str, int] = {}
        self._weights: dict[int, int] = {}
        # For each row of the store: the number of its worker, or -1 before its first pass.
        self._owners = np.zeros(0, np.int32)
        self._is_deserted = False

    def close(self) -> None:
        """Free the workers' memory, whatever a traceback still refers to."""
        for future in list(self._futures):
            future.release()
        self._holdings.clear()

    def __call__(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        rows, work = passes[0].rows, granted().work
        if not isinstance(rows.store, PartialStore):
            return sweep(passes)
        pending, results = np.zeros(len(rows.store), bool), _Results(passes)
        for each in passes:
            pending[each.rows.index] = True
        work["cluster sweeps"] += 1
        for _ in range(_ATTEMPTS):
            if pending.any() and (threads := self._muster(rows)):
                self._attempt(results, pending, threads, work)
        # Only now may a task run here: it then caches a layout for this CPU, which must not be sent.
        if pending.any():
            places = [np.flatnonzero(pending[each.rows.index]) for each in passes]
            results.add(places, sweep(results.restricted(places)))
        # A pass over no rows has had no part.
        return [
            sweep([each])[0] if array is None else array
            for each, array in zip(passes, results.arrays, strict=True)
        ]

    def _attempt(
        self, results: "_Results", pending: np.ndarray, threads: dict[str, int], work: Counter[str]
    ) -> None:
        """Sweep the `pending` rows, and clear those of the workers that answer."""
        rows, asked = results.passes[0].rows, []
        owners = np.where(pending, self._share_out(pending, threads), -1)
        pass_owners = [owners[each.rows.index] for each in results.passes]
        for address, count in threads.items():
            places = [np.flatnonzero(each == self._numbers[address]) for each in pass_owners]
            if parts := results.restricted(places):
                plain = [(p.rows.index.astype(np.int32), p.task, p.per_variant, p.summed) for p in parts]
                asked.append((address, places, self._ask(address, sweep_rows, (count, plain), work)))
        # Answers are taken in a fixed order, so that sums are the same in every run.
        for address, places, future in asked:
            with suppress(_WorkerLostError):
                if (answer := self._received(address, future, rows, work)) is None:
                    continue
                results.add(places, answer)
                pending[own := owners == self._numbers[address]] = False
                work["genotype bytes swept"] += int(np.count_nonzero(own)) * rows.row_bytes

    def _share_out(self, wanted: np.ndarray, threads: dict[str, int]) -> np.ndarray:
        if len(self._owners) != len(wanted):
            self._owners = np.full(len(wanted), -1, np.int32)
        weights = {self._numbers[address]: count for address, count in threads.items()}
        if weights != self._weights or (self._owners[wanted] < 0).any():
            deal(self._owners, np.flatnonzero(wanted | (self._owners >= 0)), weights)
            self._weights = weights
        return self._owners

    def _received(self, address: str, future: Any, rows: Rows, work: Counter[str]) -> Any:
        """A worker's answer; or None, once it has been sent the rows that it wants first."""
        answer = self._answer(address, future)
        future.release()
        work["bytes received"] += len(answer)
        if not isinstance(wanted := pickle.loads(answer), np.ndarray):
            return wanted
        for piece in np.array_split(wanted, 1 + len(wanted) * rows.row_bytes // (2 * READ_BYTES)):
            self._answer(address, self._ask(address, receive_rows, (piece, rows.store.copy(piece)), work))
        return None

    def _shares(self) -> dict[str, tuple[int, int]]:
        """The threads and the memory that each worker is to use. Workers in one allocation divide its own."""
        present, known = self._present(), self._capacities
        for address in set(known) - set(present):
            log.warning("worker %s is gone; the others take over its work", address)
            del known[address]
            self._holdings.pop(address, None)
        joining = {a: self._submit(a, describe_worker, __version__) for a in present if a not in known}
        for address, future in joining.items():
            with suppress(_WorkerLostError):
                known[address] = self._answer(address, future)
        sharing, shares = Counter(capacity.allocation for capacity in known.values()), {}
        turns: Counter[object] = Counter()
        for address, capacity in known.items():
            sharers, turn = sharing[capacity.allocation], turns[capacity.allocation]
            turns[capacity.allocation] += 1
            count = min(capacity.threads, len(range(turn, capacity.allotted_cores, sharers)))
            shares[address] = count, min(capacity.memory, capacity.allotted_memory // sharers)
        return shares

    def _muster(self, rows: Rows) -> dict[str, int]:
        """The threads of each worker that has any. Each is given its `Holding`."""
        for address, (count, memory) in (shares := self._shares()).items():
            if address not in self._holdings:
                room, origins = worker_room(memory, count), tuple(map(Origin.of, rows.store.segments))
                self._holdings[address] = self._submit(
                    address, Holding, rows.encoding, rows.n_samples, origins, room
                )
                self._numbers.setdefault(address, len(self._numbers))
                self._rooms[address] = room
                log.info("Worker %s: %d threads, %s MiB for genotypes", address, count, f"{room >> 20:,}")
        return {address: count for address, (count, _) in shares.items() if count}

    def deal(self, kind: Any, order: bytes, items: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """Whole items, one at a time to each worker, and their results as they come.

        A worker keeps a `kind(order, threads, memory)`, and unless that has an `objection` it will `run` items. Those
        that no worker can take are left out, and so is one that has cost two workers their lives.
        """
        from distributed import wait

        waiting, losses = deque(items), Counter[int]()
        # For each worker: its object, or None if it cannot serve; and its item, with the future of that.
        desks, busy = dict[str, Any](), dict[str, tuple[int | None, Any]]()
        while waiting or any(item is not None for item, _ in busy.values()):
            shares = self._shares()
            for address in set(desks) - set(shares):
                del desks[address]
                if (item := busy.pop(address, [None])[0]) is not None:
                    losses[item] += 1
                    waiting.extendleft([item] * (losses[item] < 2))
            for address, (threads, memory) in shares.items():
                if threads and address not in desks:
                    desks[address] = self._submit(address, kind, order, threads, memory)
                    busy[address] = None, self._submit(address, kind.objection, desks[address])
                elif waiting and desks.get(address) is not None and address not in busy:
                    busy[address] = (
                        waiting[0],
                        self._submit(address, kind.run, desks[address], waiting.popleft()),
                    )
            if not busy:
                return
            with self.client.as_current(), suppress(TimeoutError):
                wait([future for _, future in busy.values()], _WATCH_SECONDS, "FIRST_COMPLETED")
            for address in [address for address, (_, future) in busy.items() if future.done()]:
                try:
                    answer = self._answer(address, busy[address][1])
                except _WorkerLostError:
                    continue
                if (item := busy.pop(address)[0]) is not None:
                    granted().work["dealt"] += 1
                    yield item, answer
                elif answer:
                    log.info("Worker %s takes no whole traits: %s", address, answer)
                    desks[address] = None
                else:
                    log.info("Worker %s: %d threads for whole traits", address, shares[address][0])

    def holders(self, rows: Rows, further: int) -> dict[str, int]:
        """The threads of each worker, if every one has room for all these `rows` and `further` bytes."""
        if not isinstance(rows.store, PartialStore):
            return {}
        threads, size = self._muster(rows), len(rows) * rows.row_bytes + further
        return threads if all(self._rooms[address] >= size for address in threads) else {}

    def keep(self, address: str, kind: Any, *arguments: Any) -> Any:
        """A worker keeps a `kind(*arguments)` for as long as the result of this is referenced."""
        return self._submit(address, kind, *arguments)

    def consult(self, rows: Rows, requests: dict[str, tuple[Any, int, object]]) -> dict[str, Any]:
        """Have some `holders` call what they keep, on so many threads, with the store and a question.

        A worker that is lost gives no answer.
        """
        answers, work, swept = dict[str, Any](), granted().work, 0
        work["cluster sweeps"] += bool(requests)
        # The first answer may be the rows that a worker lacks.
        for _ in range(2):
            asked = {
                address: self._ask(address, use_rows, tuple(request), work, kept)
                for address, (kept, *request) in requests.items()
                if address not in answers
            }
            for address, future in asked.items():
                with suppress(_WorkerLostError):
                    if (answer := self._received(address, future, rows, work)) is not None:
                        answers[address], swept = answer[0], max(swept, answer[1])
        work["genotype bytes swept"] += swept
        return answers

    def _present(self) -> list[str]:
        """The workers' addresses."""
        present = self.client.nthreads()
        if not present and not self._is_deserted:
            log.warning("the cluster has no worker; after %.0f s passes run here, until one joins", PATIENCE)
            # A task that waits also tells an adaptive cluster to grow.
            with suppress(TimeoutError):
                self.client.submit(int, pure=False).result(PATIENCE)
            present = self.client.nthreads()
        self._is_deserted = not present
        return sorted(present)

    def _ask(
        self, address: str, function: Callable[..., bytes], request: object, work: Counter[str], *kept: Any
    ) -> Any:
        data = pickle.dumps(request, pickle.HIGHEST_PROTOCOL)
        work["bytes sent"] += len(data)
        return self._submit(address, function, self._holdings[address], data, *kept)

    def _submit(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        self._futures.add(future := self.client.submit(function, *arguments, workers=[address], pure=False))
        return future

    def _answer(self, address: str, future: Any) -> Any:
        """A task that is tied to a lost worker would wait for ever, so the worker is watched meanwhile."""
        import asyncio

        async def watch() -> Any:
            fetch = asyncio.ensure_future(future)
            try:
                while not (await asyncio.wait([fetch], timeout=_WATCH_SECONDS))[0]:
                    if address not in await self.client.scheduler.ncores():
                        raise _WorkerLostError
                return fetch.result()
            finally:
                fetch.cancel()

        return self.client.sync(watch)


class _Results:
    """The results of `passes`, put together from parts. `places` are positions in each pass's rows."""

    def __init__(self, passes: Sequence[Pass]) -> None:
        self.passes = passes
        self.arrays: list[Any] = [None] * len(passes)

    def restricted(self, places: Sequence[np.ndarray]) -> list[Pass]:
        """The passes that have any rows at `places`, on those rows alone."""
        return [
            replace(
                each, rows=each.rows.take(at), per_variant=tuple(a.take(at, -1) for a in each.per_variant)
            )
            for each, at in zip(self.passes, places, strict=True)
            if len(at)
        ]

    def add(self, places: Sequence[np.ndarray], parts: Sequence[np.ndarray]) -> None:
        """Take in the results of `restricted(places)`."""
        for index, part in zip((i for i, at in enumerate(places) if len(at)), parts, strict=True):
            each, array = self.passes[index], self.arrays[index]
            if each.summed:
                array = part if array is None else array + part
            else:
                array = np.empty((*part.shape[:-1], len(each.rows)), part.dtype) if array is None else array
                array[..., places[index]] = part
            self.arrays[index] = array
