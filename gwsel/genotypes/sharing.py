"""Several analyses of one genotype store, run in turns so that one read serves the passes of all.

Each runs as a coroutine until it asks for a pass. When all have asked, one sweep serves them all. So an analysis
computes just what it would alone, however deep in a solver or a user's method its passes are, and only one of them
uses the threads at a time.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
from greenlet import getcurrent, greenlet

from gwsel.genotypes.passes import Pass, sweep
from gwsel.runtime.resources import Resources, granted, using

Item = TypeVar("Item")
Value = TypeVar("Value")


def in_turns(work: Callable[[Item], Value], items: Sequence[Item], at_once: int) -> list[Value]:
    """The result of `work` for each item. Only `at_once` of them run together, to bound the memory."""
    turns, at_once, results = _Turns(granted().sweep or sweep), max(1, at_once), {}

    def run(index: int) -> None:
        results[index] = work(items[index])

    for start in range(0, len(items), at_once):
        turns.run([greenlet(partial(run, index)) for index in range(len(items))[start : start + at_once]])
    return [results[index] for index in range(len(items))]


def wait_for_all() -> None:
    """Hold an analysis until any others have caught up, so that their next passes are the same ones."""
    if isinstance(turns := granted().sweep, _Turns):
        turns(())


def alone() -> AbstractContextManager[Resources]:
    """Within this, an analysis shares no passes, and so any others wait for it."""
    turns = granted().sweep
    return using(replace(granted(), sweep=turns.sweep if isinstance(turns, _Turns) else turns))


@dataclass(frozen=True)
class _Turns:
    """What the coroutines have in place of the run's `sweep`."""

    sweep: Callable[[Sequence[Pass]], list[np.ndarray]]

    def __call__(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        scheduler = getcurrent().parent
        assert scheduler is not None
        return scheduler.switch(passes)

    def _by_store(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        """An analysis may have rows of its own, such as those of its dominance terms."""
        results: dict[int, np.ndarray] = {}
        for store in dict.fromkeys(each.rows.store for each in passes):
            own = [index for index, each in enumerate(passes) if each.rows.store is store]
            results.update(zip(own, self.sweep([passes[index] for index in own]), strict=True))
        return [results[index] for index in range(len(passes))]

    def run(self, coroutines: list[greenlet]) -> None:
        with using(replace(granted(), sweep=self)):
            for coroutine in coroutines:
                coroutine.gr_context = copy_context()
        try:
            asked = {coroutine: coroutine.switch() for coroutine in coroutines}
            while asked := {coroutine: passes for coroutine, passes in asked.items() if not coroutine.dead}:
                passes = [each for passes in asked.values() for each in passes]
                results = deque(self._by_store(passes))
                for coroutine, own in asked.items():
                    if own or not passes:
                        asked[coroutine] = coroutine.switch([results.popleft() for _ in own])
        finally:
            for coroutine in filter(None, coroutines):
                coroutine.throw()
