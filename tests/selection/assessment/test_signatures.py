import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import gwsel
from gwsel.models.descent import JOINT_RIDGE
from gwsel.models.problem import make_trainings
from gwsel.selection.assessment.trials import RandomSignatures, correlations
from tests.support.cohorts import load, random_copies
from tests.support.oracle import imputed

N, P = 300, 600
COPIES = random_copies(N, P)
X = imputed(COPIES)
Y = X[:, :4].sum(axis=1) + np.random.default_rng(1).normal(size=N)
COHORT = load(COPIES, pheno=Y, mac=1)


def test_sets_match_in_size_and_frequency_and_keep_unpenalised_variants():
    signatures = RandomSignatures(COHORT, np.minimum(np.arange(P), 1.0), 50, 1)
    variants, maf = np.arange(0, P, 7), 0.5 - np.abs(0.5 - X.mean(axis=0) / 2)
    sets = np.array([signatures.matched(variants, number) for number in range(51)])
    assert (sets[0] == variants).all() and (sets[:, 0] == 0).all()
    assert all(len(set(each)) == len(variants) for each in sets)
    assert np.abs(maf[sets] - maf[variants]).max() < 0.04 and len(np.unique(sets)) > 0.9 * P


def test_each_set_is_fitted_on_the_training_samples_and_judged_on_the_others():
    seen, signatures = np.arange(N) >= 100, RandomSignatures(COHORT, np.ones(P), 3, 1)
    products = signatures.products(make_trainings(COHORT, [seen])[0], np.arange(6), np.arange(100))
    for number, found in enumerate(correlations(products)):
        x = X[:, signatures.matched(np.arange(6), number)]
        x = StandardScaler().fit(x[seen]).transform(x)
        added, residual = (
            x[~seen] @ Ridge(JOINT_RIDGE * 200).fit(x[seen], Y[seen]).coef_,
            Y[~seen] - Y[seen].mean(),
        )
        assert found == pytest.approx(
            added @ residual / np.linalg.norm(added) / np.linalg.norm(residual), abs=1e-3
        )


def test_a_true_signature_comes_first_and_one_of_noise_does_not():
    options = {"screen_top": 10, "lambdas": [0.01], "folds": 3, "random_sets": 19, "scheme": "cv", "mac": 1}
    assert gwsel.assess(COPIES, Y, **options).performance.RANDOM_P[0] == 0.05
    noises = np.random.default_rng(2).normal(size=(8, N))
    assert 0.25 < np.mean([gwsel.assess(COPIES, y, **options).performance.RANDOM_P[0] for y in noises]) < 0.8


def test_a_dense_model_has_no_baseline():
    result = gwsel.assess(COPIES, Y, filter="pcs", screen_top=2, folds=3, random_sets=5, scheme="cv")
    assert result.random.empty and result.performance.RANDOM_P.isna().all()
