"""Each variant alone against the trait, adjusted for the covariates."""

import numpy as np

from gwsel.solvers.fixed import Predictor
from gwsel.solvers.problem import Training

# A variant with less of its variance left than this is one of the covariates.
_COLLINEAR = 1e-5


def marginal_scores(training: Training, predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's score at a model, and its information once the covariates are projected out.

    Both are (p,), and means over the samples. The information is NaN where the covariates explain the variant.
    """
    matrix, curvature = training.matrix, training.fixed.curvature(predictor.eta)
    products = matrix.tdot(np.vstack([predictor.residual, training.fixed.basis * curvature.weights]))
    squares = matrix.tdot(curvature.weights[None], power=2)[0]
    information = squares - (curvature.inverse @ products[1:] * products[1:]).sum(axis=0)
    return products[0], np.where(information > _COLLINEAR * squares, information, np.nan)


def keep_top(training: Training, factors: np.ndarray, count: int) -> np.ndarray:
    """Penalty factors that bar all but the `count` penalised variants of largest partial correlation."""
    score, information = marginal_scores(training, training.null)
    strength = np.where(factors > 0, np.nan_to_num(score**2 / information), -1)
    barred = factors > 0
    barred[np.argsort(-strength, kind="stable")[:count]] = False
    return np.where(barred, np.inf, factors)
