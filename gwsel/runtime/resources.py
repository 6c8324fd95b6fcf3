"""The threads and memory of the run in progress, and the work that they share."""

import math
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache
from threading import Semaphore
from typing import Any, TypeVar

from gwsel.errors import InputError
from gwsel.runtime import allocation
from gwsel.runtime.options.resources import MachineOptions, ResourceOptions

Item = TypeVar("Item")
Value = TypeVar("Value")

# Measured: the seconds of an item that gains nothing from a second thread, unless there are more than so many.
_BRIEF, _MOST_BRIEF = 6e-4, 32
_WERE_BRIEF: set[object] = set()


@dataclass(frozen=True)
class Budget:
    """How `budget.divide` has shared out a run's memory. Sizes are in bytes, and genotypes may fill `room`.

    least, peak:    the smallest budget that works, and what the run will hold with this one.
    piece:          the variants that each thread works on at once.
    traits_at_once: the traits that share their passes. `for_groups` is their memory, if they may regroup.
    ceiling:        the size of the process above which a trait may not wait for the others.
    lookahead:      the values of λ that a pass checks.
    knots:          if a pass reads the file, it checks as many λ as need no more than so many residuals of each path.
    spare, surplus: what a trait may hold beyond a lasso's need, and the part of that beyond its method's need.
                    Dominance terms may keep half of the surplus, and null models and filled calls a quarter each.
    refusals:       what to say to a trait with more components than the budget holds, by their number.
    """

    room: int
    _: KW_ONLY
    least: int = 0
    peak: int = 0
    is_streamed: bool = False
    piece: int = 0
    traits_at_once: int = 1
    for_groups: int = 0
    ceiling: float = math.inf
    lookahead: int = 1
    knots: int = 0
    spare: int = 0
    surplus: int = 0
    refusals: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Resources:
    """What a run may use. `memory` is its budget in bytes, of which genotypes may fill `room` (by default half).

    `sweep` replaces `gwsel.genotypes.passes.sweep`, to share passes or, if `is_remote`, to run them elsewhere.
    `is_a_worker` says that this process fits whole traits for such a run.
    `is_task` says that this code has one thread and runs beside other tasks, and `team` is then the number of threads
    in the whole run. `work` counts what the run has done.

    The process `held` some bytes when the run began. They are not charged to a budget that `is_for_a_job` elsewhere.
    """

    threads: int
    memory: int
    room: int = -1
    sweep: Callable[..., list[Any]] | None = None
    is_remote: bool = False
    is_a_worker: bool = False
    is_task: bool = False
    team: int = 0
    work: Counter[str] = field(default_factory=Counter)
    held: int = 0
    is_for_a_job: bool = False
    divided: Budget | None = None

    def __post_init__(self) -> None:
        if self.room < 0:
            object.__setattr__(self, "room", self.memory // 2)

    @property
    def budget(self) -> Budget:
        """The one that was granted, or until then the usual shares."""
        return self.divided or Budget(self.room, spare=self.memory // 4)

    @classmethod
    def allotted(cls, options: MachineOptions | None = None) -> "Resources":
        options = options or MachineOptions()
        # The rest is for the system, and for the other processes of a job.
        memory = allocation.memory() * 9 // 10 if options.memory is None else parse_memory(options.memory)
        is_remote = isinstance(options, ResourceOptions) and options.scheduler is not None
        threads, held = options.threads or allocation.cores(), allocation.resident()
        is_for_a_job = (outer := _GRANTED.get()) is not None and outer.is_for_a_job
        return cls(threads, memory, is_remote=is_remote, held=held, is_for_a_job=is_for_a_job)


_GRANTED: ContextVar[Resources | None] = ContextVar("resources", default=None)
_whole_machine = cache(Resources.allotted)


def granted() -> Resources:
    """The resources of the run in progress, or outside a run those of the machine."""
    return _GRANTED.get() or _whole_machine()


@contextmanager
def using(resources: Resources) -> Iterator[Resources]:
    token = _GRANTED.set(resources)
    try:
        yield resources
    finally:
        _GRANTED.reset(token)


def grant(budget: Budget) -> None:
    """Put a budget in force until the run ends, or whichever `using` block is the innermost."""
    _GRANTED.set(replace(granted(), room=budget.room, divided=budget))


def _of_a_task() -> Resources:
    return replace(granted(), threads=1, sweep=None, is_task=True, team=granted().team or granted().threads)


class _Pool(ThreadPoolExecutor):
    """The run's threads. A task writes to the log of the run that started it, and is granted one thread.

    `idle` counts the free threads, not including the one that leads the run.
    """

    def __init__(self, threads: int) -> None:
        super().__init__(threads, thread_name_prefix="gwsel")
        self.idle = Semaphore(threads - 1)

    def together(self, work: Callable[[int, int], None], most: int) -> None:
        """Run `work(turn, turns)` on this thread and on idle ones, up to `most` in all."""
        turns = 1
        while turns < most and self.idle.acquire(blocking=False):
            turns += 1

        def help(turn: int) -> None:
            try:
                work(turn, turns)
            finally:
                self.idle.release()

        helpers = [self.submit(help, turn) for turn in range(1, turns)]
        try:
            work(0, turns)
        finally:
            if helpers:
                # Another thread may take this one's place while it waits.
                self.idle.release()
                try:
                    wait(helpers)
                finally:
                    self.idle.acquire()
        for helper in helpers:
            helper.result()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        with using(_of_a_task()):
            return super().submit(copy_context().run, function, *arguments, **keywords)


@cache
def _pool(threads: int, process: int) -> _Pool:
    """Threads do not survive a fork, so each process has its own."""
    return _Pool(threads)


def parallel(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Run `function` on each item, in a plain pool of threads. Each thread takes the next item when it is free.

    This is for work that is too fine for Dask: many items take less time than a scheduler needs to hand one out.
    Over the briefest, threads would only hand the GIL back and forth. So a function whose items were that brief the
    last time gets further threads only once they take longer.
    """
    waiting, results, threads = deque(enumerate(items)), dict[int, Value](), granted().threads
    code, spent = getattr(function, "__code__", None), list[float]()

    def is_brief() -> bool:
        return sum(spent) < _BRIEF * len(spent) and len(results) + len(waiting) <= _MOST_BRIEF

    def work(*_: int, while_brief: bool = False) -> None:
        try:
            while not (while_brief and spent and not is_brief()):
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                start = time.thread_time()
                results[index] = function(item)
                spent.append(time.thread_time() - start)
        except BaseException:
            waiting.clear()
            raise

    with using(_of_a_task()):
        if code in _WERE_BRIEF:
            work(while_brief=True)
        _pool(threads, os.getpid()).together(work, min(threads, len(waiting)))
    if code:
        (_WERE_BRIEF.add if is_brief() else _WERE_BRIEF.discard)(code)
    return [results[index] for index in range(len(results))]


def share_out(function: Callable[[slice], None], size: int, most: int) -> None:
    """Cut `range(size)` into up to `most` equal parts, and run `function` on them here and on the idle threads.

    Unlike `parallel`, this can use other threads from inside a task.
    """

    def work(turn: int, turns: int) -> None:
        function(slice(size * turn // turns, size * (turn + 1) // turns))

    if min(most, size, threads := granted().team or granted().threads) < 2:
        return function(slice(0, size))
    return _pool(threads, os.getpid()).together(work, min(most, size))


def compute(graph: dict[Any, tuple[Any, ...]], keys: list[Any]) -> list[Any]:
    """Run a Dask graph on the run's threads, where Dask's diagnostics see it."""
    import dask.threaded

    if granted().is_task:
        return list(dask.get(graph, keys, callbacks=[]))
    if granted().threads == 1 or len(graph) == 1:
        return list(dask.get(graph, keys))
    # Its tasks fill the pool, so they have no threads to borrow.
    with using(replace(granted(), team=1)):
        return list(dask.threaded.get(graph, keys, pool=_pool(granted().threads, os.getpid())))


def parse_memory(size: str | int, flag: str = "--memory") -> int:
    """Bytes in `700` (MiB, as in PLINK), `8G`, `8GB` or `8GiB`. Units are binary, as in schedulers."""
    import dask.utils

    text = str(size).strip().upper().removesuffix("B").removesuffix("I")
    try:
        if not text[0].isdigit():
            raise ValueError(text)
        return int(dask.utils.parse_bytes(text + ("iB" if text[-1].isalpha() else "MiB")))
    except (ValueError, IndexError):
        raise InputError(f"{flag} must be a size such as 700 (MiB) or 8G, not {size!r}") from None
