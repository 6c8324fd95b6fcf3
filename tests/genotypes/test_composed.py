import numpy as np
import pytest

from gwsel.genotypes.composed import ComposedMatrix, PairMatrix, heterozygosity
from tests.support.cohorts import load, random_copies
from tests.support.oracle import imputed


@pytest.mark.parametrize("room", [0, 1 << 20])
def test_every_product_matches_numpy(room):
    rng, copies = np.random.default_rng(0), random_copies(1203, 20)
    y = np.where(np.arange(1203) % 7, rng.normal(size=1203), np.nan)
    additive, copies = load(copies, pheno=y).matrix, copies[~np.isnan(y)]
    centred, pairs = additive.decode(np.arange(20)), rng.integers(20, size=(20, 2))
    parts = [additive, heterozygosity(additive, room), PairMatrix.of(centred, pairs)]
    owners, kept = np.tile([0, 1, 2], 20), rng.permutation(60)[:45]
    x = np.stack([imputed(copies), imputed(1 - np.abs(copies - 1)), centred[pairs].prod(axis=1).T], axis=2)
    matrix, x = ComposedMatrix(parts, owners).take(kept), x.reshape(-1, 60)[:, kept]
    np.testing.assert_allclose(matrix.means, x.mean(axis=0), atol=1e-12)
    x, vectors, beta, some = (
        x - x.mean(axis=0),
        rng.normal(size=(3, len(x))),
        rng.normal(size=(2, 45)),
        kept[:9] % 45,
    )
    columns = matrix.gather(some, np.float64)
    for found, expected in (
        (matrix.decode(some), x[:, some].T),
        (matrix.tdot(vectors, 2, np.float64), vectors @ x**2),
        (matrix.dot(beta, np.float64), beta @ x.T),
        (columns.tdot(vectors[0]), vectors[0] @ x[:, some]),
        (columns.dot(beta[0, :9]), x[:, some] @ beta[0, :9]),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_allclose(
        matrix.take(some).neighbour_products(np.array([[2, 1, 6]]))[0],
        x[:, some[2]] @ x[:, some[1:6]],
        atol=1e-3,
    )
    for columns in (np.arange(45), np.flatnonzero(matrix.owners)):
        part = matrix.take(columns)
        sketch, bound = (
            part.sketch(vectors),
            np.abs(vectors).max(axis=1, keepdims=True) * part.sketch_error + 1e-3,
        )
        assert (np.abs(sketch.products - sketch.vectors @ x[:, columns]) <= bound).all()
        np.testing.assert_array_equal(sketch.vectors, part.parts[0].sketch(vectors).vectors)
