"""The adaptive lasso: a second lasso, whose penalties come from the first."""

from dataclasses import replace

import numpy as np

from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import GridOptions
from gwsel.selection.curve import Curve
from gwsel.selection.methods.lasso import ALONG_LAMBDA, Lasso
from gwsel.selection.task import Task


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
        options = task.options
        recipe = replace(task.recipe, options=replace(options, grid=GridOptions()), lambdas=None)
        first = Lasso(replace(task, settings=task.settings | {"STAGE": "first"}, recipe=recipe))
        first.follow()
        curve = min(first.curves, key=Curve.least)
        estimates, adapted = curve.steps[curve.choose("min")].estimates, []
        del first
        for training, factors, estimate in zip(task.trainings, task.factors, estimates, strict=True):
            effects = np.abs(estimate.beta) * training.deviations[estimate.variants] / training.family.scale
            adapted.append(np.where(factors == 0, 0, np.inf))
            adapted[-1][estimate.variants] = (
                factors[estimate.variants] / effects**options.method.adaptive_power
            )
        super().__init__(replace(task, factors=adapted), [curve.l1_ratio])
