"""Regression on each fit's own first principal components, carried back to effects of the variants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gwsel.cohort.structure.svd import Search, Standardised, search, search_near
from gwsel.errors import InputError
from gwsel.models.problem import Solution, Training, fit_null
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.selection.choice import Curve, Step
from gwsel.selection.method import Method, Task

# Every variant is in the model, and so in its tables.
_TABLE_ROW = 500


@dataclass(frozen=True)
class _Terms:
    """The unpenalised variants, and then the components: `values` (k, n) is `matrix.dot(loadings)`."""

    values: np.ndarray
    loadings: np.ndarray
    n_free: int


def _standardised(training: Training) -> Standardised:
    variances = np.where(training.deviations > 0, training.deviations.astype(np.float64) ** 2, np.inf)
    return Standardised(training.matrix, training.family.weights, variances, np.float64)


def _terms(found: Search, free: np.ndarray) -> _Terms:
    matrix = found.scaled.matrix
    loadings = np.vstack([free[:, None] == np.arange(matrix.n_variants), found.components.loadings])
    return _Terms(np.vstack([matrix.decode(free), found.values]), loadings, len(free))


def _solve(training: Training, terms: _Terms, count: int) -> Solution:
    values, own = terms.values[: terms.n_free + count], training.fixed
    fixed = own.beside(values.T)
    fit = fit_null(fixed)
    shares = fixed.coefficients(fit.gamma)[1][-len(values) :]
    predictor = replace(fit, gamma=own.gamma_of(fit.eta - shares @ values))
    beta = shares @ terms.loadings[: len(values)]
    return Solution(np.nan, np.arange(len(beta)), beta, predictor, 0.0)


def _sizes(n_samples: int, n_variants: int, n_fits: int, count: int) -> tuple[int, int]:
    """Two sizes in bytes: the components and dense models of all fits, and the working memory of one fit."""
    held = 8 * n_fits * ((count + 8) * n_variants + count * n_samples) + 8 * (count + 12) * n_samples
    return held + _TABLE_ROW * n_variants, 8 * (count + 12) * (20 * n_samples + 4 * n_variants)


class ComponentRegression(Method):
    """One step for each number of components."""

    @classmethod
    def asked(cls) -> str:
        return "--filter pcs"

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        count = options.filters.counts[-1] + shape.n_unpenalised
        return sum(_sizes(shape.n_samples, shape.n_variants, shape.n_fits, count))

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        """The fits share the reading of a pass, but not its products."""
        return Effort.of_passes(50, shape, slowness=12)

    def __init__(self, task: Task) -> None:
        self.task, self.counts = task, task.options.filters.counts
        matrix, most, free = task.full.matrix, self.counts[-1], np.flatnonzero(task.factors[-1] == 0)
        if most + len(free) >= min(training.freedom for training in task.trainings):
            raise InputError(f"--screen-top {most} is too many components for the samples of a fold")
        held, at_work = _sizes(matrix.n_samples, matrix.n_variants, len(task.trainings), most + len(free))
        whole = search(_standardised(task.full), most, task.options.tuning.seed, is_rough=True)
        self.terms, folds, at_once = [], task.trainings[:-1], max(1, (task.spare - held) // at_work)
        # A fold starts from the search of all samples, which has seen no trait.
        for start in range(0, len(folds), at_once):
            parts = list(map(_standardised, folds[start : start + at_once]))
            self.terms += [_terms(found, free) for found in search_near(parts, whole)]
        self.terms.append(_terms(whole, free))
        self.curves = [replace(task.curve(np.nan, len(self.counts)), stops_early=False)]

    def _step(self, count: int) -> tuple[Step, Solution]:
        fits = zip(self.task.trainings, self.terms, strict=True)
        solutions = [_solve(training, terms, count) for training, terms in fits]
        size = int(np.count_nonzero(solutions[-1].beta))
        return self.task.validation.step(solutions, N_SELECTED=size, SCREEN_TOP=count), solutions[-1]

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,) = self.curves
        for count in self.counts[len(curve.steps) :]:
            yield curve, replace(self._step(count)[0], estimates=[])

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        return self._step(self.counts[index])
