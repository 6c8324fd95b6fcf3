"""The choice of a forward search's candidates, against a full sort."""

import numpy as np
import pytest

from gwsel.kernels.subsets import most_hopeful


@pytest.mark.parametrize("ceiling", [0.5, np.inf])
@pytest.mark.parametrize("count", [8, 400])
def test_the_most_hopeful_variants_are_those_that_a_sort_puts_first(count, ceiling):
    rng = np.random.default_rng(0)
    score, squares, among = rng.normal(size=300), rng.uniform(0.1, 2, 300), rng.random(300) < 0.8
    information = squares * rng.uniform(-0.1, 1, 300)
    places, taken = most_hopeful(score, information, squares, among, (0.01, 1e-4, ceiling), count)
    least = np.maximum(information - 0.01 * squares, 1e-4 * squares)
    allowed = np.flatnonzero(among & (information <= ceiling * squares))
    expected = allowed[np.argsort(-(score[allowed] ** 2) / least[allowed])[:count]]
    assert sorted(places[places >= 0]) == sorted(expected)
    np.testing.assert_allclose(taken[places >= 0], least[places[places >= 0]])
