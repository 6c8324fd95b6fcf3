from math import comb

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from gwsel.kernels.hardy_weinberg import hardy_weinberg, log_factorials


def exact(aa, ab, bb, a, b):
    """Count, in whole numbers, the ways to deal the alleles to the samples."""
    diploids, males, n_a = aa + ab + bb, a + b, 2 * aa + ab + a

    def ways(hets, male_a):
        homozygotes, odd = divmod(n_a - male_a - hets, 2)
        if odd or homozygotes < 0:
            return 0
        return comb(males, male_a) * comb(diploids, hets) * comb(diploids - hets, homozygotes) * 2**hets

    every = [ways(hets, male_a) for hets in range(diploids + 1) for male_a in range(males + 1)]
    return sum(count for count in every if count <= ways(ab, a)) / sum(every)


def p_values(tables, enough=2.0):
    out = np.empty(len(tables))
    hardy_weinberg(tables, log_factorials(2 * tables.sum(axis=1).max() + 1), enough, out)
    return out


def test_against_enumeration():
    rng = np.random.default_rng(0)
    small = np.indices((4, 4, 4, 3, 3)).reshape(5, -1).T
    autosomal = np.pad(rng.integers(0, 200, (40, 3)), ((0, 0), (0, 2)))
    tables = np.concatenate([small, rng.integers(0, 25, (60, 5)), autosomal])
    expected = np.array([exact(*table) for table in tables.tolist()])
    assert_allclose(p_values(tables), expected, rtol=1e-9)
    assert_array_equal(p_values(tables, 0.0123) < 0.0123, expected < 0.0123)


def test_half_a_million_samples():
    # With 1,500 fewer heterozygotes than expected, chi-squared is 18, whose tail is 2.2e-5.
    tables = np.array([[125_375, 249_250, 125_375, 0, 0], [125_750, 248_500, 125_750, 0, 0]])
    assert_allclose(p_values(tables), [0.0339, 2.21e-5], rtol=0.01)
    assert p_values(np.array([[250_000, 0, 250_000, 0, 0]]))[0] == 0
