import numpy as np
from numpy.testing import assert_allclose

from gwsel.cohort.model import Trait
from gwsel.solvers.families.base import family_of
from gwsel.solvers.fixed import FixedEffects
from gwsel.solvers.problem import fit_null


def test_an_outdated_curvature_does_not_lead_a_rare_trait_astray():
    n = 400
    family = family_of(Trait("rare", "binomial", 1.0 * (np.arange(n) < 3)), np.full(n, 1 / n))
    for seed in range(50):
        rng = np.random.default_rng(seed)
        fixed = FixedEffects(np.c_[rng.normal(size=n), np.arange(n) % 2], family)
        null, offset = fit_null(fixed), 8 * rng.normal(size=n)
        settled = fixed.settle(fixed.at(null.eta + offset, null.gamma), 1e-9, fixed.curvature(null.eta))
        assert_allclose(settled.loss, fit_null(fixed, offset).loss, atol=1e-6)
