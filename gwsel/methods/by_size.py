"""Unpenalised models: least squares on given variants, and the searches by size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np

from gwsel.errors import ConvergenceError, InputError
from gwsel.kernels.subsets import best_subsets
from gwsel.methods.limits import check_size, largest_subset
from gwsel.solvers import greedy
from gwsel.solvers.problem import Solution
from gwsel.solvers.regression import Refit, predictor_of, refit
from gwsel.tuning.curve import Curve, Step
from gwsel.tuning.search import Search, Task

_USUAL_SIZE = 1000
# For each pair of a fit's variants: the root of its inverse Hessian, copies of it, and the steps' estimates.
_PAIR_BYTES = 40
# A logistic model's Hessian is measured again after this many drops, and after each once it is this small.
_REFRESH = 25


class _BySize(ABC):
    """A `Search` whose step d has d variants in each fit, beside the unpenalised ones."""

    def __init__(self, task: Task) -> None:
        self.task, self.map = task, task.trainings[-1].matrix.resources.map
        fits = list(zip(task.trainings, task.factors, strict=True))
        self.forced = [np.flatnonzero(factors == 0) for factors in task.factors]
        self.open = [np.flatnonzero((f > 0) & np.isfinite(f) & (fit.deviations > 0)) for fit, f in fits]
        self.n_open, self.n_forced = max(map(len, self.open)), max(map(len, self.forced))
        # What the samples of the smallest fit leave for variants.
        self.freedom = int(
            min(np.count_nonzero(fit.family.weights) - len(fit.fixed.basis) for fit, _ in fits)
        )
        check_size(task.options.method.method, self.n_open + self.n_forced, self.freedom)
        self.curves = [task.curve(np.nan, 1 + self._largest())]

    @abstractmethod
    def _largest(self) -> int:
        """The size of the last step. Raises if that cannot be had."""

    def _check_memory(self, size: int) -> None:
        needed = _PAIR_BYTES * len(self.forced) * (size + self.n_forced) ** 2
        if needed > self.task.spare:
            raise self.task.too_little_memory(f"a model of {size + self.n_forced:,} variants", needed)

    def _refits(self, variants: Sequence[np.ndarray]) -> list[Refit]:
        """Each fit with its unpenalised variants and these."""
        whole = [
            np.append(forced, np.setdiff1d(own, forced))
            for forced, own in zip(self.forced, variants, strict=True)
        ]
        self.task.trainings[-1].matrix.hold(np.concatenate(whole))
        return self.map(lambda fit: refit(*fit), zip(self.task.trainings, whole, strict=True))

    def _step(self, fits: Sequence[Refit]) -> Step:
        return self.task.validation.step(
            [fit.solution() for fit in fits], **_criteria(fits[-1], self.forced[-1])
        )

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        step = curve.steps[index]
        estimate = step.estimates[-1]
        predictor = predictor_of(self.task.trainings[-1], estimate)
        return step, Solution(np.nan, estimate.variants, estimate.beta, predictor, np.nan)


def _criteria(fit: Refit, forced: np.ndarray) -> dict[str, float]:
    """The extended BIC counts every subset of the cohort's variants, also where a filter came first."""
    count, loss = np.count_nonzero(fit.family.weights), fit.predictor.loss
    deviance = count * (
        math.log(4 * math.pi * max(loss, 1e-300)) + 1 if fit.family.is_quadratic else 2 * loss
    )
    chosen = np.count_nonzero(~np.isin(fit.variants, forced))
    others = np.count_nonzero(fit.training.deviations) - len(fit.variants)
    subsets = math.lgamma(chosen + others + 1) - math.lgamma(chosen + 1) - math.lgamma(others + 1)
    bic = deviance + math.log(count) * len(fit.root)
    return {"AIC": deviance + 2 * len(fit.root), "BIC": bic, "EBIC": bic + 2 * subsets}


class LeastSquares(_BySize):
    """One step, with every variant that the filter allows."""

    def _largest(self) -> int:
        self._check_memory(self.n_open)
        return 0

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        if not self.curves[0].is_done:
            yield self.curves[0], self._step(self._refits(self.open))


class Forward(_BySize):
    """Forward selection. After each addition `stepwise` may drop a variant, and `l0` swaps while that gains."""

    def _largest(self) -> int:
        most, given = (
            min(self.n_open, max(0, self.freedom - self.n_forced - 1)),
            self.task.options.method.max_size,
        )
        size = min(most, given) if given else min(most, self.freedom // 2, _USUAL_SIZE)
        self._check_memory(size if given else 0)
        return size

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
            self._check_memory(size := len(curve.steps))
            running = searches
            while running:
                with task.run.solver.stopwatch("passes"):
                    greedy.catch_up(matrix, running)
                with task.run.solver.stopwatch("working sets"):
                    task.trainings[-1].matrix.hold(
                        np.concatenate([search.fit.variants for search in searches])
                    )
                    running = list(compress(running, self.map(partial(self._move, size), running)))
            if all(search.size < size for search in searches):
                return
            yield curve, self._step([search.fit for search in searches])

    def _move(self, size: int, search: greedy.Greedy) -> bool:
        """One fit's move towards its model of `size`. True if it may have another."""
        method, before = self.task.options.method.method, search.fit.predictor.loss
        if search.size == size:
            return search.swap()
        if not search.grow():
            return False
        return search.prune(before) if method == "stepwise" else method == "l0"


class Backward(_BySize):
    """From all allowed variants, drop the one of least Wald statistic, down to none."""

    def _largest(self) -> int:
        self._check_memory(self.n_open)
        return min(self.n_open, self.task.options.method.max_size or self.n_open)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,), steps = self.curves, []
        if curve.is_done:
            return
        fits = list(zip(self._refits(self.open), self.forced, strict=True))
        largest = max(np.count_nonzero(~np.isin(fit.variants, forced)) for fit, forced in fits)
        for size in range(largest, len(curve.steps) - 1, -1):
            self.map(partial(_shrink, size), fits)
            if size < curve.length:
                steps.append(self._step([fit for fit, _ in fits]))
        yield from ((curve, step) for step in reversed(steps))


def _shrink(size: int, both: tuple[Refit, np.ndarray]) -> None:
    fit, forced = both
    is_forced = np.isin(fit.variants, forced)
    if np.count_nonzero(~is_forced) > size:
        if not fit.family.is_quadratic and (size < _REFRESH or size % _REFRESH == 0):
            fit.refresh()
        fit.drop(int(np.where(is_forced, np.inf, fit.beta**2 / fit.variances()).argmin()))
        try:
            fit.solve()
        except ConvergenceError:
            # The larger model separated the classes, so its effects and its Hessian are no start for this one.
            fit.restart()
            fit.solve()


class BestSubset(_BySize):
    """The subset of least residual sum of squares at each size, found by trying all."""

    def _largest(self) -> int:
        most, given = largest_subset(self.n_open), self.task.options.method.max_size
        if given and min(given, self.n_open) > most:
            raise InputError(
                f"--method best-subset reaches size {most} among {self.n_open:,} variants, not {given}; "
                "lower --max-size, keep fewer variants with --screen-top, or use --method l0"
            )
        self._check_memory(self.n_open)
        return min(most, given or most, max(0, self.freedom - self.n_forced - 1))

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,) = self.curves
        if curve.is_done:
            return
        fits = zip(self._refits(self.forced), self.open, strict=True)
        subsets = self.map(lambda fit: _enumerate(*fit, curve.length - 1), fits)
        for size in range(len(curve.steps), max(map(len, subsets))):
            yield curve, self._step(self._refits([each[min(size, len(each) - 1)] for each in subsets]))


def _enumerate(fit: Refit, variants: np.ndarray, largest: int) -> list[np.ndarray]:
    """The best subset of each size from 0 on, beside what `fit` has."""
    best = np.full((largest, largest), -1)
    if largest and len(variants):
        least = greedy.COLLINEAR * fit.training.norms[variants].astype(np.float64) ** 2
        best_subsets(*fit.beside(variants), least, best)
    return [variants[:0], *(variants[row[: size + 1]] for size, row in enumerate(best) if row[0] >= 0)]


SEARCHES: dict[str, Callable[[Task], Search]] = {
    "ols": LeastSquares,
    "forward": Forward,
    "backward": Backward,
    "stepwise": Forward,
    "best-subset": BestSubset,
    "l0": Forward,
}
