"""Cross-validation of whatever method the options name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gwsel import filters
from gwsel.cohort.model import Cohort
from gwsel.methods.components import ComponentRegression
from gwsel.methods.lasso import Lasso
from gwsel.methods.limits import check_method
from gwsel.methods.terms import add_terms
from gwsel.options.model import UNPENALISED
from gwsel.tuning.choice import Choice, choose
from gwsel.tuning.curve import Curve, Validation
from gwsel.tuning.folds import Folds
from gwsel.tuning.search import Recipe, Run, Search, Task, follow


def tune(
    cohort: Cohort, folds: Folds, recipe: Recipe, seen: np.ndarray | None = None, run: Run | None = None
) -> Choice:
    """Run the method on each of the filter's candidates, and choose among all their models.

    With the mask `seen` (n,), no other sample is fitted or held out, and a fold that holds none drops out.
    The choice's `solution.predictor.eta` (n,) still predicts all samples.
    """
    check_method(recipe.options, cohort.trait.family)
    run = run or Run()
    with run.solver.stopwatch("fold moments"):
        validation = Validation.of(cohort, folds, seen)
    factors = np.ones(cohort.matrix.n_variants) if recipe.factors is None else recipe.factors
    curves: list[Curve] = []
    best = None
    for candidate in filters.candidates(validation.trainings, factors, recipe.options):
        task = add_terms(Task(validation, candidate.factors, candidate.settings, recipe, run), cohort)
        for search in _searches(task):
            follow(search, task.run.checkpoint)
            curves += search.curves
            # Finishing each leader at once frees its search, which is far larger than its model.
            if best is None or min(curve.least() for curve in search.curves) < best.curve.least():
                best = choose(search)
            del search
    assert best is not None
    best.curve.warn_if_cut_short()
    return replace(best, curves=curves)


def _searches(task: Task) -> Iterator[Search]:
    """A method's code is imported when it is asked for, so that the lasso does not wait for it."""
    method, l1_ratios = task.options.method.method, task.options.penalty.l1_ratios
    if task.options.filters.filter == "pcs":
        yield ComponentRegression(task)
    elif method in UNPENALISED:
        from gwsel.methods.by_size import SEARCHES

        yield SEARCHES[method](task)
    elif method != "lasso":
        from gwsel.methods.relaxed import Relaxed, adaptive

        yield Relaxed(task) if method == "relaxed" else adaptive(task)
    else:
        if any(l1_ratios):
            yield Lasso(task, [l1_ratio for l1_ratio in l1_ratios if l1_ratio])
        if 0 in l1_ratios:
            from gwsel.methods.ridge import Ridge

            yield Ridge(task)
