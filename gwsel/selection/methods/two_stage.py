"""The adaptive and the relaxed lasso, which each build on a first lasso."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.models.descent import descend
from gwsel.models.problem import Estimate, Problem, Solution, Training
from gwsel.models.regression import refit
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import GridOptions
from gwsel.runtime.resources import parallel
from gwsel.selection.choice import Curve, Outputs, Step
from gwsel.selection.method import Task
from gwsel.selection.methods.lasso import ALONG_LAMBDA, Lasso

log = logging.getLogger(__name__)

# The lasso's share in a relaxed model, as in glmnet.
_SHARES = (0.75, 0.5, 0.25, 0.0)
# A refit's largest gradient, in units of the trait and of the variant's standard deviation.
_PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-5, 1e-7
# Up to this size a refit on the whole Hessian is cheap, and beyond it the local LD must do.
_SMALL = 64

Pair = tuple[Solution, Solution]
"""One fit's lasso model, and the unpenalised model of the same variants."""


class Adaptive(Lasso, name="adaptive"):
    """Each fit divides a variant's penalty by its standardised effect in that fit's first lasso.

    The first lasso is the one of least CV loss on the default grid.
    """

    takes = (*ALONG_LAMBDA, "adaptive_power")

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """Each fit has penalty factors of its own."""
        return 8 * shape.n_fits * shape.n_variants

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        """The second lasso has few variants, but a longer path."""
        return super().effort(shape, options, n_allowed) * 2

    def __init__(self, task: Task) -> None:
        power = task.options.method.adaptive_power
        first = Lasso(replace(task.on_grid(GridOptions()), settings=task.settings | {"STAGE": "first"}))
        first.follow()
        curve = min(first.curves, key=Curve.least)
        estimates, adapted = curve.steps[curve.choose("min")].estimates, []
        del first
        for training, factors, estimate in zip(task.trainings, task.factors, estimates, strict=True):
            effects = (training.sizes(estimate) / training.family.scale) ** power
            adapted.append(np.where(factors == 0, 0, np.inf))
            adapted[-1][estimate.variants] = factors[estimate.variants] / effects
        super().__init__(replace(task, factors=adapted), [curve.l1_ratio])


class Relaxed(Lasso, name="relaxed"):
    """Each of the lasso's models is blended: GAMMA times itself, and the rest the unpenalised fit of its variants."""

    has_coefficients = True

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """Each fit has three linear predictors, with their residuals: the lasso's, the refit's and the blend's."""
        return 48 * shape.n_fits * shape.n_samples

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        return super().effort(shape, options, n_allowed) * 1.5

    def __init__(self, task: Task) -> None:
        self.task = task
        self.lasso = Lasso(replace(task, settings=task.settings | {"GAMMA": 1.0}))
        self.blends = {
            plain: [task.curve(plain.l1_ratio, plain.length, GAMMA=share) for share in _SHARES]
            for plain in self.lasso.curves
        }
        self.curves = [curve for plain, blends in self.blends.items() for curve in (plain, *blends)]

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        yield from self.lasso.steps()
        for plain, blends in self.blends.items():
            for index, step in enumerate(plain.steps):
                due = [curve for curve in blends if len(curve.steps) == index and not curve.is_done]
                if not due:
                    continue
                try:
                    pairs = self._pairs(step, _PATH_TOLERANCE)
                except ConvergenceError:
                    log.info(
                        "The %d variants at %s have no stable refit, so the blends end", step.size, step.place
                    )
                    break
                for curve in due:
                    blended = self.task.validation.step(self._blend(pairs, curve), N_SELECTED=step.size)
                    yield curve, replace(blended, estimates=[])
        self.curves = [curve for curve in self.curves if curve.steps]

    def outputs(self, step: Step) -> Outputs:
        return self.lasso.outputs(step)

    def _pairs(self, step: Step, tolerance: float) -> list[Pair]:
        matrix = self.task.full.matrix
        matrix.hold(variants := np.concatenate([estimate.variants for estimate in step.estimates]))
        self.lasso.neighbours.add(variants)
        unpenalised = np.zeros(matrix.n_variants)

        def both(fit: tuple[Training, Estimate]) -> Pair:
            training, estimate = fit
            problem, unit = Problem(training, 1.0, 1.0, unpenalised), training.family.scale
            lasso = training.solution(estimate, step.lam, 0.0)
            if len(estimate.variants) <= _SMALL:
                free = refit(training, estimate.variants).solution()
                return lasso, replace(free, variants=lasso.variants, beta=free.beta_of(lasso.variants))
            return lasso, descend(problem, unit, estimate, self.lasso.neighbours, tolerance)

        with self.task.solver.stopwatch("refits"):
            return parallel(both, zip(self.task.trainings, step.estimates, strict=True))

    def _blend(self, pairs: list[Pair], curve: Curve) -> list[Solution]:
        fits = zip(self.task.trainings, pairs, strict=True)
        return [training.blend(*pair, 1 - curve.settings["GAMMA"]) for training, pair in fits]

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        if curve in self.blends:
            return self.lasso.finish(curve, index)
        plain = next(plain for plain, blends in self.blends.items() if curve in blends)
        step, lasso = self.lasso.finish(plain, index)
        step = replace(step, estimates=[*step.estimates[:-1], lasso.estimate()])
        try:
            solutions = self._blend(self._pairs(step, _FINAL_TOLERANCE), curve)
        except ConvergenceError:
            solutions = self._blend(self._pairs(step, _PATH_TOLERANCE), curve)
        step = replace(curve.steps[index], estimates=[solution.estimate() for solution in solutions])
        return step, replace(solutions[-1], violation=lasso.violation)
