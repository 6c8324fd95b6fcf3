"""Paths that go on unproved, and are then checked by one pass."""

import numpy as np
import pytest

from gwsel.genotypes import encoded
from gwsel.ld.neighbours import Neighbours
from gwsel.models import path as path_module
from gwsel.models import path_solver
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver, Round
from gwsel.models.problem import Problem, make_trainings
from tests.support.cohorts import load
from tests.support.paths import paths_of, violation_of


def follow(paths, grid, most_knots):
    """Each λ's solutions in turn, and the work that they took."""
    solver, found = PathSolver(), []
    while len(found) < len(grid):
        round_ = Round(solver, paths, most_knots)
        for lam in grid[len(found) :]:
            if round_.draft([(path, lam) for path in paths]) is None:
                break
        found += round_.proved()
    return found, solver.work


@pytest.mark.parametrize("seed", range(6))
def test_every_fit_is_optimal_over_all_variants(seed, monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0 if seed % 2 else 1 << 30)
    if seed % 3 == 1:
        # The drafts then miss many variants, which the pass must find.
        monkeypatch.setattr(path_module, "_MARGIN", 0)
        monkeypatch.setattr(path_module, "_SHARP", np.inf)
    paths, x, z = paths_of(seed, ("gaussian", "binomial")[seed // 3], alpha=(1, 0.5)[seed % 2])
    grid = paths[-1].largest_lambda() * np.geomspace(1, 0.05, 24)
    found, _ = follow(paths, grid, most_knots=(1, 3, 12)[seed % 3])
    for lam, solutions in zip(grid, found, strict=True):
        assert [solutions[path].lam for path in paths] == [lam] * len(paths)
        assert max(violation_of(path, solutions[path], x, z) for path in paths) < 1e-3


def test_one_pass_proves_several_values_of_lambda():
    paths, _, _ = paths_of(2, "gaussian")
    _, work = follow(paths, paths[-1].largest_lambda() * np.geomspace(1, 0.2, 24), most_knots=12)
    assert work["sketches"] <= 6


def test_few_residuals_are_multiplied_while_lambda_is_far_above_most_gradients(monkeypatch):
    rng = np.random.default_rng(5)
    copies = rng.binomial(2, 0.3, (3000, 4000)).astype(float)
    trait = copies[:, :12] @ 0.8 ** np.arange(12) + 0.2 * rng.normal(size=3000)
    cohort, counts = load(copies, pheno=trait), []
    sketch = PathSolver.sketch
    monkeypatch.setattr(PathSolver, "sketch", lambda *given: counts.append(len(given[2])) or sketch(*given))

    def multiplied():
        (training,) = make_trainings(cohort, [np.ones(3000, bool)])
        path = Path(Problem(training, 1.0, 1.0, np.ones(4000)), Neighbours(cohort.matrix))
        counts.clear()
        found, _ = follow([path], path.largest_lambda() * np.geomspace(1, 0.1, 36), most_knots=12)
        assert max(violation_of(path, each[path], copies, np.zeros((3000, 0))) for each in found) < 1e-3
        return sum(counts)

    few = multiplied()
    monkeypatch.setattr(path_solver, "_FEW", -1)
    assert few <= 0.7 * multiplied()
