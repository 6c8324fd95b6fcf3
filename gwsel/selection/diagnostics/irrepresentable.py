"""The irrepresentable condition: whether the lasso can select exactly a given support."""

import numpy as np

from gwsel.errors import InputError
from gwsel.models.problem import Problem
from gwsel.selection.diagnostics.gram import Hessian

# A copy of a variant of the support has the value 1, but for rounding.
LEAST_VIOLATION = 1 - 1e-5


def irrepresentability(problem: Problem, support: np.ndarray, signs: np.ndarray | None) -> np.ndarray:
    """(p,): |x̃ⱼᵀ W X̃ G⁻¹ (t∘signs)| / tⱼ, where t is each variant's share of the lasso penalty. One pass.

    It is NaN in the `support` and for unpenalised variants, which count as covariates. Without `signs`, they
    are those of an unpenalised fit of the support.
    """
    training, thresholds = problem.training, problem.thresholds
    variants = np.union1d(support, np.flatnonzero(thresholds == 0))
    training.matrix.hold(variants)
    gram = Hessian(training, variants, training.null)
    if signs is None:
        directions = np.sign(gram.solve(gram.score()))
    else:
        directions = np.zeros(len(variants))
        directions[np.searchsorted(variants, support)] = signs
    effects = gram.solve(problem.penalties(variants, 1.0)[0] * directions)
    if np.isnan(effects).any():
        raise InputError(
            "the support's variants are linearly dependent, given the covariates, so no trait could tell "
            "their effects apart; keep one of each set of copies"
        )
    products = np.abs(training.matrix.tdot(gram.pull(gram.columns.dot(effects)[None]), dtype=np.float64)[0])
    products[variants] = np.nan
    return products / np.where(thresholds > 0, thresholds, np.nan)
