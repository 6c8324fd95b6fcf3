"""The series of a single effect, against the library's log and exp."""

import numpy as np
from numpy.testing import assert_allclose

from gwsel.kernels.effects import likelihood_ratios, single_effect


def test_a_single_effect_has_the_probabilities_of_its_bayes_factors():
    n, odds, z = 1000, 1e-3, np.linspace(-3, 12, 301)
    ratios = -n * np.log1p(-(z**2) / n)
    assert_allclose(likelihood_ratios(z**2, n), ratios, rtol=1e-11)
    probabilities, _, variance, _ = single_effect(z, np.ones(len(z)), np.ones(len(z)), 1.0, n, odds, 0.0)
    factors = odds * np.exp(ratios / 2 * variance / (1 + variance)) / np.sqrt(1 + variance)
    assert_allclose(probabilities, factors / (1 + factors.sum()), rtol=1e-9)
