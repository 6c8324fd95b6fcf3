"""Random-forest importance, among variants that a cheaper filter has screened."""

from collections.abc import Sequence

import numpy as np

from gwsel.io.optional import import_optional
from gwsel.models.problem import Training
from gwsel.runtime.resources import granted

# Impurity importance is mostly noise in the last splits, and they take most of the time.
LEAST_LEAF = 10
_LIBRARY = 96 << 20


def forest_bytes(n_samples: int, pool: int, n_trees: int) -> int:
    """The bytes of scikit-learn itself, of the decoded pool and its copies, and of the trees' nodes."""
    return _LIBRARY + n_samples * (12 * pool + 160 * n_trees // LEAST_LEAF + 100 * granted().threads)


def forest_rankings(
    trainings: Sequence[Training], pools: Sequence[np.ndarray], n_trees: int, seed: int
) -> list[np.ndarray]:
    """Each training's pool, the most important first. The trees predict what the covariates leave."""
    ensemble, matrix = import_optional("sklearn.ensemble", "sklearn"), trainings[0].matrix

    def rank(training: Training, pool: np.ndarray) -> np.ndarray:
        if not len(pool):
            return pool
        samples, residual = np.flatnonzero(training.family.weights), training.null.residual
        weights, pool = training.family.weights[samples], np.sort(pool)
        forest = ensemble.RandomForestRegressor(
            n_trees,
            max_features="sqrt",
            min_samples_leaf=LEAST_LEAF,
            random_state=seed % 2**32,
            n_jobs=granted().threads,
        )
        values = matrix.decode(pool, np.float32).take(samples, axis=1).T
        target = residual[samples] / weights / training.family.scale
        forest.fit(values, target, sample_weight=weights if np.ptp(weights) else None)
        return pool[np.argsort(-forest.feature_importances_, kind="stable")]

    return list(map(rank, trainings, pools))
