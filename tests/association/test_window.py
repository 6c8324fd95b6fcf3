"""A window's p-value is uniform under the null, whatever its LD, the trait's tails and the samples' relatives."""

import numpy as np
import pytest
from scipy.stats import kstest

from gwsel.association.window import excess_of_relatives, window_test
from gwsel.cohort.relatives import Relatives
from gwsel.models.problem import make_trainings
from tests.support.cohorts import load
from tests.support.oracle import linked_copies


@pytest.mark.parametrize("kind", ["skewed", "twins"])
def test_null_p_values_are_uniform(kind):
    rng, n, are_twins = np.random.default_rng(3), 160, kind == "twins"
    copies = np.repeat(linked_copies(n // (1 + are_twins), 100, missing=0), 1 + are_twins, axis=0)
    relatives = Relatives(n, np.arange(n).reshape(-1, 2), np.full(n // 2, 0.5), 0.1) if are_twins else None
    cohort = load(copies, pheno=rng.normal(size=n), covar=rng.normal(size=(n, 10)))
    (whole,), variants, found = (
        make_trainings(cohort, [np.ones(n, bool)]),
        np.arange(cohort.matrix.n_variants),
        [],
    )
    x = cohort.matrix.decode(variants)
    x -= x @ whole.fixed.basis.T @ whole.fixed.basis / n
    for _ in range(200):
        y = rng.normal(size=n) + rng.normal(size=n // 2).repeat(2) if are_twins else rng.lognormal(size=n)
        residual = (training := whole.for_trait(y)).null.residual
        shares = (x @ residual) ** 2 / (x**2).sum(axis=1) / (residual @ residual)
        found.append(
            window_test(training, shares / excess_of_relatives(residual, relatives), variants, rng).log_p
        )
    assert kstest(np.exp(found), "uniform").pvalue > 0.01
