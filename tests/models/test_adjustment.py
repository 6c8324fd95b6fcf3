"""The products in integers that serve large cohorts, against NumPy."""

import numpy as np
import pytest

from gwsel.association.marginal import NullModel
from gwsel.ld.r2 import window_r2
from gwsel.models.adjustment import quick_gram
from tests.support.cohorts import load
from tests.support.oracle import imputed, linked_copies

N, P = 8200, 300


@pytest.fixture(scope="module")
def large():
    copies, rng = linked_copies(N, P, missing=0.05), np.random.default_rng(0)
    z = rng.normal(size=(N, 2)) + imputed(copies)[:, [3, 200]]
    return load(copies, pheno=rng.normal(size=N), covar=z, mac=0), imputed(copies), np.c_[np.ones(N), z]


@pytest.mark.parametrize("count", [40, P])
def test_a_quick_gram_matrix_is_right_to_four_digits(large, count):
    (cohort, x, z), variants = large, np.arange(count)
    left = x[:, variants] - z @ np.linalg.lstsq(z, x[:, variants])[0]
    expected, scales = left.T @ left / N, left.std(axis=0)
    adjustment = NullModel.of(cohort, None).adjustment
    gram = quick_gram(
        cohort.matrix, variants, adjustment, adjustment.scores(cohort.matrix).loadings[:, variants]
    )
    np.testing.assert_allclose(gram.row(3) / scales / scales[3], expected[3] / scales / scales[3], atol=5e-4)
    effects = np.random.default_rng(1).normal(size=count)
    size = np.abs(expected @ effects).max()
    np.testing.assert_allclose(gram.times(effects), expected @ effects, atol=5e-4 * size)
    rounded, product = gram.roughly_times(effects)
    np.testing.assert_allclose(rounded, effects, atol=0.05)
    np.testing.assert_allclose(product, expected @ rounded, atol=1e-2 * size)


def test_long_windows_have_the_r2_of_numpy(large):
    cohort, x, _ = large
    r2, found = (
        np.corrcoef(x.T) ** 2,
        window_r2(cohort.matrix, np.arange(P), np.array([[50, 0, 100], [290, 280, P]])),
    )
    np.testing.assert_allclose(found, [r2[50, :100], np.pad(r2[290, 280:], (0, 80))], atol=5e-4)
