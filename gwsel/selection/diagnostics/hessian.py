"""What the Hessian over some variants tells: degrees of freedom, shrinkage, and the irrepresentable condition."""

from functools import cached_property

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.models.adjustment import Adjustment, Gram
from gwsel.models.fixed import Predictor
from gwsel.models.problem import Problem, Training
from gwsel.selection.curve import Curve, Step

# Up to this many variants and values the matrix is formed; beyond, only its products with vectors are.
MOST_DENSE, _MOST_VALUES = 1000, 1 << 25
_RANK_TOLERANCE = 1e-10
_TOLERANCE, _MOST_ITERATIONS, _PROBES = 1e-6, 2000, 8
# A copy of a variant of the support has an irrepresentability of 1, but for rounding.
LEAST_VIOLATION = 1 - 1e-5


class Hessian(Gram):
    """The Gram matrix at a `model`. It is solved in units of each variant's standard deviation, which conditions it."""

    def __init__(self, training: Training, variants: np.ndarray, model: Predictor) -> None:
        super().__init__(training.matrix, variants, Adjustment.at(training.fixed, model, is_diagonal=False))
        self.size, self.deviations = len(variants), training.deviations[variants].astype(np.float64)
        self._is_dense = self.size <= MOST_DENSE and self.size * len(model.eta) <= _MOST_VALUES

    def _times(self, vector: np.ndarray) -> np.ndarray:
        return self.times(vector / self.deviations) / self.deviations

    @cached_property
    def _dense(self) -> np.ndarray:
        return self.dense() / np.outer(self.deviations, self.deviations)

    def _inverse(self, ridge: np.ndarray | float) -> np.ndarray:
        return np.linalg.pinv(self._dense + ridge * np.eye(self.size), _RANK_TOLERANCE, hermitian=True)

    def _solve(self, target: np.ndarray, ridge: np.ndarray | float = 0.0) -> np.ndarray:
        """Conjugate gradients from 0 also reach the shortest solution of a singular system."""
        from scipy.sparse.linalg import LinearOperator, cg

        if self._is_dense:
            solution = self._inverse(ridge) @ target
        else:
            system = LinearOperator((self.size,) * 2, lambda v: self._times(v) + ridge * v, dtype=float)
            solution, _ = cg(system, target, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS)
        miss = np.linalg.norm(self._times(solution) + ridge * solution - target)
        return solution if miss <= 100 * _TOLERANCE * np.linalg.norm(target) else np.full(self.size, np.nan)

    def solve(self, target: np.ndarray) -> np.ndarray:
        """The shortest b (k,) with Gb = `target`; NaN if there is none."""
        return self._solve(target / self.deviations) / self.deviations

    def freedom(self, ridge: np.ndarray, seed: int) -> float:
        """tr((G + diag(`ridge`))⁺ G). A large G gets a randomised trace, or without a ridge its size."""
        ridge = ridge / self.deviations**2
        if self._is_dense:
            return float((self._inverse(ridge) * self._dense).sum())
        if not ridge.any():
            return float(self.size)
        probes = np.random.default_rng(seed).choice([-1.0, 1.0], (_PROBES, self.size)) * np.sqrt(ridge)
        return self.size - float(np.mean([probe @ self._solve(probe, ridge) for probe in probes]))


def path_table(curve: Curve, problem: Problem, seed: int) -> pd.DataFrame:
    """One row for each step, with its training loss beside its held-out loss. `problem` is that of the full fit."""
    freedom, shrinkage = np.transpose([_complexity(step, problem, seed) for step in curve.steps])
    loss, error = curve.losses()
    return pd.DataFrame(
        {
            "LAMBDA": [step.lam for step in curve.steps],
            "N_SELECTED": [step.size for step in curve.steps],
            "DF": freedom.round(8),
            "SHRINKAGE": shrinkage,
            "TRAINING_LOSS": _training_losses(curve),
            "CV_LOSS": loss,
            "CV_SE": error,
        }
    )


def _training_losses(curve: Curve) -> np.ndarray:
    """In the units of the CV loss, which may be a multiple of the objective's: a deviance is twice it."""
    validation, losses = curve.validation, np.array([step.training_loss for step in curve.steps])
    full = validation.full
    if full.family.kind != "survival":
        whole = full.family.held_out_loss(
            full.null.eta, np.flatnonzero(full.family.weights), validation.weights
        )
        return losses * whole / full.null.loss
    # The two partial likelihoods differ by a constant, so both start from that of the covariates alone.
    start, _ = validation.average(validation.losses([each.null.eta for each in validation.trainings]))
    return start + 2 * (losses - full.null.loss)


def _complexity(step: Step, problem: Problem, seed: int) -> tuple[float, float]:
    """The degrees of freedom, and the share of Σ|β|·s that the penalty takes from a refit of the same variants."""
    if problem.l1_ratio == 0:
        return step.figures["DF"], np.nan
    training, estimate = problem.training, step.full
    if not len(estimate.variants):
        return 0.0, np.nan
    training.matrix.hold(estimate.variants)
    gram = Hessian(training, estimate.variants, training.solution(estimate).predictor)
    refit = estimate.beta + gram.solve(gram.score())
    kept = np.abs(estimate.beta) @ gram.deviations / (np.abs(refit) @ gram.deviations)
    return gram.freedom(problem.penalties(estimate.variants, step.lam)[1], seed), 1 - float(kept)


def irrepresentability(problem: Problem, support: np.ndarray, signs: np.ndarray | None) -> np.ndarray:
    """(p,): |x̃ⱼᵀ W X̃ G⁻¹ (t∘signs)| / tⱼ, where t is each variant's share of the lasso penalty. One pass.

    The lasso can select exactly the `support` if all are below 1. It is NaN in the support and for unpenalised
    variants, which count as covariates. Without `signs`, they are those of an unpenalised fit of the support.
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
