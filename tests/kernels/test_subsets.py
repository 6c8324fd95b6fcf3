"""The searches' kernels, against a full sort and against trying every subset."""

from itertools import combinations

import numpy as np
import pytest

from gwsel.kernels.subsets import best_subsets, most_hopeful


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


@pytest.mark.parametrize("seed", range(8))
def test_no_branch_that_is_left_out_holds_a_better_subset(seed):
    rng, (n, count), sizes = np.random.default_rng(seed), (60 if seed % 4 else 9, 11), 11 - seed // 2
    x = rng.normal(size=(n, count)).cumsum(axis=1)
    x[:, 3], x[:, 8] = x[:, 1], x[:, 6] + 0.05 * rng.normal(size=n)
    # The last pair explains much, though neither does alone.
    y = x @ rng.normal(0, seed % 2, count) + 20 * (x[:, 8] - x[:, 6]) + rng.normal(size=n)
    best = np.full((sizes, sizes), -1)
    best_subsets(x.T @ x, x.T @ y, 1e-9 * (x**2).sum(axis=0), best)

    def left(subset):
        return np.sum((y - x[:, subset] @ np.linalg.lstsq(x[:, subset], y)[0]) ** 2)

    rank = min(n, count - 1)
    for size, row in enumerate(best[:rank], 1):
        assert left(row[:size]) == pytest.approx(min(map(left, combinations(range(count), size))), abs=1e-6)
    assert (best[count - 1 :] == -1).all()
