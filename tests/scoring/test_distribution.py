import numpy as np
import pytest

from gwsel.scoring.model import Distribution


def draw(n, seed):
    rng = np.random.default_rng(seed)
    group = np.arange(n) % 4 == 0
    return 3 + 2 * group + (1 + group) * (rng.exponential(size=n) - 1), np.c_[
        2.0 * group + rng.normal(0, 0.01, n)
    ]


def test_each_population_gets_uniform_percentiles_from_a_skewed_score():
    (scores, pcs), (new, new_pcs) = draw(20_000, 0), draw(20_000, 1)
    distribution = Distribution.from_json(Distribution.of(scores, scores, pcs).to_json())
    z = distribution.z_scores(new, new_pcs, 1.0)
    for own in (z[new_pcs[:, 0] > 1], z[new_pcs[:, 0] < 1]):
        assert [own.mean(), own.std()] == pytest.approx([0, 1], abs=0.06)
        assert np.quantile(distribution.percentiles(own), [0.1, 0.5, 0.9]) == pytest.approx(
            [10, 50, 90], abs=3
        )
    assert (np.diff(distribution.percentiles(np.linspace(-3, 6, 500))) > 0).all()


def test_a_constant_score_has_none():
    assert Distribution.of(np.ones(50), np.arange(50.0), np.zeros((50, 0))) is None
