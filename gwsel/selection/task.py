"""What a method is given."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import Matrix
from gwsel.io.genes import Genes
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Training
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import GridOptions
from gwsel.runtime.resources import granted
from gwsel.runtime.state import State
from gwsel.selection.curve import Curve, Validation


@dataclass(frozen=True)
class Recipe:
    """How to fit: the `options`, and the content of the files that they name.

    `factors`, `groups` and `features` cover all variants in the genotype files. They give each one's penalty factor,
    the name of its group (or an empty name), and a row of numbers. `lambdas` is the user's own grid.
    """

    options: FitOptions
    factors: np.ndarray | None = None
    lambdas: np.ndarray | None = None
    genes: Genes | None = None
    groups: np.ndarray | None = None
    features: pd.DataFrame | None = None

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
        )
