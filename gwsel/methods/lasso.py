"""The lasso and the elastic net: all folds, and all α, advance together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gwsel.errors import InputError
from gwsel.options.fit import FitOptions
from gwsel.solvers.neighbours import Neighbours
from gwsel.solvers.path import Path
from gwsel.solvers.problem import Problem, Solution
from gwsel.tuning.curve import Curve, Step
from gwsel.tuning.grid import lambda_grid
from gwsel.tuning.method import Method
from gwsel.tuning.task import Task


@dataclass(frozen=True)
class _Paths:
    """The paths of all folds and of the full fit for one α."""

    paths: list[Path]
    grid: np.ndarray


class Lasso(Method, name="lasso"):
    """One curve for each α above 0, of the options unless `l1_ratios` are given."""

    takes: ClassVar[tuple[str, ...]] = (
        "l1_ratio",
        "scale_power",
        "n_lambda",
        "lambda_min_ratio",
        "lambdas",
        "ridge_solver",
    )

    @classmethod
    def check_options(cls, options: FitOptions) -> None:
        if options.method.ridge_solver != "auto" and 0 not in options.penalty.l1_ratios:
            raise InputError("--ridge-solver needs --l1-ratio 0")
        if cls is not Lasso and 0 in options.penalty.l1_ratios:
            raise InputError(f"{cls.asked()} needs a lasso to start from, so --l1-ratio must be above 0")
        super().check_options(options)

    def __init__(self, task: Task, l1_ratios: Sequence[float] | None = None) -> None:
        l1_ratios = l1_ratios or [ratio for ratio in task.options.penalty.l1_ratios if ratio]
        self.task, self.neighbours = task, Neighbours(task.full.matrix)
        self.paths = {l1_ratio: self._start(l1_ratio) for l1_ratio in l1_ratios}
        self.curves = [task.curve(l1_ratio, len(each.grid)) for l1_ratio, each in self.paths.items()]

    def _start(self, l1_ratio: float) -> _Paths:
        task, grid = self.task, self.task.recipe.lambdas
        paths = [
            Path(Problem(training, l1_ratio, task.options.penalty.scale_power, factors), self.neighbours)
            for training, factors in zip(task.trainings, task.factors, strict=True)
        ]
        if grid is None:
            largest = paths[-1].largest_lambda()
            # If nothing is penalised, every λ gives the same model.
            only = np.array([task.full.family.scale])
            grid = lambda_grid(largest, task.options.grid) if largest else only
        return _Paths(paths, grid)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        for curve in self.curves:
            for fit, path in enumerate(self.paths[curve.l1_ratio].paths if curve.steps else []):
                path.resume([step.lam for step in curve.steps], [step.estimates[fit] for step in curve.steps])
        while running := [curve for curve in self.curves if not curve.is_done]:
            tasks = [
                (path, list(self.paths[curve.l1_ratio].grid[len(curve.steps) :][: self._ahead(curve)]))
                for curve in running
                for path in self.paths[curve.l1_ratio].paths
            ]
            solved = iter(self.task.solver.advance(*zip(*tasks, strict=True)))
            for curve in running:
                for solutions in zip(*[next(solved) for _ in self.task.trainings], strict=True):
                    if curve.is_done:
                        break
                    yield curve, self.task.validation.step(solutions)

    def _ahead(self, curve: Curve) -> int:
        """The last steps cost the most, so none is taken in vain unless that saves reading the file."""
        lookahead, matrix = self.task.recipe.lookahead, self.task.full.matrix
        return min(lookahead, curve.steps_to_come()) if matrix.is_resident else lookahead

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        step, path = curve.steps[index], self.paths[curve.l1_ratio].paths[-1]
        (solution,) = self.task.solver.polish([path], [step.lam], [step.full])
        return step, solution
