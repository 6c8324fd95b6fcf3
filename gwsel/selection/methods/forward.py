"""Forward selection: plain, stepwise, and with swaps."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from gwsel.models.problem import Solution
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort, usual_size
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import parallel
from gwsel.selection.curve import Curve, Step
from gwsel.selection.methods import greedy
from gwsel.selection.methods.by_size import BySize

_USUAL_SIZE = 1000
# A fit may be this many sizes ahead of the slowest, so that it need not sit out the passes for another's swaps.
_AHEAD = 4


class _Found(NamedTuple):
    size: int
    solution: Solution
    criteria: dict[str, float]


class ForwardSelection(BySize, name="forward"):
    """Each step takes in the variant that lowers the loss most."""

    stops_early = True
    # How many moves a size usually takes, each with a pass.
    moves_a_size: ClassVar[float] = 1.0

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """Each fit also follows the score and the information of every variant, and holds the models ahead."""
        each = 48 * shape.n_variants + (100 + 16 * _AHEAD) * shape.n_samples
        return super().memory(shape, options) + shape.n_fits * each

    @classmethod
    def largest(cls, n_allowed: int, shape: Shape, options: FitOptions) -> int:
        return min(
            n_allowed, shape.n_samples, options.method.max_size or min(shape.n_samples // 2, _USUAL_SIZE)
        )

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        size = cls.largest(n_allowed, shape, options)
        moves = cls.moves_a_size * (size if options.grid.no_early_stop else min(size, usual_size(shape) / 10))
        return Effort.of_passes(moves * n_allowed / shape.n_variants, shape) + Effort(
            steps=moves * shape.n_fits
        )

    def _largest(self) -> int:
        most = min(self.n_open, max(0, self.freedom - self.n_forced - 1))
        given = self.task.options.method.max_size
        return min(most, given) if given else min(most, self.freedom // 2, _USUAL_SIZE)

    def _search(self, curve: Curve) -> Iterator[Step]:
        task, (variants, matrix) = self.task, self.task.allowed()
        fits = self._refits(
            [fit.variants for fit in curve.steps[-1].estimates] if curve.steps else self.forced
        )
        if not curve.steps:
            yield self._step(fits)
        if curve.is_done:
            return
        searches = greedy.start(matrix, variants, fits, self.open)
        found: list[deque[_Found]] = [deque() for _ in searches]
        while not curve.is_done:
            size = len(curve.steps)
            advance = partial(self._advance, range(size, min(size + _AHEAD, curve.length)))
            while not all(found):
                with task.solver.stopwatch("passes"):
                    greedy.catch_up(matrix, searches)
                with task.solver.stopwatch("working sets"):
                    task.full.matrix.hold(np.concatenate([search.fit.variants for search in searches]))
                    parallel(advance, zip(searches, found, strict=True))
            models = [queue.popleft() for queue in found]
            if all(model.size < size for model in models):
                return
            yield task.validation.step([model.solution for model in models], **models[-1].criteria)

    def _advance(self, sizes: range, work: tuple[greedy.Greedy, deque[_Found]]) -> None:
        """Move one fit on until it needs a pass, and queue its models of these `sizes`."""
        search, found = work
        while not search.moves and len(found) < len(sizes):
            if not self._move(sizes[len(found)], search):
                fit = search.fit
                figures = fit.criteria() if fit.training is self.task.full else {}
                found.append(_Found(fit.size, fit.solution(), figures))

    def _move(self, size: int, search: greedy.Greedy) -> bool:
        """Make one fit's next move towards its model of `size`. True if it may need another."""
        search.grow()
        return False


class Stepwise(ForwardSelection, name="stepwise"):
    """A variant may be dropped after each addition."""

    moves_a_size = 1.3

    def _move(self, size: int, search: greedy.Greedy) -> bool:
        before = search.fit.predictor.loss
        return search.grow() and search.prune(before)


class Swapping(ForwardSelection, name="l0"):
    """Variants are swapped at each size, for as long as that gains."""

    moves_a_size = 3.0

    def _move(self, size: int, search: greedy.Greedy) -> bool:
        return search.swap() if search.fit.size == size else search.grow()
