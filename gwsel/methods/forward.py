"""Forward selection."""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from gwsel.methods import _greedy as greedy
from gwsel.methods._by_size import BySize
from gwsel.options.fit import FitOptions
from gwsel.runtime.budget import Shape
from gwsel.runtime.resources import parallel
from gwsel.tuning.curve import Curve, Step

_USUAL_SIZE = 1000


class ForwardSelection(BySize, name="forward"):
    """Each step takes in the variant that lowers the loss most."""

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """Each fit also follows the score and the information of every variant."""
        return super().memory(shape, options) + shape.n_fits * (48 * shape.n_variants + 100 * shape.n_samples)

    @classmethod
    def largest(cls, n_allowed: int, shape: Shape, options: FitOptions) -> int:
        return min(
            n_allowed, shape.n_samples, options.method.max_size or min(shape.n_samples // 2, _USUAL_SIZE)
        )

    def _largest(self) -> int:
        most, given = (
            min(self.n_open, max(0, self.freedom - self.n_forced - 1)),
            self.task.options.method.max_size,
        )
        return min(most, given) if given else min(most, self.freedom // 2, _USUAL_SIZE)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,), task = self.curves, self.task
        if curve.is_done:
            return
        variants, matrix = task.allowed()
        fits = self._refits(
            [each.variants for each in curve.steps[-1].estimates] if curve.steps else self.forced
        )
        if not curve.steps:
            yield curve, self._step(fits)
        if curve.is_done:
            return
        searches = greedy.start(matrix, variants, fits, [factors[variants] for factors in task.factors])
        while not curve.is_done:
            size, running = len(curve.steps), searches
            while running:
                with task.solver.stopwatch("passes"):
                    greedy.catch_up(matrix, running)
                with task.solver.stopwatch("working sets"):
                    task.full.matrix.hold(np.concatenate([search.fit.variants for search in searches]))
                    running = list(compress(running, parallel(partial(self._move, size), running)))
            if all(search.size < size for search in searches):
                return
            yield curve, self._step([search.fit for search in searches])

    def _move(self, size: int, search: greedy.Greedy) -> bool:
        """Make one fit's next move towards its model of `size`. True if it may need another."""
        search.grow()
        return False
