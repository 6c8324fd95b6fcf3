"""The interval of the out-of-fold figure."""

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import gwsel
from tests.support.oracle import linked_copies, trait_of

N = 600


@pytest.mark.parametrize(("family", "metric"), [("gaussian", r2_score), ("binomial", roc_auc_score)])
def test_the_interval_is_as_wide_as_a_bootstrap_of_the_held_out_samples(family, metric):
    copies, rng = linked_copies(N, 30), np.random.default_rng(0)
    y = trait_of(copies, family, causal=3)
    result = gwsel.fit(copies, y, folds=3, n_lambda=6, lambda_min_ratio=0.05)
    eta = result.oof.SCORE.to_numpy() + result.fixed.BETA[0]
    spread = np.std([metric(y[drawn], eta[drawn]) for drawn in rng.integers(N, size=(300, N))])
    figures = result.summary["out_of_fold"]
    low, high = figures["model_interval"]
    assert (low + high) / 2 == pytest.approx(figures["model"])
    assert (high - low) / 2 == pytest.approx(1.96 * spread, rel=0.12)
