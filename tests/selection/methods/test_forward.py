"""Forward selection in a cohort where some variants mask others, against Gram–Schmidt on all variants."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gwsel
from tests.support.methods import selected

N, P, N_CAUSAL, N_MASKED, SIZE = 6000, 2500, 72, 4, 24
FOLD = np.arange(N) % 10


@pytest.fixture(scope="module")
def cohort():
    """The last variants are proxies of the first, and have no marginal effect: each shows once the other is in."""
    rng = np.random.default_rng(3)
    x = (rng.random((2, N, P), np.float32) < rng.uniform(0.1, 0.5, P)).sum(axis=0).astype(float)
    first = x[:, :N_MASKED]
    x[:, -N_MASKED:] = np.where(rng.random(first.shape) < 0.7, first, rng.permutation(first))
    beta = np.zeros(P)
    beta[:N_CAUSAL], beta[:N_MASKED], beta[-N_MASKED:] = rng.choice([-1, 1], N_CAUSAL), 3, -2.1
    age = rng.normal(size=N) + x[:, 100]
    return x, age, x @ (beta / x.std(axis=0)) + 2 * age + rng.normal(size=N)


def fit(x, age, y, folds=FOLD, **options):
    covar = pd.DataFrame({"age": age})
    return gwsel.fit(x, y, covar=covar, fold_file=folds, pcs=0, max_size=SIZE, no_early_stop=True, **options)


def forward(x, age, y):
    """The order of entry, by Gram–Schmidt on all variants."""
    basis, order = np.linalg.qr(np.column_stack([np.ones(len(y)), age]))[0], []
    left = np.einsum("ij,ij->j", x, x) - ((basis.T @ x) ** 2).sum(axis=0)
    for _ in range(SIZE):
        gains = ((y - basis @ (y @ basis)) @ x) ** 2 / np.maximum(left, 1e-3)
        order.append(int(gains.argmax()))
        direction = x[:, order[-1]] - basis @ (x[:, order[-1]] @ basis)
        basis = np.column_stack([basis, direction / np.linalg.norm(direction)])
        left -= (basis[:, -1] @ x) ** 2
    return order


def cv_losses(x, age, y, folds):
    errors = np.empty((SIZE + 1, N))
    for fold in np.unique(folds):
        own = fold != folds
        design = np.column_stack([np.ones(N), age, x[:, forward(x[own], age[own], y[own])]])
        for size in range(SIZE + 1):
            terms = design[:, : 2 + size]
            errors[size, ~own] = y[~own] - terms[~own] @ np.linalg.lstsq(terms[own], y[own])[0]
    return (errors**2).mean(axis=1)


def test_folds_may_differ_in_the_sign_of_their_ld(cohort):
    """The folds are two populations. In each, four variants mask four others, but over both they are uncorrelated."""
    (x, age, _), rng, folds = cohort, np.random.default_rng(0), np.arange(N) % 2
    x, sign = x.copy(), 1 - 2 * folds[:, None]
    first, other = rng.binomial(2, 0.5, (2, N, N_MASKED)) - 1
    last = np.where(rng.random(first.shape) < 0.8, sign * first, other)
    x[:, :N_MASKED], x[:, -N_MASKED:] = first + 1, last + 1
    y = (x / x.std(axis=0))[:, 10:82] @ rng.choice([-1, 1], 72) + 4.5 * (first - 0.8 * sign * last).sum(
        axis=1
    )
    y += rng.normal(size=N)
    assert_allclose(
        fit(x, age, y, folds, method="forward").cv.CV_LOSS, cv_losses(x, age, y, folds), rtol=1e-7
    )


def test_each_fold_takes_the_best_of_all_variants(cohort):
    (x, age, y), result = cohort, fit(*cohort, method="forward")
    assert_allclose(result.cv.CV_LOSS, cv_losses(*cohort, FOLD), rtol=1e-7)
    assert selected(result) == sorted(forward(x, age, y))
