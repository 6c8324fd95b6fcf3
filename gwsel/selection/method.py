"""What a method is given, and what every method is to cross-validation."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.io.genes import Genes
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Solution, Training
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import CRITERIA, GridOptions
from gwsel.runtime.options.registry import METHODS
from gwsel.runtime.resources import granted
from gwsel.runtime.state import State
from gwsel.selection.choice import LEAST_RISE, OF_ALL_OVERFITTING, Choice, Curve, Outputs, Step, Validation
from gwsel.selection.saved import chosen_index, chosen_place, restore, save_step, saved_choice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How to fit: the `options`, and the content of the files that they name.

    `factors`, `groups` and `features` cover all variants in the genotype files. They give each one's penalty factor,
    the name of its group (or an empty name), and a row of numbers. `lambdas` is the user's own grid. A fit
    that `is_one_of_many` takes longer steps along λ, and gives up sooner. A `lasso_share` fixes the lasso's part of
    a Bayesian score, at the one λ of `lambdas`.
    """

    options: FitOptions
    factors: np.ndarray | None = None
    lambdas: np.ndarray | None = None
    genes: Genes | None = None
    groups: np.ndarray | None = None
    features: pd.DataFrame | None = None
    is_one_of_many: bool = False
    lasso_share: float | None = None

    def factors_of(self, cohort: Cohort) -> np.ndarray:
        """The penalty factors (p,) of the analysed variants."""
        return (
            np.ones(cohort.matrix.n_variants)
            if self.factors is None
            else self.factors[cohort.source_variants]
        )


@dataclass(frozen=True)
class Task:
    """The fits that a method is to make. `factors` has the penalty factors (p,) of each training; inf bars a variant.

    `settings` tell this task from the others of a filter, as further columns of OUT.cv.tsv. The `state` has the steps
    of any earlier search, and takes the new ones. All tasks of a search share the `numbers` for their curves.
    """

    cohort: Cohort
    validation: Validation
    factors: list[np.ndarray]
    settings: dict[str, Any]
    recipe: Recipe
    solver: PathSolver
    state: State | None = None
    numbers: Iterator[int] = field(default_factory=count)

    @property
    def options(self) -> FitOptions:
        return self.recipe.options

    @property
    def trainings(self) -> list[Training]:
        return self.validation.trainings

    @property
    def full(self) -> Training:
        return self.validation.full

    @property
    def spare(self) -> int:
        """The bytes that a method may hold beyond what the lasso does."""
        return granted().budget.spare

    def allowed(self) -> tuple[np.ndarray, Matrix]:
        """The variants that any fit may use, and their matrix."""
        variants = np.flatnonzero(reduce(np.logical_or, map(np.isfinite, self.factors)))
        matrix = self.full.matrix
        return variants, matrix if len(variants) == matrix.n_variants else matrix.take(variants)

    def on_grid(self, grid: GridOptions) -> "Task":
        """For a first stage, which follows this `grid` whatever the user's is."""
        return replace(
            self, recipe=replace(self.recipe, options=replace(self.options, grid=grid), lambdas=None)
        )

    def curve(self, l1_ratio: float, length: int, **settings: Any) -> Curve:
        """An empty curve that will take up to `length` steps."""
        return Curve(
            self.validation,
            l1_ratio,
            settings=self.settings | settings,
            length=length,
            stops_early=not self.options.grid.no_early_stop,
            rule=self.options.tuning.select,
            is_impatient=self.recipe.is_one_of_many,
            least_rise=min(LEAST_RISE, OF_ALL_OVERFITTING * self.full.matrix.n_variants / self.full.n_fitted),
        )


class Method(ABC):
    """One way to select variants, on all folds and the full fit at once.

    The least that a method writes is `steps`. It then has one curve of one step, and no λ.
    """

    name: ClassVar[str]
    # The families that it serves; None for all.
    families: ClassVar[tuple[str, ...] | None] = None
    # Of the options that only some methods take, its own.
    takes: ClassVar[tuple[str, ...]] = ()
    # Whether its steps have the figures that --select aic, bic and ebic read.
    has_criteria: ClassVar[bool] = False
    # Whether OUT.coefficients.tsv is written without --refit.
    has_coefficients: ClassVar[bool] = False

    def __init_subclass__(cls, name: str | None = None) -> None:
        METHODS.add(name, cls)

    def __init__(self, task: Task) -> None:
        self.task, self.curves = task, [task.curve(np.nan, 1)]

    @classmethod
    def check_options(cls, options: FitOptions) -> None:
        """Refuse what the method would ignore."""
        for name in options.for_some_methods():
            if name not in cls.takes:
                raise InputError(f"{cls.asked()} has no use for {flag(name)}")
        if options.tuning.select in CRITERIA and not cls.has_criteria:
            able = ", ".join(name for name in METHODS if METHODS[name].has_criteria)
            raise InputError(
                f"--select {options.tuning.select} chooses a size, so it needs one of --method {able}"
            )

    @classmethod
    def check_family(cls, options: FitOptions, family: str) -> None:
        if cls.families is not None and family not in cls.families:
            raise InputError(f"{cls.asked()} needs a {' or '.join(cls.families)} trait, not a {family} one")

    @classmethod  # noqa: B027 (most methods have no limit)
    def check_size(cls, n_variants: int, freedom: int) -> None:
        """Refuse too many variants. `freedom` is the number of samples in the smallest fit, less its fixed effects."""

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """The least that it holds for one trait beside what the lasso does, in bytes. `task.spare` is no less."""
        return 0

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        """What it usually takes for one trait, among `n_allowed` variants. By default, that is the lasso's."""
        return Effort.of_paths(shape, n_allowed)

    @classmethod
    def asked(cls) -> str:
        """How the user asked for it."""
        return f"--method {cls.name}"

    @abstractmethod
    def steps(self) -> Iterator[tuple[Curve, Step]]:
        """Go on from the steps that the curves hold until all are done. Each step is appended at once."""

    def finish(self, curve: Curve, index: int) -> tuple[Step, Solution]:
        """A step with the estimates of all its fits, and its full fit as it is delivered."""
        step = curve.steps[index]
        return step, self.task.full.solution(step.full)

    def outputs(self, step: Step) -> Outputs:
        """What it has to say of the chosen step, beside the model."""
        return Outputs()

    def follow(self) -> None:
        """Fill the curves, from the steps of a checkpoint or of an earlier search on."""
        state = self.task.state
        for curve in self.curves:
            curve.number = next(self.task.numbers)
            if state:
                restore(state, curve, self.task.cohort.covariates)
            if state and state.folder and (steps := curve.steps):
                log.info(
                    "Resuming from the checkpoint at %s, step %d of the path", steps[-1].place, len(steps)
                )
        for curve, step in self.steps():
            curve.steps.append(step)
            _log(curve)
            if state:
                save_step(state, curve, len(curve.steps) - 1)

    def choose(self) -> Choice:
        """Take the best curve, apply the rule to it, and finish the full fit there."""
        curve, state = min(self.curves, key=Curve.least), self.task.state
        own = curve.steps[index := chosen_index(state, curve)]
        if state and chosen_place(state) == (curve.number, index):
            curve.steps[index], solution, outputs = saved_choice(state, curve, self.task.cohort.covariates)
        else:
            curve.steps[index], solution = self.finish(curve, index)
            outputs = self.outputs(curve.steps[index])
        return Choice(self.curves, curve, index, solution, outputs, curve.steps[index] is not own)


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
