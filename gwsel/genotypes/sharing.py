"""Several analyses of one genotype store, run in turns so that one read serves the passes of all."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context

import numpy as np
from greenlet import getcurrent, greenlet

from gwsel.genotypes.passes import Pass, sweep
from gwsel.runtime.resources import Resources


class SharedPasses:
    """A `Resources.sweep` for jobs that know nothing of each other.

    Each job runs as a coroutine until it asks for a pass. When all have asked, one sweep serves them all.
    So a job computes just what it would alone, and only one of them uses the threads at a time.
    """

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._jobs: set[greenlet] = set()

    def __call__(self, passes: Sequence[Pass], resources: Resources) -> list[np.ndarray]:
        return self._pause(passes) if getcurrent() in self._jobs else self._sweep(passes)

    def wait_for_all(self) -> None:
        """Hold a job until the others have caught up, so that their next passes are the same ones."""
        self._pause(())

    def _pause(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        scheduler = getcurrent().parent
        assert scheduler is not None
        return scheduler.switch(passes)

    def _sweep(self, passes: Sequence[Pass]) -> list[np.ndarray]:
        return (self.resources.sweep or sweep)(passes, self.resources)

    def run(self, jobs: Iterable[Callable[[], None]]) -> None:
        coroutines = [greenlet(job) for job in jobs]
        for coroutine in coroutines:
            coroutine.gr_context = copy_context()
        self._jobs = set(coroutines)
        try:
            asked = {coroutine: coroutine.switch() for coroutine in coroutines}
            while asked := {coroutine: passes for coroutine, passes in asked.items() if not coroutine.dead}:
                passes = [each for passes in asked.values() for each in passes]
                results = deque(self._sweep(passes) if passes else [])
                for coroutine, own in asked.items():
                    if own or not passes:
                        asked[coroutine] = coroutine.switch([results.popleft() for _ in own])
        finally:
            for coroutine in filter(None, coroutines):
                coroutine.throw()
