"""Paths that go on unproved, and are then checked by one pass."""

import numpy as np
import pytest

from gwsel.genotypes import encoded
from gwsel.models import path as path_module
from gwsel.models.path_solver import PathSolver, Round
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
