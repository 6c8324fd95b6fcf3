"""The full likelihood of one variant beside the covariates, for effects that steps from the null model miss."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.missing import called
from gwsel.models.families import Cox, Family
from gwsel.models.fixed import ROUNDING, hessian_of, inverse_root

_MOST_STEPS = 40
# A step of less than this χ² is the last. Newton's method leaves about its square.
_LAST_STEP = 0.05
# No step changes a linear predictor by more than this through the variant.
_LONGEST = 4.0
_NUDGE = 1e-3


def refit(
    family: Family, eta: np.ndarray, basis: np.ndarray, matrix: Matrix, variant: int, start: float
) -> tuple[float, float, float]:
    """The effect with Firth's correction, its information and a least variance, in the samples that have a call.

    `eta` (n,) is the fit of the `basis` (rank, n) alone, and `start` a guess at the effect. Hazards are seldom
    proportional once an effect is large, so that variance is Lin and Wei's for them, and else 0.
    """
    if matrix.n_missing[variant]:
        family = type(family)(family.trait, family.weights * called(matrix, variant))
    design, beta = np.vstack([basis, matrix.decode(np.array([variant]))]), start
    eta = eta + start * (design[-1] - basis @ (family.curvature(eta) * design[-1]) @ basis)
    loss, residual = family.evaluate(eta)
    for _ in range(_MOST_STEPS):
        curvature = family.curvature(eta)
        root = inverse_root(hessian_of(family, eta, curvature, design), 1e-12)
        inverse = root @ root.T
        adjusted = inverse[-1] / inverse[-1, -1] @ design
        adjusted -= adjusted @ curvature / curvature.sum()
        # How fast the log of the information grows with the effect.
        reach, squares = np.abs(adjusted).max(), adjusted**2
        growth = np.log(family.curvature(eta + _NUDGE / reach * adjusted) @ squares / (curvature @ squares))
        growth *= reach / _NUDGE
        gradient, pull = design @ residual, growth / (2 * len(eta))
        gradient[-1] += pull
        step = inverse @ gradient
        if len(eta) * step @ gradient < _LAST_STEP:
            beta += step[-1]
            break
        step /= max(1, abs(step[-1]) * reach / _LONGEST)
        while (trial := family.evaluate(eta + step @ design))[0] - pull * step[-1] > loss + ROUNDING:
            step /= 2
        eta, beta, (loss, residual) = eta + step @ design, beta + step[-1], trial
    influence = family.influence(eta, curvature, adjusted) if isinstance(family, Cox) else np.zeros(1)
    return beta, np.exp(growth * step[-1]) / inverse[-1, -1], influence @ influence * inverse[-1, -1] ** 2
