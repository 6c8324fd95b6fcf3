"""Paths on awkward cohorts, and how far their solutions are from the optimum."""

import numpy as np

from gwsel.ld.neighbours import Neighbours
from gwsel.models.path import Path
from gwsel.models.problem import Problem, make_trainings
from tests.support.cohorts import load
from tests.support.oracle import imputed, linked_copies, trait_of, violation


def paths_of(seed, family, alpha=1.0, power=1.0, may_compile=False):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(60, 400), rng.integers(300, 1500)
    copies = linked_copies(n, p, seed, missing=rng.choice([0, 0.02, 0.2]))
    copies[:, 5], copies[:, 9] = copies[:, 4], np.arange(n) == 0
    z, weights = rng.normal(size=(n, 2)) * [1, 1000] + [0, 1e4], rng.uniform(0.2, 3, n) ** (seed % 2)
    cohort = load(copies, pheno=trait_of(copies, family, seed), covar=z, sample_weights=weights, mac=0)
    factors = rng.choice([0, 0.5, 1, 2], p, p=[0.003, 0.2, 0.597, 0.2]) ** (seed % 3 == 0)
    trainings = make_trainings(cohort, [np.arange(n) % 3 != fold for fold in range(4)])
    neighbours = Neighbours(cohort.matrix)
    return (
        [Path(Problem(each, alpha, power, factors), neighbours, may_compile) for each in trainings],
        imputed(copies),
        z,
    )


def violation_of(path, solution, x, z):
    problem, training, beta = path.problem, path.problem.training, np.zeros(x.shape[1])
    beta[solution.variants] = solution.beta
    intercept, effects = training.fixed.coefficients(solution.predictor.gamma)
    fitted = (beta, np.r_[intercept - beta @ x.mean(axis=0), effects], solution.lam)
    model = (
        training.family.trait.family,
        problem.l1_ratio,
        problem.scale_power,
        problem.factors,
        training.family.weights,
    )
    return violation(x, training.family.y, np.c_[np.ones(len(z)), z], *fitted, *model)
