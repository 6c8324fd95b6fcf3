"""Cross-validation of whatever method the options name."""

from dataclasses import replace

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.models.path_solver import PathSolver
from gwsel.models.regression import REFIT_FAMILIES
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import METHODS
from gwsel.runtime.state import State
from gwsel.selection import filters
from gwsel.selection.choice import Choice, Curve, Validation
from gwsel.selection.folds import Folds
from gwsel.selection.method import Method, Recipe, Task
from gwsel.selection.methods.components import ComponentRegression
from gwsel.selection.terms import add_terms


def methods_of(options: FitOptions) -> list[type[Method]]:
    """One method, or the lasso and ridge if --l1-ratio has both. Only their own code is imported."""
    if options.filters.filter == "pcs":
        return [ComponentRegression]
    if options.method.method != "lasso":
        return [METHODS[options.method.method]]
    return [
        METHODS[name] for name in sorted({"lasso" if each else "ridge" for each in options.penalty.l1_ratios})
    ]


def check_options(options: FitOptions) -> None:
    for method in methods_of(options):
        method.check_options(options)


def check_size(options: FitOptions, cohort: Cohort) -> None:
    """Refuse more variants than the method takes, unless a filter comes first."""
    for method in methods_of(options) if options.filters.filter is None else ():
        method.check_size(cohort.matrix.n_variants, cohort.matrix.n_samples)


def check_family(options: FitOptions, family: str) -> None:
    for method in methods_of(options):
        method.check_family(options, family)
    if options.method.refit and family not in REFIT_FAMILIES:
        raise InputError(f"--refit needs a {' or '.join(REFIT_FAMILIES)} trait, not a {family} one")


def tune(
    cohort: Cohort,
    folds: Folds,
    recipe: Recipe,
    seen: np.ndarray | None = None,
    solver: PathSolver | None = None,
    state: State | None = None,
) -> Choice:
    """Run the method on each of the filter's candidates, and choose among all their models.

    With the mask `seen` (n,), no other sample is fitted or held out, and a fold that holds none drops out.
    The choice's `solution.predictor.eta` (n,) still predicts all samples.
    """
    solver = solver or PathSolver()
    with solver.stopwatch("fold moments"):
        validation = Validation.of(cohort, folds, seen)
    factors = [recipe.factors_of(cohort)] * len(validation.trainings)
    return search(Task(cohort, validation, factors, {}, recipe, solver, state))


def search(whole: Task) -> Choice:
    """`tune`, for fits that are set up already."""
    curves: list[Curve] = []
    best = None
    for task in map(add_terms, filters.candidates(whole)):
        for kind in methods_of(whole.options):
            method = kind(task)
            method.follow()
            curves += method.curves
            # Choose from the best method so far at once, so that its search, which is far larger than its model, can
            # be freed.
            if best is None or min(curve.least() for curve in method.curves) < best.curve.least():
                best = method.choose()
            del method
    assert best is not None
    best.curve.warn_if_cut_short()
    return replace(best, curves=curves)
