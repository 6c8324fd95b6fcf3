"""Cross-validation of the lasso and the elastic net: all folds, and all α, advance together."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsel.options.model import GridOptions, PenaltyOptions
from gwsel.selection.checkpoint import Checkpoint
from gwsel.selection.curve import Curve, Step, Validation
from gwsel.selection.grid import lambda_grid
from gwsel.selection.marginal import keep_top
from gwsel.solvers.neighbours import Neighbours
from gwsel.solvers.path import Path, Tracer
from gwsel.solvers.problem import Problem, Solution

log = logging.getLogger(__name__)


@dataclass
class Search:
    """The paths of all folds and of the full fit for one α, and their CV curve so far."""

    curve: Curve
    paths: list[Path]
    grid: np.ndarray
    stops_early: bool

    @property
    def stopped(self) -> bool:
        return self.stops_early and bool(self.curve.steps) and self.curve.has_passed_minimum()

    def upcoming(self, count: int) -> list[float]:
        done = len(self.curve.steps)
        return [] if self.stopped else list(self.grid[done : done + count])

    def resume(self, steps: Sequence[Step]) -> None:
        """Take over the steps of an earlier run."""
        if not steps:
            return
        self.curve.steps.extend(steps)
        for index, path in enumerate(self.paths):
            path.resume([step.lam for step in steps], [step.estimates[index] for step in steps])
        log.info("Resuming from the checkpoint at λ = %.6g, step %d of the path", steps[-1].lam, len(steps))

    def record(self, solutions: Sequence[Solution]) -> Step:
        """Take in one λ: a solution for each path."""
        full, validation = solutions[-1], self.curve.validation
        losses = validation.losses([solution.predictor.eta for solution in solutions])
        estimates = [solution.estimate() for solution in solutions]
        self.curve.steps.append(Step(full.lam, estimates, losses, full.predictor.loss))
        done = len(self.curve.steps)
        log.info(
            "λ %d%s: %.4g, %s selected, CV loss %.5g",
            done,
            "" if self.curve.l1_ratio == 1 else f" at α = {self.curve.l1_ratio:g}",
            full.lam,
            f"{len(estimates[-1].variants):,}",
            validation.average(losses)[0],
            extra={"progress": (done, None if self.stops_early else len(self.grid))},
        )
        return self.curve.steps[-1]


def start_searches(
    validation: Validation,
    factors: np.ndarray,
    lambdas: np.ndarray | None,
    penalty: PenaltyOptions,
    grid: GridOptions,
) -> list[Search]:
    """One search for each α. `factors` (p,) are the penalty factors, and `lambdas` the user's own grid."""
    trainings, searches = validation.trainings, []
    neighbours = Neighbours(trainings[-1].matrix)
    screened = [
        keep_top(training, factors, penalty.screen_top) if penalty.screen_top else factors
        for training in trainings
    ]
    for l1_ratio in penalty.l1_ratios:
        problems = [
            Problem(fit, l1_ratio, penalty.scale_power, each)
            for fit, each in zip(trainings, screened, strict=True)
        ]
        paths = [Path(problem, neighbours) for problem in problems]
        values = lambdas
        if values is None:
            largest = paths[-1].largest_lambda()
            # If nothing is penalised, every λ gives the same model.
            values = lambda_grid(largest, grid) if largest else np.array([trainings[-1].family.scale])
        searches.append(Search(Curve(validation, l1_ratio), paths, values, not grid.no_early_stop))
    return searches


def run_searches(
    searches: Sequence[Search], tracer: Tracer, lookahead: int = 1, checkpoint: Checkpoint | None = None
) -> None:
    """Follow each search to its end, with `lookahead` values of λ for each round of passes."""
    if checkpoint:
        for number, search in enumerate(searches):
            search.resume(checkpoint.load(number))
    while running := {
        number: ahead for number, search in enumerate(searches) if (ahead := search.upcoming(lookahead))
    }:
        tasks = [(path, ahead) for number, ahead in running.items() for path in searches[number].paths]
        solved = iter(tracer.advance(*zip(*tasks, strict=True)))
        for number in running:
            search = searches[number]
            for solutions in zip(*[next(solved) for _ in search.paths], strict=True):
                if search.stopped:
                    break
                step = search.record(solutions)
                if checkpoint:
                    checkpoint.save(number, len(search.curve.steps) - 1, step)
