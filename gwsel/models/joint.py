"""Given variants fitted together, under a ridge just strong enough for duplicates and for separated classes."""

import numpy as np

from gwsel.models.descent import descend
from gwsel.models.neighbours import Neighbours
from gwsel.models.problem import Estimate, Problem, Solution, Training

# λ, in units of the trait: for a quantitative one, this is added to the diagonal of the variants' correlations.
RIDGE = 0.01
_TOLERANCE = 1e-3


def fit_jointly(training: Training, variants: np.ndarray, neighbours: Neighbours) -> Solution:
    """`variants` are members of `neighbours`, in any order. Those that are constant in this fit are left out."""
    variants = np.unique(variants[training.deviations[variants] > 0])
    problem = Problem(training, 0.0, 1.0, np.broadcast_to(1.0, training.matrix.n_variants))
    start = Estimate(variants, np.zeros(len(variants)), training.null.gamma)
    return descend(problem, RIDGE * training.family.scale, start, neighbours, _TOLERANCE)
