"""Every fit, in every fold and at every λ, against the optimality conditions over all variants."""

import numpy as np
import pytest

import gwsel
from gwsel.errors import ConvergenceError
from gwsel.genotypes import encoded
from gwsel.solvers import descent
from gwsel.solvers.gradients import Gradients
from gwsel.solvers.neighbours import Neighbours
from gwsel.solvers.path import Path
from gwsel.solvers.path_solver import PathSolver
from gwsel.solvers.problem import Problem, make_trainings
from tests.support.cohorts import load
from tests.support.oracle import beta_of, imputed, linked_copies, trait_of, violation


def start(seed, family, alpha=1.0, power=1.0):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(60, 400), rng.integers(300, 1500)
    copies = linked_copies(n, p, seed, missing=rng.choice([0, 0.02, 0.2]))
    copies[:, 5], copies[:, 9] = copies[:, 4], np.arange(n) == 0
    z, weights = rng.normal(size=(n, 2)) * [1, 1000] + [0, 1e4], rng.uniform(0.2, 3, n) ** (seed % 2)
    cohort = load(copies, pheno=trait_of(copies, family, seed), covar=z, sample_weights=weights, mac=0)
    factors = rng.choice([0, 0.5, 1, 2], p, p=[0.003, 0.2, 0.597, 0.2]) ** (seed % 3 == 0)
    trainings = make_trainings(cohort, [np.arange(n) % 3 != fold for fold in range(4)])
    neighbours = Neighbours(cohort.matrix)
    return [Path(Problem(each, alpha, power, factors), neighbours) for each in trainings], imputed(copies), z


@pytest.mark.parametrize("seed", range(12))
def test_every_fit_is_optimal_over_all_variants(seed, monkeypatch):
    monkeypatch.setattr(encoded, "_ROUGH_GENOTYPES", 0 if seed % 4 < 3 else 1 << 30)
    family, alpha, power = (
        ("gaussian", "binomial")[seed // 6],
        (1, 1, 0.5, 0.05)[seed % 4],
        (1, 0, 0.5)[seed % 3],
    )
    paths, x, z = start(seed, family, alpha, power)
    grid, solver = paths[-1].largest_lambda() * np.geomspace(1, 0.02, (24, 6)[seed % 2]), PathSolver()
    for ahead in grid.reshape(-1, 1 + seed % 3):
        for path, solutions in zip(paths, solver.advance(paths, [ahead] * 4), strict=True):
            problem, training = path.problem, path.problem.training
            for solution in solutions:
                beta = np.zeros(x.shape[1])
                beta[solution.variants] = solution.beta
                intercept, effects = training.fixed.coefficients(solution.predictor.gamma)
                fitted = (beta, np.r_[intercept - beta @ x.mean(axis=0), effects], solution.lam)
                model = (family, alpha, power, problem.factors, training.family.weights)
                assert violation(x, training.family.y, np.c_[np.ones(len(z)), z], *fitted, *model) < 1e-3


def test_the_largest_lambda_is_the_first_that_selects_nothing():
    paths, _, _ = start(1, "gaussian")
    largest = paths[-1].largest_lambda()
    PathSolver().seed(paths)
    assert paths[-1].largest_lambda() == pytest.approx(largest, rel=1e-6)
    (solutions,) = PathSolver().advance(paths[-1:], [[largest, 0.99 * largest]])
    assert [np.count_nonzero(solution.beta) > 0 for solution in solutions] == [False, True]


def test_the_screen_clears_only_variants_that_stay_out():
    paths, x, _ = start(5, "gaussian")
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
    paths, _, _ = start(1, "binomial")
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
