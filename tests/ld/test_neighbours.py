import numpy as np
import pytest

from gwsel.ld.neighbours import Neighbours
from tests.support.cohorts import load
from tests.support.finemapping import haplotype_copies


@pytest.mark.parametrize(("kept", "is_widened"), [(0.8, False), (0.995, True)])
def test_the_band_holds_the_products_of_neighbours_as_far_as_ld_reaches(kept, is_widened):
    copies, rng = haplotype_copies(500, 600, kept=kept), np.random.default_rng(0)
    matrix = load(copies, pheno=rng.normal(size=500), mac=0).matrix
    neighbours = Neighbours(matrix)
    narrowest = neighbours.band.shape[1]
    for more in np.array_split(rng.permutation(600)[:500], 5):
        neighbours.add(more)
    assert (neighbours.band.shape[1] > narrowest) == is_widened
    x = (copies - copies.mean(axis=0))[:, neighbours.members]
    for apart, products in enumerate(neighbours.band.T):
        np.testing.assert_allclose(products[: 500 - apart], np.diagonal(x.T @ x, apart), atol=1e-3)
