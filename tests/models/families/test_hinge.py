import numpy as np
import pytest
from scipy.optimize import linprog

import gwsel
from gwsel.models.families import HINGE_WIDTH
from tests.support.oracle import beta_of, imputed, linked_copies, trait_of


def least_hinge_objective(x, z, signs, penalties):
    """The support vector machine with a lasso penalty, as a linear programme in β⁺, β⁻, γ and the slacks."""
    n, margins = len(signs), signs[:, None] * np.c_[x, -x, z]
    costs = np.r_[penalties, penalties, np.zeros(z.shape[1]), np.full(n, 1 / n)]
    bounds = [(0, None)] * 2 * len(penalties) + [(None, None)] * z.shape[1] + [(0, None)] * n
    return linprog(costs, -np.c_[margins, np.eye(n)], -np.ones(n), bounds=bounds).fun


@pytest.mark.parametrize(
    ("seed", "cases"), [(0, 0.5), (1, 0.3), (2, 0.5), (3, 0.1), (1, 0.5), (2, 0.3), (3, 0.5)]
)
def test_the_fit_is_optimal_and_close_to_the_true_hinge(seed, cases):
    copies, z = linked_copies(200, 150, seed), np.random.default_rng(seed).normal(size=(200, seed // 2))
    liability = trait_of(copies, seed=seed, causal=3) + z.sum(axis=1)
    y = (liability > np.quantile(liability, 1 - cases)).astype(float)
    result = gwsel.fit(copies, y, covar=z if z.size else None, family="hinge", folds=4, mac=1)
    x, z, signs, beta = imputed(copies), np.c_[np.ones(200), z], 2 * y - 1, beta_of(result, 150)
    shortfall = 1 - signs * (x @ beta + z @ result.fixed.BETA.to_numpy())
    residual = signs * (1 + shortfall / np.hypot(shortfall, HINGE_WIDTH)) / 2 / 200
    penalties = result.summary["lambda"] * x.std(axis=0)
    pull = residual @ x / penalties
    assert np.where(beta != 0, np.abs(pull - np.sign(beta)), np.abs(pull) - 1).max() < 1e-3
    assert np.abs(residual @ z).max() < 1e-3 * result.summary["lambda"]
    objective = np.maximum(shortfall, 0).mean() + penalties @ np.abs(beta)
    assert 0 <= objective - least_hinge_objective(x, z, signs, penalties) <= HINGE_WIDTH / 2
    assert result.summary["out_of_fold"]["model"] > 0.7


def test_loci_come_from_the_logistic_test():
    copies = linked_copies(1000, 300, 4)
    y = (imputed(copies)[:, 100] + np.random.default_rng(0).normal(size=1000) > 1).astype(float)
    hinge, logistic = (
        gwsel.fit(copies, y, family=name, folds=3).loci.iloc[0] for name in ("hinge", "binomial")
    )
    assert hinge.LEAD_ID == logistic.LEAD_ID == "100" and hinge.CONFIDENT == 1
    for name in ("NEG_LOG10_P", "JOINT_BETA", "JOINT_SE"):
        assert hinge[name] == pytest.approx(logistic[name], rel=0.1)
