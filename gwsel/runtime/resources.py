"""The threads and memory of one run, and the Dask graphs that use them."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

from gwsel.errors import InputError
from gwsel.options.resources import MachineOptions, ResourceOptions
from gwsel.runtime import allocation

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Resources:
    """`memory` is the budget in bytes, of which genotypes may fill `room` (by default half).

    `sweep` replaces `gwsel.genotypes.passes.sweep`, to share passes or, if `is_remote`, to run them elsewhere.
    `work` counts what the run has done.
    """

    threads: int
    memory: int
    room: int = -1
    sweep: Callable[..., list[Any]] | None = None
    is_remote: bool = False
    work: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if self.room < 0:
            object.__setattr__(self, "room", self.memory // 2)

    @classmethod
    def allotted(cls, options: MachineOptions | None = None) -> "Resources":
        options = options or MachineOptions()
        # The rest is for the system, and for the other processes of a job.
        memory = allocation.memory() * 9 // 10 if options.memory is None else parse_memory(options.memory)
        is_remote = isinstance(options, ResourceOptions) and options.scheduler is not None
        return cls(options.threads or allocation.cores(), memory, is_remote=is_remote)

    def map(self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Run `function` on each item, as one Dask graph. It must not call `map` itself.

        Each thread has one task, which takes the next item when it is free: many items take under a
        millisecond, less than a scheduler needs to hand out another task. A single item needs no graph.
        """
        waiting, results = deque(enumerate(items)), {}
        if len(waiting) == 1:
            return [function(waiting[0][1])]
        import dask.threaded

        def work() -> None:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)

        graph = {
            ("work", task): (partial(copy_context().run, work),)
            for task in range(min(self.threads, len(waiting)))
        }
        try:
            dask.threaded.get(graph, list(graph), pool=_pool(self.threads, os.getpid()))
        finally:
            waiting.clear()
        return [results[index] for index in range(len(results))]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(threads, thread_name_prefix="gwsel")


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
