"""A test of each variant alone, adjusted for the covariates: least squares' t-test, or else a score test.

Sample weights are sampling weights. They enter the estimate as they enter the loss, but a sample of weight 2
is still one observation, so the score's variance has the weights squared.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.solvers.adjustment import Adjustment, Scores
from gwsel.solvers.families.base import Family, family_of
from gwsel.solvers.fixed import FixedEffects, Predictor
from gwsel.solvers.problem import fit_null
from gwsel.stats.significance import normal_deviate, normal_log_p, student_log_p

# Where a subtraction leaves less than this share, float32 has too few digits.
_CANCELS = 0.05

Tests = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each variant's effect, its standard error and the log of its p-value."""


def association(
    cohort: Cohort, offset: np.ndarray | None = None, variants: np.ndarray | None = None, robust: bool = False
) -> pd.DataFrame:
    """BETA, SE, P and NEG_LOG10_P, a row for each position in `variants` (default: all), numbered from 0.

    `offset` (n,) is a fixed term of the linear predictor. A variant that the covariates explain has NaN.
    With `robust`, a t-test's P is no less than that of a score test that assumes nothing of the errors' variances.
    """
    matrix = cohort.matrix if variants is None else cohort.matrix.take(variants)
    null = NullModel.of(cohort, offset)
    test = (_robust_test if robust else _t_test) if null.family.is_quadratic else _score_test
    beta, error, log_p = test(null, matrix) if matrix.n_variants else np.empty((3, 0))
    return pd.DataFrame(
        {"BETA": beta, "SE": error, "P": np.exp(log_p), "NEG_LOG10_P": np.abs(log_p) / np.log(10)}
    )


def null_residual(cohort: Cohort) -> np.ndarray:
    """(n,): what the covariates leave of the trait, as the tests see it."""
    return NullModel.of(cohort, None).predictor.residual


@dataclass(frozen=True)
class NullModel:
    """The model of the covariates and the offset alone."""

    family: Family
    predictor: Predictor
    adjustment: Adjustment

    @classmethod
    def of(cls, cohort: Cohort, offset: np.ndarray | None) -> "NullModel":
        family = family_of(cohort.trait, cohort.weights).likelihood()
        fixed = FixedEffects(cohort.covariates.to_numpy(np.float64), family)
        predictor = fit_null(fixed, offset)
        return cls(family, predictor, Adjustment.at(fixed, predictor))

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.family.weights))

    def scores(self, matrix: Matrix) -> Scores:
        scores = self.adjustment.scores(matrix)
        left = np.minimum(scores.share, self.loss_left(scores)) if self.family.is_quadratic else scores.share
        if len(doubtful := np.flatnonzero(left < _CANCELS)):
            for name, exact in vars(self.adjustment.scores(matrix.take(doubtful), np.float64)).items():
                getattr(scores, name)[..., doubtful] = exact
        return scores

    def loss_left(self, scores: Scores) -> np.ndarray:
        """The share of a quadratic loss that each variant leaves."""
        return 1 - scores.score**2 / (2 * self.predictor.loss * scores.information)

    def score_variance(self, matrix: Matrix, scores: Scores, variances: np.ndarray) -> np.ndarray:
        """Σᵢ (adjusted xᵢ)² · variancesᵢ, given the variances (n,) of the residuals."""
        if not self.is_weighted:
            return scores.information * variances.sum() / self.adjustment.curvature.sum()
        return self.sandwich(matrix, scores, variances)

    def sandwich(self, matrix: Matrix, scores: Scores, variances: np.ndarray) -> np.ndarray:
        """`score_variance`, for variances that are not in proportion to the curvature."""
        basis, loadings = self.adjustment.basis, scores.loadings
        squares = matrix.tdot(variances[None], power=2, dtype=np.float64)[0]
        crossed = matrix.tdot(basis * variances, dtype=np.float64)
        total = squares + (loadings * (basis * variances @ basis.T @ loadings - 2 * crossed)).sum(axis=0)
        return np.where(np.isnan(scores.information), np.nan, total)

    def dispersion(self, variances: np.ndarray) -> float:
        """How far the residuals' squares exceed `variances` (n,) in all."""
        return float(self.predictor.residual @ self.predictor.residual / variances.sum())

    def overdispersion(self, variances: np.ndarray) -> float:
        """A likelihood fixes its variances, but weights that depend on the trait can add to them."""
        return max(1.0, self.dispersion(variances)) if self.is_weighted else 1.0


def _t_test(null: NullModel, matrix: Matrix) -> Tests:
    scores, variances = null.scores(matrix), null.family.weights**2
    freedom = matrix.n_samples - len(null.adjustment.basis) - 1
    if freedom < 1:
        raise InputError(f"{matrix.n_samples} samples are too few to test a variant beside the covariates")
    # A variant that fits the trait perfectly leaves only rounding, which may be negative.
    left = np.maximum(null.loss_left(scores), np.finfo(float).eps)
    noise = null.dispersion(variances) * left * matrix.n_samples / freedom
    beta = scores.score / scores.information
    error = np.sqrt(noise * null.score_variance(matrix, scores, variances)) / scores.information
    return beta, error, student_log_p(beta / error, freedom)


def _robust_test(null: NullModel, matrix: Matrix) -> Tests:
    """A skewed trait misleads the t-test in one tail, and the test on the residuals' own squares in the other."""
    (beta, error, log_p), scores = _t_test(null, matrix), null.scores(matrix)
    variance = np.maximum(null.sandwich(matrix, scores, null.predictor.residual**2), np.finfo(float).tiny)
    return beta, error, np.maximum(log_p, normal_log_p(scores.score / np.sqrt(variance)))


def _score_test(null: NullModel, matrix: Matrix) -> Tests:
    """The effect is the first Newton step from the null, or in the tail the solution of Firth's equation."""
    scores = null.scores(matrix)
    outcomes = null.family.outcomes(null.predictor.eta)
    variance = null.score_variance(matrix, scores, outcomes.variances)
    excess = null.overdispersion(outcomes.variances)
    beta, error = scores.score / scores.information, np.sqrt(excess * variance) / scores.information
    log_p = normal_log_p(beta / error)
    if len(tail := np.flatnonzero(outcomes.is_far(beta, error))):
        score, variance = scores.score[tail] / np.sqrt(excess), variance[tail]
        log_p[tail], tilt = outcomes.tails(
            matrix.take(tail), null.adjustment.basis, scores.loadings[:, tail], score, variance
        )
        beta[tail] *= tilt / (score / variance)
        error[tail] = np.abs(beta[tail]) / normal_deviate(log_p[tail])
    return beta, error, log_p
