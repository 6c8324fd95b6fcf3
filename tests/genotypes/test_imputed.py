import numpy as np
import pytest
from numpy.testing import assert_allclose

from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.encoded import ImputedMatrix


@pytest.mark.parametrize(("n", "step"), [(5, 1), (64, 1), (131, 2), (4200, 1), (4200, 3)])
@pytest.mark.parametrize("n_vectors", [1, 5, 16, 19])
def test_products_are_those_of_the_centred_values(n, step, n_vectors):
    rng, samples = np.random.default_rng(n), np.arange(0, n, step)
    copies = rng.integers(0, 255, (12, n)) * (rng.random((12, n)) < np.linspace(0.01, 1, 12)[:, None])
    copies = np.where(np.arange(12)[:, None] % 2, 254 - copies, copies) / 127
    copies[:, 1:][rng.random((12, n - 1)) < 0.05] = np.nan
    rows = decode_rows(lambda span: copies[span].astype(np.float32), copies.shape)
    means = np.nanmean(own := copies[:, samples], axis=1)
    centred, chosen = np.nan_to_num(own - means[:, None]), np.array([7, 0, 1, 10, 11])
    arrays = means, np.isnan(own).sum(axis=1), (centred**2).sum(axis=1)
    matrix, centred = ImputedMatrix(rows, samples, *arrays).take(chosen), centred[chosen]
    vectors = rng.normal(1, size=(n_vectors, len(samples)))
    for each, power in ((vectors, 1), (vectors, 2), (np.full_like(vectors, 0.3), 2)):
        assert_allclose(matrix.tdot(each, power), each @ centred.T**power, rtol=1e-5, atol=1e-4 * n**0.5)
