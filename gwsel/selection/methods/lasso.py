"""The lasso, the elastic net and the other penalties: all folds, and all α, advance together."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import numpy as np
import pandas as pd

from gwsel.errors import ConvergenceError, InputError
from gwsel.ld.neighbours import Neighbours
from gwsel.models.gradients import Known
from gwsel.models.path import Path
from gwsel.models.path_solver import Round
from gwsel.models.problem import Problem, Solution
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import GridOptions
from gwsel.runtime.options.registry import PENALTIES
from gwsel.runtime.resources import granted
from gwsel.selection.choice import Curve, Outputs, Step
from gwsel.selection.condensed import condensed
from gwsel.selection.method import Method, Task

log = logging.getLogger(__name__)

ALONG_LAMBDA = ("l1_ratio", "scale_power", "n_lambda", "lambda_min_ratio", "lambdas", "ridge_solver")
_OF_SOME_PENALTIES = ("mcp_gamma", "groups")
_USUAL_RATIO = 1e-2
# Values of λ in a decade.
_USUAL_STEPS, _FEW_STEPS = 35, 20
# An open-ended path stops here at the latest, where the fit is as good as unpenalised.
_LEAST_RATIO = 1e-4


@dataclass
class _Paths:
    """The paths of all folds and of the full fit for one α, and what the last one has `known` at its best step."""

    paths: list[Path]
    grid: np.ndarray
    known: Known | None = None


class Lasso(Method, name="lasso"):
    """One curve for each α above 0, of the options unless `l1_ratios` are given. Its paths are those of the `fits`."""

    takes: ClassVar[tuple[str, ...]] = (*ALONG_LAMBDA, "penalty", *_OF_SOME_PENALTIES)

    @classmethod
    def check_options(cls, options: FitOptions) -> None:
        if options.method.ridge_solver != "auto" and 0 not in options.penalty.l1_ratios:
            raise InputError("--ridge-solver needs --l1-ratio 0")
        if cls is not Lasso and 0 in options.penalty.l1_ratios:
            raise InputError(f"{cls.asked()} needs a lasso to start from, so --l1-ratio must be above 0")
        super().check_options(options)
        _check_penalty(options)

    def __init__(self, task: Task, l1_ratios: Sequence[float] | None = None) -> None:
        l1_ratios = l1_ratios or [ratio for ratio in task.options.penalty.l1_ratios if ratio]
        with task.solver.stopwatch("fold moments"):
            self.task, self.fits = task, condensed(task.validation, task.spare)
        self.neighbours = Neighbours(self.fits.full.matrix)
        self.penalty = PENALTIES[task.options.penalty.penalty](task.options.penalty)
        self.groups = self.group_names = None
        if (names := task.recipe.groups) is not None:
            names = names[task.cohort.source_variants]
            self.groups, self.group_names = pd.factorize(np.where(names == "", None, names))
        self.paths = {l1_ratio: self._start(l1_ratio) for l1_ratio in l1_ratios}
        self.curves = [task.curve(l1_ratio, len(each.grid)) for l1_ratio, each in self.paths.items()]

    def _start(self, l1_ratio: float) -> _Paths:
        task, grid, power = self.task, self.task.recipe.lambdas, self.task.options.penalty.scale_power
        paths = [
            Path(
                Problem(training, l1_ratio, power, factors, self.penalty, self.groups), self.neighbours, True
            )
            for training, factors in zip(self.fits.trainings, task.factors, strict=True)
        ]
        if grid is None:
            task.solver.seed(paths)
            largest = paths[-1].largest_lambda()
            # If nothing is penalised, every λ gives the same model.
            only = np.array([task.full.family.scale])
            steps = _FEW_STEPS if task.recipe.is_one_of_many else _USUAL_STEPS
            grid = lambda_grid(largest, task.options.grid, 1, steps) if largest else only
        return _Paths(paths, grid)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        for curve in self.curves:
            for fit, path in enumerate(self.paths[curve.l1_ratio].paths if curve.steps else []):
                path.resume([step.lam for step in curve.steps], [step.estimates[fit] for step in curve.steps])
        is_small = any(path.compiled for each in self.paths.values() for path in each.paths)
        is_read = granted().budget.knots and not (self.task.full.matrix.is_resident or is_small)
        while running := [curve for curve in self.curves if not curve.is_done]:
            try:
                yield from self._taken(self._round(running) if is_read else self._advance(running))
            except ConvergenceError as error:
                if self.penalty.is_linear or not all(curve.steps for curve in running):
                    raise
                log.warning("The path ends here, because in one of the folds %s", error)
                return

    def _taken(self, solved: Iterator[tuple[Curve, Sequence[Solution]]]) -> Iterator[tuple[Curve, Step]]:
        for curve, solutions in solved:
            if not curve.is_done:
                yield curve, self.fits.step(solutions)
                self._remember(curve)

    def _ahead(self, curve: Curve) -> tuple[list[Path], np.ndarray]:
        """A curve's paths, and the λ that it has yet to take."""
        own = self.paths[curve.l1_ratio]
        return own.paths, own.grid[len(curve.steps) :]

    def _advance(self, curves: list[Curve]) -> Iterator[tuple[Curve, Sequence[Solution]]]:
        """A few steps of each curve. The last steps cost the most, so none is taken in vain."""
        tasks = []
        for curve in curves:
            paths, grid = self._ahead(curve)
            lambdas = list(grid[: min(granted().budget.lookahead, curve.steps_to_come())])
            tasks += [(path, lambdas) for path in paths]
        solved = iter(self.task.solver.advance(*zip(*tasks, strict=True)))
        for curve in curves:
            yield from ((curve, each) for each in zip(*islice(solved, len(self.task.trainings)), strict=True))

    def _round(self, curves: list[Curve]) -> Iterator[tuple[Curve, Sequence[Solution]]]:
        """As many steps as one reading of the file can prove."""
        for solved in self._drafted(curves).proved():
            for curve in curves:
                if (own := self._ahead(curve)[0])[0] in solved:
                    yield curve, [solved[path] for path in own]

    def _drafted(self, curves: list[Curve]) -> Round:
        """Drafts of the curves tell where they will end."""
        drafts = [replace(curve, steps=list(curve.steps)) for curve in curves]
        paths = [path for curve in curves for path in self._ahead(curve)[0]]
        round_ = Round(self.task.solver, paths, granted().budget.knots)
        while drafts := [draft for draft in drafts if not draft.is_done]:
            solved = round_.draft([(path, grid[0]) for own, grid in map(self._ahead, drafts) for path in own])
            if solved is None:
                break
            for draft in drafts:
                draft.steps.append(self.fits.step([solved[path] for path in self._ahead(draft)[0]]))
        return round_

    def _remember(self, curve: Curve) -> None:
        """What is known at the step that would be chosen so far spares its polish a pass."""
        own = self.paths[curve.l1_ratio]
        if curve.choose(curve.rule) == len(curve.steps) - 1:
            own.known = own.paths[-1].known

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        own, step = self.paths[curve.l1_ratio], curve.steps[index]
        path = own.paths[-1]
        path.known = own.known or path.known
        if self.fits is not self.task.validation:
            path = Path(replace(path.problem, training=self.task.full), self.neighbours)
        return step, self.task.solver.polish(path, step.lam, step.full)

    def outputs(self, step: Step) -> Outputs:
        options = self.task.options.penalty
        summary = {"penalty": options.penalty} | (
            {"mcp_gamma": options.mcp_gamma} if "mcp_gamma" in self.penalty.takes else {}
        )
        if self.groups is None or self.group_names is None:
            return Outputs(summary=summary)
        grouped = self.groups[step.full.variants] >= 0
        variants = step.full.variants[grouped]
        members = pd.DataFrame(
            {
                "GROUP": self.group_names[self.groups[variants]],
                "SQUARE": self.task.full.sizes(step.full)[grouped] ** 2,
                "ID": self.task.cohort.variants["ID"].to_numpy()[variants],
            }
        ).sort_values("SQUARE", ascending=False, kind="stable")
        table = members.groupby("GROUP", as_index=False).agg(
            N_VARIANTS=("ID", "size"), NORM=("SQUARE", "sum"), LEAD_ID=("ID", "first")
        )
        table = table.assign(NORM=table.NORM**0.5).sort_values("NORM", ascending=False, ignore_index=True)
        return Outputs(summary=summary | {"n_groups_selected": len(table)}, tables={"groups": table})


def _check_penalty(options: FitOptions) -> None:
    asked, takes = f"--penalty {options.penalty.penalty}", PENALTIES[options.penalty.penalty].takes
    for name in options.for_some_methods():
        if name in _OF_SOME_PENALTIES and name not in takes:
            raise InputError(f"{asked} has no use for {flag(name)}")
    if "groups" in takes and options.penalty.groups is None and options.loci.genes is None:
        raise InputError(f"{asked} needs --genes FILE or --groups FILE")
    if "groups" in takes and (options.terms.dominance or options.terms.interactions):
        raise InputError(f"{asked} cannot take --dominance or --interactions")


def lambda_grid(
    largest: float, options: GridOptions, middle: float = 1, steps_a_decade: int = _USUAL_STEPS
) -> np.ndarray:
    """Log-spaced down from `largest`. By default it ends at a fixed share of `middle` · `largest`."""
    open_ended = options.is_default and not options.no_early_stop
    ratio = options.lambda_min_ratio or middle * (_LEAST_RATIO if open_ended else _USUAL_RATIO)
    count = options.n_lambda or 1 + int(np.ceil(-steps_a_decade * np.log10(ratio)))
    return largest * np.geomspace(1, ratio, count)
