"""The lasso and the elastic net: all folds, and all α, advance together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gwsel.solvers.neighbours import Neighbours
from gwsel.solvers.path import Path
from gwsel.solvers.problem import Problem, Solution
from gwsel.tuning.curve import Curve, Step
from gwsel.tuning.grid import lambda_grid
from gwsel.tuning.search import Task


@dataclass(frozen=True)
class _Paths:
    """The paths of all folds and of the full fit for one α."""

    paths: list[Path]
    grid: np.ndarray


class Lasso:
    """A `Search` with one curve for each α."""

    def __init__(self, task: Task, l1_ratios: Sequence[float]) -> None:
        self.task, self.neighbours = task, Neighbours(task.trainings[-1].matrix)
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
            only = np.array([task.trainings[-1].family.scale])
            grid = lambda_grid(largest, task.options.grid) if largest else only
        return _Paths(paths, grid)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        run = self.task.run
        for curve in self.curves:
            for fit, path in enumerate(self.paths[curve.l1_ratio].paths if curve.steps else []):
                path.resume([step.lam for step in curve.steps], [step.estimates[fit] for step in curve.steps])
        while running := [curve for curve in self.curves if not curve.is_done]:
            tasks = [
                (path, list(self.paths[curve.l1_ratio].grid[len(curve.steps) :][: self._ahead(curve)]))
                for curve in running
                for path in self.paths[curve.l1_ratio].paths
            ]
            solved = iter(run.solver.advance(*zip(*tasks, strict=True)))
            for curve in running:
                for solutions in zip(*[next(solved) for _ in self.task.trainings], strict=True):
                    if curve.is_done:
                        break
                    yield curve, self.task.validation.step(solutions)

    def _ahead(self, curve: Curve) -> int:
        """The last steps cost the most, so none is taken in vain unless that saves reading the file."""
        lookahead, matrix = self.task.run.lookahead, self.task.trainings[-1].matrix
        return min(lookahead, curve.steps_to_come()) if matrix.is_resident else lookahead

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        step, path = curve.steps[index], self.paths[curve.l1_ratio].paths[-1]
        (solution,) = self.task.run.solver.polish([path], [step.lam], [step.estimates[-1]])
        return step, solution
