"""What every method is to cross-validation, and the one loop that follows it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Protocol

import numpy as np

from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.options.fit import FitOptions
from gwsel.solvers.path import PathSolver
from gwsel.solvers.problem import Solution, Training
from gwsel.tuning.checkpoint import Checkpoint
from gwsel.tuning.curve import Curve, Step, Validation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How to fit: the `options`, with what their files hold.

    `factors` (p,) are the penalty factors of the cohort's variants, and `lambdas` the user's own grid.
    """

    options: FitOptions
    factors: np.ndarray | None = None
    lambdas: np.ndarray | None = None


@dataclass(frozen=True)
class Run:
    """What changes no result. A round of passes checks `lookahead` values of λ, and a method may hold
    `spare` bytes more than the lasso does (by default a quarter of the memory budget).
    """

    solver: PathSolver = field(default_factory=PathSolver)
    lookahead: int = 1
    checkpoint: Checkpoint | None = None
    spare: int | None = None


@dataclass(frozen=True)
class Task:
    """What a method is given. `factors` (p,) and `settings` are a filter's: one array for each training."""

    validation: Validation
    factors: list[np.ndarray]
    settings: dict[str, Any]
    recipe: Recipe
    run: Run

    @property
    def options(self) -> FitOptions:
        return self.recipe.options

    @property
    def trainings(self) -> list[Training]:
        return self.validation.trainings

    @property
    def spare(self) -> int:
        return self.trainings[-1].matrix.resources.memory // 4 if self.run.spare is None else self.run.spare

    def too_little_memory(self, what: str, needed: int) -> InputError:
        return InputError(
            f"{what} needs {-(-needed >> 20):,} MiB, and the budget leaves it {self.spare >> 20:,}; raise --memory"
        )

    def allowed(self) -> tuple[np.ndarray, Matrix]:
        """The variants that any fit may use, and their matrix."""
        variants = np.flatnonzero(reduce(np.logical_or, map(np.isfinite, self.factors)))
        matrix = self.trainings[-1].matrix
        return variants, matrix if len(variants) == matrix.n_variants else matrix.take(variants)

    def curve(self, l1_ratio: float, length: int, **settings: Any) -> Curve:
        """An empty curve that will take up to `length` steps."""
        return Curve(
            self.validation,
            l1_ratio,
            settings=self.settings | settings,
            length=length,
            stops_early=not self.options.grid.no_early_stop,
            rule=self.options.tuning.select,
        )


class Search(Protocol):
    """One method on all folds and the full fit at once."""

    curves: list[Curve]

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        """Go on from the steps that the curves hold until all are done. Each step is appended at once."""

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        """A step with the estimates of all its fits, and its full fit as it is delivered."""


def follow(search: Search, checkpoint: Checkpoint | None) -> None:
    """Fill a search's curves."""
    numbers = {curve: next(checkpoint.numbers) for curve in search.curves} if checkpoint else {}
    for curve in search.curves:
        if checkpoint and (steps := checkpoint.load(numbers[curve])):
            curve.steps.extend(steps)
            log.info("Resuming from the checkpoint at %s, step %d of the path", steps[-1].place, len(steps))
    for curve, step in search.steps():
        curve.steps.append(step)
        _log(curve)
        if checkpoint:
            checkpoint.save(numbers[curve], len(curve.steps) - 1, step)


def _log(curve: Curve) -> None:
    step, done = curve.steps[-1], len(curve.steps)
    has_lambda = np.isfinite(step.lam)
    settings = ({"α": f"{curve.l1_ratio:g}"} if curve.l1_ratio < 1 else {}) | curve.settings
    log.info(
        "%s %d%s: %s%s selected, CV loss %.5g",
        "λ" if has_lambda else "Step",
        done,
        "".join(f" at {name} = {value}" for name, value in settings.items()),
        f"{step.lam:.4g}, " if has_lambda else "",
        f"{step.size:,}",
        curve.validation.average(step.losses)[0],
        extra={"progress": (done, None if curve.stops_early else curve.length)},
    )
