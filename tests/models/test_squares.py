"""Small elastic nets, which are solved wholly in compiled code."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import gwsel
from tests.support.oracle import beta_of, imputed, linked_copies


def test_identical_variants_share_their_effect_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    copies = linked_copies(200, 40)[:, rng.integers(40, size=100)]
    x = imputed(copies)
    y = x[:, :5].sum(axis=1) + rng.normal(size=200)
    result = gwsel.fit(copies, y, l1_ratio=0.5, mac=1, pcs=0, no_fine_mapping=True)
    l1, l2 = result.summary["lambda"] / 2, result.summary["lambda"] / 2 / y.std()
    net = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-12, max_iter=100_000).fit(x / x.std(axis=0), y)
    assert np.count_nonzero(net.coef_) > len(np.unique(net.coef_.round(6)))
    assert_allclose(beta_of(result, 100) * x.std(axis=0), net.coef_, atol=5e-4)
