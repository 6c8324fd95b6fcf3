"""Several analyses of one genotype store, run in turns so that one read serves the passes of all."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import replace

import numpy as np
from greenlet import getcurrent, greenlet

from gwsel.genotypes.passes import Pass, sweep
from gwsel.runtime.resources import granted, using


class SharedPasses:
    """Shares the passes of jobs that know nothing of each other.

    Each job runs as a coroutine until it asks for a pass. When all have asked, one sweep serves them all.
    So a job computes just what it would alone, and only one of them uses the threads at a time.
    """

    def __init__(self) -> None:
        self._sweep = granted().sweep or sweep

    def wait_for_all(self) -> None:
        """Hold a job until the others have caught up, so that their next passes are the same ones."""
        self._pause(())

    def _pause(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        scheduler = getcurrent().parent
        assert scheduler is not None
        return scheduler.switch(passes)

    def _by_store(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        """A job may have rows of its own, such as those of its dominance terms."""
        results: dict[int, np.ndarray] = {}
        for store in dict.fromkeys(each.rows.store for each in passes):
            own = [index for index, each in enumerate(passes) if each.rows.store is store]
            results.update(zip(own, self._sweep([passes[index] for index in own]), strict=True))
        return [results[index] for index in range(len(passes))]

    def run(self, jobs: Iterable[Callable[[], None]]) -> None:
        coroutines = [greenlet(job) for job in jobs]
        with using(replace(granted(), sweep=self._pause)):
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
