"""Iterated marginal screening, after Fan and Lv's ISIS: screen what the variants kept so far leave unexplained."""

import numpy as np

from gwsel.ld.neighbours import Neighbours
from gwsel.models.adjustment import Adjustment
from gwsel.models.descent import fit_jointly
from gwsel.models.problem import Training
from gwsel.selection.filters.univariate import top


def iterated_ranking(training: Training, factors: np.ndarray, count: int) -> np.ndarray:
    """Each round doubles the number kept, so the first N do not depend on `count`."""
    matrix, neighbours = training.matrix, Neighbours(training.matrix)
    scores = Adjustment.at(training.fixed, training.null).scores(matrix)
    score, information = scores.score, scores.information
    information[training.deviations == 0] = np.nan
    kept, free = np.zeros(0, np.int64), np.flatnonzero(factors == 0)
    while len(kept) < count:
        if len(held := np.concatenate([free, kept])):
            matrix.hold(held)
            neighbours.add(held)
            score = matrix.tdot(fit_jointly(training, held, neighbours).predictor.residual[None])[0]
        more = top(score**2 / information, factors, max(1, len(kept)))
        if not len(more):
            break
        information[more] = np.nan
        kept = np.concatenate([kept, more])
    return kept[:count]
