"""The compiled logistic loss against NumPy's own functions."""

import numpy as np
import pytest
from scipy.special import expit

from gwsel.kernels import logistic


@pytest.mark.parametrize("spread", [1e-9, 1, 60])
def test_the_loss_and_its_derivatives_have_all_their_digits(spread):
    rng = np.random.default_rng(0)
    eta, signs, weights = spread * rng.normal(size=1001), rng.choice([-1, 1], 1001), rng.random(1001)
    loss, residual = logistic.evaluate(eta, signs * weights)
    assert loss == pytest.approx(weights @ np.logaddexp(0, -signs * eta), 1e-14)
    np.testing.assert_allclose(residual, signs * weights * expit(-signs * eta), 1e-13)
    np.testing.assert_allclose(logistic.curvature(eta, weights), weights * expit(eta) * expit(-eta), 1e-13)
