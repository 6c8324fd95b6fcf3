"""Every fit, in every fold and at every λ, against the optimality conditions over all variants."""

from dataclasses import replace

import numpy as np
import pytest

import gwsel
from gwsel.errors import ConvergenceError
from gwsel.genotypes import encoded
from gwsel.ld.neighbours import Neighbours
from gwsel.models import descent, squares
from gwsel.models.gradients import Gradients
from gwsel.models.path import Path
from gwsel.models.path_solver import PathSolver
from gwsel.models.problem import Problem, make_trainings
from tests.support.cohorts import load
from tests.support.oracle import beta_of, imputed, linked_copies, trait_of
from tests.support.paths import paths_of, violation_of


@pytest.mark.parametrize("seed", range(12))
def test_every_fit_is_optimal_over_all_variants(seed, monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0 if seed % 4 < 3 else 1 << 30)
    family, alpha, power = (
        ("gaussian", "binomial")[seed // 6],
        (1, 1, 0.5, 0.05)[seed % 4],
        (1, 0, 0.5)[seed % 3],
    )
    paths, x, z = paths_of(seed, family, alpha, power)
    grid, solver = paths[-1].largest_lambda() * np.geomspace(1, 0.02, (24, 6)[seed % 2]), PathSolver()
    for ahead in grid.reshape(-1, 1 + seed % 3):
        for path, solutions in zip(paths, solver.advance(paths, [ahead] * 4), strict=True):
            assert max(violation_of(path, solution, x, z) for solution in solutions) < 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_compiled_paths_are_optimal_too_and_hand_over_when_they_are_full(seed, monkeypatch):
    monkeypatch.setattr(squares, "_MOST_MEMBERS", most := (40, squares._MOST_MEMBERS)[seed > 0])
    paths, x, z = paths_of(seed, "gaussian", (0.5, 1, 0.05)[seed % 3], (1, 0.5)[seed > 3], may_compile=True)
    grid, solver = paths[-1].largest_lambda() * np.geomspace(1, 0.05, (24, 6)[seed % 2]), PathSolver()
    for ahead in grid.reshape(-1, 3):
        for path, solutions in zip(paths, solver.advance(paths, [ahead] * 4), strict=True):
            assert max(violation_of(path, solution, x, z) for solution in solutions) < 1e-3
    assert (paths[-1].compiled is None) == (most == 40) or seed % 3 == 2
    assert violation_of(path, solver.polish(path, ahead[0], solutions[0].estimate()), x, z) < 3e-4


def test_the_largest_lambda_is_the_first_that_selects_nothing():
    paths, _, _ = paths_of(1, "gaussian")
    largest = paths[-1].largest_lambda()
    PathSolver().seed(paths)
    assert paths[-1].largest_lambda() == pytest.approx(largest, rel=1e-6)
    (solutions,) = PathSolver().advance(paths[-1:], [[largest, 0.99 * largest]])
    assert [np.count_nonzero(solution.beta) > 0 for solution in solutions] == [False, True]


def test_the_screen_clears_only_variants_that_stay_out():
    paths, x, _ = paths_of(5, "gaussian")
    path, solver, cleared = paths[0], PathSolver(), 0
    for lam in path.largest_lambda() * np.geomspace(1, 0.1, 30):
        known = path.known
        residual = solver.advance([path], [[lam]])[0][0].predictor.residual
        suspects = Gradients(path.problem, known, residual).suspects(0.9 * lam, np.zeros(0, np.int64))
        over = np.flatnonzero(np.abs(residual @ x) > 0.9 * lam * path.problem.thresholds)
        assert set(over) <= set(suspects)
        cleared += x.shape[1] - len(suspects)
    assert cleared > 10 * x.shape[1]


def test_a_fit_that_does_not_converge_raises(monkeypatch):
    paths, _, _ = paths_of(1, "binomial")
    monkeypatch.setattr(descent, "MAX_ITERATIONS", 2)
    with pytest.raises(ConvergenceError, match="did not converge"):
        PathSolver().advance(paths, [[paths[-1].largest_lambda() / 20]] * 4)


@pytest.mark.parametrize(("family", "shift"), [("gaussian", 0), ("gaussian", 1e7), ("binomial", 0)])
def test_a_path_converges_where_the_model_interpolates(family, shift):
    copies = linked_copies(60, 300)
    y = trait_of(copies, family) + shift
    grid = {"n_lambda": 8, "lambda_min_ratio": 1e-2 if shift else 1e-4}
    cv = gwsel.fit(copies, y, folds=3, mac=1, no_early_stop=True, **grid).cv
    assert len(cv) == 8
    assert 20 < cv.N_SELECTED.iloc[-1] < 70


def test_the_delivered_intercept_is_exact_beyond_float32():
    copies = linked_copies(300, 600)
    y = trait_of(copies, causal=60)
    result = gwsel.fit(copies, y, folds=3, lambdas=[0.03])
    assert abs(np.mean(y - imputed(copies) @ beta_of(result, 600)) - result.fixed.BETA[0]) < 1e-8


def test_a_rough_product_clears_most_suspects_and_none_that_must_enter(monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0)
    (path, *_), x, _ = paths_of(5, "gaussian")
    if path.problem.training.matrix.rough(np.arange(1)) is None:
        pytest.skip("this CPU has no rough products")
    lam, solver = path.largest_lambda() / 4, PathSolver()
    solver.seed([path])
    known = path.known
    residual = solver.advance([path], [[lam]])[0][0].predictor.residual
    gradients = Gradients(path.problem, known, residual)
    suspects = gradients.suspects(0.8 * lam, np.zeros(0, np.int64))
    left = gradients.narrowed(suspects, 0.8 * lam)
    assert set(np.flatnonzero(np.abs(residual @ x) > 0.8 * lam * path.problem.thresholds)) <= set(left)
    assert len(left) < len(suspects) / 2


def test_no_solution_is_screened_twice_against_what_is_known(monkeypatch):
    screened, suspects = [], Gradients.suspects
    paths, _, _ = paths_of(2, "gaussian")
    grid, solver = paths[-1].largest_lambda() * np.geomspace(1, 0.3, 12), PathSolver()
    monkeypatch.setattr(
        Gradients, "suspects", lambda own, *rest: screened.append(own) or suspects(own, *rest)
    )
    for ahead in grid.reshape(-1, 2):
        solver.advance(paths, [ahead] * 4)
    assert len({(id(each.known), id(each.residual)) for each in screened}) == len(screened) >= 48


def test_the_rounding_of_a_resumed_path_does_not_grow_along_it(monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0)
    (path, *_), x, z = paths_of(1, "gaussian")
    grid, solver = path.largest_lambda() * np.linspace(0.1, 0.02, 200), PathSolver()
    path.resume(grid[:2], [each.estimate() for each in solver.advance([path], [grid[:2]])[0]])
    last = solver.advance([path], [grid[2:]])[0][-1]
    exact = path.problem.training.solution(last.estimate())
    assert np.abs(last.predictor.eta - exact.predictor.eta).max() < 5e-6
    assert violation_of(path, last, x, z) < 1.1 * path.tolerance(False)


def test_an_unpenalised_variant_without_an_effect_keeps_no_other_out_of_a_compiled_path():
    (old, *_), x, z = paths_of(1, "gaussian")
    factors = np.ones(x.shape[1])
    # These are identical, so one of them is left without an effect.
    factors[[4, 5]] = 0
    path = Path(replace(old.problem, factors=factors), old.neighbours, may_compile=True)
    path.recent = [replace(path.null, beta=np.array([path.null.beta.sum(), 0]))]
    solutions = path.run(path.largest_lambda() * np.geomspace(1, 0.1, 8))
    assert len(solutions) == 8
    assert violation_of(path, solutions[-1], x, z) < 1e-3


def test_the_stated_memory_covers_an_elastic_net_of_far_more_variants_than_samples():
    copies = linked_copies(30, 1500)
    cohort = load(copies, pheno=trait_of(copies), mac=0)
    (training,) = make_trainings(cohort, [np.ones(30, bool)])
    path = Path(Problem(training, 0.02, 1.0, np.ones(1500)), Neighbours(cohort.matrix), may_compile=True)
    pool = path.compiled.pool
    path.run(path.largest_lambda() * np.geomspace(1, 0.05, 10))
    assert pool.filled[0] > 200
    assert pool.square.nbytes < squares.compiled_bytes(30, 1500, 1, 750)
    lasso = Path(Problem(training, 1.0, 1.0, np.ones(1500)), Neighbours(cohort.matrix), may_compile=True)
    assert len(lasso.run(grid := lasso.largest_lambda() * np.geomspace(1, 0.01, 40))) == len(grid)
    assert lasso.compiled.pool.square.nbytes < squares.compiled_bytes(30, 1500, 1, 15) < 200_000
