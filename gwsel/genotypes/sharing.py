"""Several analyses of one genotype store, run in turns so that one read serves the passes of all.

Each runs as a coroutine until it asks for a pass. When all have asked, one sweep serves them all. So an analysis
computes just what it would alone, however deep in a solver or a user's method its passes are, and only one of them
uses the threads at a time.

An analysis that waits holds far less than the most that it may come to need, so that most is set aside only once.
What the others hold is measured: one that would take the process past a ceiling goes on, and has its passes to itself.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import TypeVar

import numpy as np
from greenlet import getcurrent, greenlet

from gwsel.genotypes.passes import Pass, sweep
from gwsel.runtime.allocation import in_use, resident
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


@contextmanager
def admitted(at_once: int, ceiling: float = inf) -> Iterator[None]:
    """Once all have come this far, they go on in groups of `at_once`.

    This one may need all memory above the `ceiling`, so it gets its turn only while the process holds no more.
    """
    if not isinstance(turns := granted().sweep, _Turns):
        yield
        return
    turns.wait(())
    while len(turns.ceilings) >= at_once:
        turns.wait(())
    turns.ceilings[getcurrent()] = ceiling
    try:
        yield
    finally:
        del turns.ceilings[getcurrent()]


@dataclass(eq=False)
class _Turns:
    """What the coroutines have in place of the run's `sweep`.

    `ceilings` are those of the admitted ones. The results of the passes that they wait for are `due` in bytes.
    """

    sweep: Callable[[Sequence[Pass]], list[np.ndarray]]
    due: int = 0
    ceilings: dict[greenlet, float] = field(default_factory=dict)

    def __call__(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        if (ceiling := min(self.ceilings.values(), default=inf)) < inf:
            due = self.due + sum(each.blank().nbytes for each in passes)
            if resident() + due > ceiling and in_use() + due > ceiling:
                return self._by_store(passes)
            self.due = due
        return self.wait(passes)

    def wait(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        """Without `passes`, until no other asks for any."""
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
                results, self.due = deque(self._by_store(passes)), 0
                for coroutine, own in asked.items():
                    if own or not passes:
                        asked[coroutine] = coroutine.switch([results.popleft() for _ in own])
        finally:
            for coroutine in filter(None, coroutines):
                coroutine.throw()
