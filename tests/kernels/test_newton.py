"""Newton's steps on a kept factor, against scikit-learn and NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoLars

from gwsel.kernels import newton


def linked(rng, n_samples, count):
    x = rng.normal(size=(n_samples, count)).cumsum(axis=1)
    return (x - x.mean(axis=0)) / x.std(axis=0)


def along(x, y, lambdas, tolerance=1e-7):
    """The effects at each λ, with the factor and its members."""
    count, beta, size = x.shape[1], np.zeros(x.shape[1]), 0
    square, order = np.zeros((count + 3, count), np.float32), np.empty(count, np.int64)
    square[:count] = np.triu(x.T @ x / len(x), 1)
    for lam in lambdas:
        terms = np.repeat([[1], [lam], [0], [lam]], count, axis=1)
        for _ in range(3):
            size = newton.minimise(square, order, size, terms, (y - x @ beta) @ x / len(x), beta, tolerance)
        yield beta, square[:size, :size], order[:size]


@pytest.mark.parametrize("seed", range(3))
def test_the_path_and_its_factor_are_exact_as_variants_come_and_go(seed):
    rng = np.random.default_rng(seed)
    x, lambdas = linked(rng, 300, 70), np.geomspace(1, 0.002, 15)
    y, n_left, before = x @ rng.normal(size=70) + rng.normal(size=300), 0, np.zeros(70)
    for lam, (beta, square, order) in zip(lambdas, along(x, y, lambdas), strict=True):
        assert_allclose(beta, LassoLars(lam).fit(x, y).coef_, atol=1e-4)
        factor = np.linalg.cholesky(x[:, order].T @ x[:, order] / 300)
        assert_allclose(np.tril(square, -1) + np.diag(1 / square.diagonal()), factor, atol=1e-4)
        n_left, before = n_left + np.count_nonzero(before[beta == 0]), beta.copy()
    assert n_left


def test_the_first_of_identical_variants_keeps_the_whole_effect():
    x = np.tile(linked(rng := np.random.default_rng(0), 100, 8), 2)
    ((beta, *_),) = along(x, x @ rng.normal(size=16), [0.02], 2e-4)
    assert beta[:8].any()
    assert not beta[8:].any()
