"""A test of each variant alone, beside a model without it: a score test, or its t-test in least squares.

Sample weights are sampling weights. They enter the estimate as they enter the loss, but a sample of weight 2
is still one observation, so the score's variance has the weights squared.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.models.adjustment import Adjustment, ScoreStatistics
from gwsel.models.families import Family, family_of
from gwsel.models.fixed import FixedEffects, Predictor
from gwsel.models.problem import fit_null
from gwsel.models.tails import Outcomes
from gwsel.stats import normal_deviate, normal_log_p, student_log_p

# Where a subtraction leaves less than this share, float32 has too few digits.
_CANCELS = 0.05
# A median takes at most so many variants, and with many covariates no more products than this, but at least so many.
_MOST_FOR_A_MEDIAN, _MOST_PRODUCTS, _FEWEST_FOR_A_MEDIAN = 100_000, 1_000_000, 20_000


def association(
    cohort: Cohort, offset: np.ndarray | None = None, variants: np.ndarray | None = None, robust: bool = False
) -> pd.DataFrame:
    """The plain test's `table_of`, a row for each position in `variants` (default: all), numbered from 0.

    `offset` (n,) is a fixed term of the linear predictor. With `robust`, a t-test's P is no less than that of
    a score test that assumes nothing of the errors' variances: a skewed trait misleads each in one tail.
    """
    matrix = cohort.matrix if variants is None else cohort.matrix.take(variants)
    null = replace(NullModel.of(cohort, offset), is_plain=True)
    beta, error, log_p = null.test(matrix)
    if robust and null.family.is_quadratic and matrix.n_variants:
        scores = null.scores(matrix)
        variance = np.maximum(null.sandwich(matrix, scores, null.predictor.residual**2), np.finfo(float).tiny)
        log_p = np.maximum(log_p, normal_log_p(scores.score / np.sqrt(variance)))
    return table_of(beta, error, log_p)


def table_of(beta: np.ndarray, error: np.ndarray, log_p: np.ndarray) -> pd.DataFrame:
    """BETA, SE, P and NEG_LOG10_P. A variant that the covariates explain has NaN."""
    return pd.DataFrame(
        {"BETA": beta, "SE": error, "P": np.exp(log_p), "NEG_LOG10_P": np.abs(log_p) / np.log(10)}
    )


def plain_deviates(cohort: Cohort, variants: np.ndarray) -> np.ndarray:
    """The z of the plain test, of evenly spaced ones of the `variants` if they are many."""
    null, matrix = replace(NullModel.of(cohort, None), is_plain=True), cohort.matrix
    most = int(
        np.clip(_MOST_PRODUCTS // len(null.adjustment.basis), _FEWEST_FOR_A_MEDIAN, _MOST_FOR_A_MEDIAN)
    )
    matrix = matrix.take(variants[:: -(-len(variants) // most)])
    scores = null.scores(matrix)
    return scores.score / np.sqrt(null.variances(matrix, scores)[1])


@dataclass(frozen=True)
class NullModel:
    """The model of the covariates and the offset alone. The errors' spread may depend on `covariates` (n, c).

    The `adjustment` is that of independent samples, but for its residual. Related samples have a `linked` one too.
    If it `is_plain`, a quantitative trait without weights is taken as normal.
    """

    fixed: FixedEffects
    predictor: Predictor
    adjustment: Adjustment
    covariates: np.ndarray
    linked: Adjustment | None = None
    is_plain: bool = False

    @classmethod
    def of(cls, cohort: Cohort, offset: np.ndarray | None) -> "NullModel":
        family = family_of(cohort.trait, cohort.weights).likelihood()
        return cls.fit(family, cohort.covariates.to_numpy(np.float64), offset)

    @classmethod
    def fit(cls, family: Family, covariates: np.ndarray, offset: np.ndarray | None = None) -> "NullModel":
        fixed = FixedEffects(covariates, family)
        predictor = fit_null(fixed, offset)
        return cls(fixed, predictor, Adjustment.at(fixed, predictor), covariates)

    @property
    def family(self) -> Family:
        return self.fixed.family

    @property
    def whole(self) -> Adjustment:
        """The adjustment that gives the variants' information and correlations."""
        return self.linked or self.adjustment

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.family.weights))

    @property
    def freedom(self) -> int:
        """What a variant leaves of the degrees of freedom."""
        return len(self.predictor.eta) - len(self.adjustment.basis) - 1

    @property
    def _mean_squares(self) -> np.ndarray:
        """(n,): the residuals' variances if all are alike."""
        return np.full(len(self.predictor.eta), np.mean(self.predictor.residual**2))

    @property
    def _is_normal(self) -> bool:
        return self.is_plain and self.family.is_quadratic and not self.is_weighted

    @cached_property
    def outcomes(self) -> Outcomes:
        if self._is_normal:
            return Outcomes(self._mean_squares)
        return self.family.outcomes(self.predictor.eta, self.covariates)

    def scores(self, matrix: Matrix) -> ScoreStatistics:
        scores = self.adjustment.scores(matrix)
        left = scores.share
        if self.family.is_quadratic:
            left = np.minimum(left, 1 - scores.score**2 / (2 * self.predictor.loss * scores.information))
        if len(doubtful := np.flatnonzero(left < _CANCELS)):
            for name, exact in vars(self.adjustment.scores(matrix.take(doubtful), np.float64)).items():
                getattr(scores, name)[..., doubtful] = exact
        return scores

    def sandwich(self, matrix: Matrix, scores: ScoreStatistics, variances: np.ndarray) -> np.ndarray:
        """Σᵢ (adjusted xᵢ)² · variancesᵢ. It takes passes unless those (n,) are in proportion to the curvature."""
        basis, loadings, curvature = self.adjustment.basis, scores.loadings, self.adjustment.curvature
        ratio = variances.sum() / curvature.sum()
        if np.abs(variances - ratio * curvature).sum() <= 1e-9 * variances.sum():
            return ratio * scores.information
        squares = matrix.tdot(variances[None], power=2, dtype=np.float64)[0]
        crossed = matrix.tdot(basis * variances, dtype=np.float64)
        total = squares + (loadings * (basis * variances @ basis.T @ loadings - 2 * crossed)).sum(axis=0)
        return np.where(np.isnan(scores.information), np.nan, total)

    def variances(self, matrix: Matrix, scores: ScoreStatistics) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each score's variance by the `outcomes` alone, its variance as it is tested, and its attenuation."""
        modelled = tested = self.sandwich(matrix, scores, self.outcomes.variances)
        if self.is_weighted:
            # Weights that depend on the trait can add to the residuals' squares. And a weight that dwarfs the
            # others has bent the fit, so that only a variance that treats all residuals alike still holds.
            dispersion = max(1.0, self._mean_squares.sum() / self.outcomes.variances.sum())
            tested = np.maximum(dispersion * modelled, self.sandwich(matrix, scores, self._mean_squares))
        attenuation = np.ones(len(tested))
        if self.linked is not None:
            # Kinship changes a score's variance, and the share of an effect that it shows, by the same factor.
            attenuation = self.linked.scores(matrix).information / scores.information
        return modelled, attenuation * tested, attenuation

    def test(self, matrix: Matrix) -> np.ndarray:
        """(3, p): each variant's effect, its standard error and the log of its p-value.

        The effect is the first Newton step from the null, or in the tail the solution of Firth's equation.
        There the error is the one that gives the p-value.
        """
        n_samples = matrix.n_samples
        if self.family.is_quadratic and self.freedom < 1:
            raise InputError(f"{n_samples} samples are too few to test a variant beside the covariates")
        if not matrix.n_variants:
            return np.empty((3, 0))
        scores = self.scores(matrix)
        modelled, variance, attenuation = self.variances(matrix, scores)
        beta, error = np.array([scores.score, np.sqrt(variance)]) / (attenuation * scores.information)
        if not self._is_normal and len(tail := np.flatnonzero(self.outcomes.is_far(beta, error))):
            modelled, loadings = modelled[tail], scores.loadings[:, tail]
            score = scores.score[tail] * np.sqrt(modelled / variance[tail])
            log_p, tilt = self.outcomes.tails(
                matrix.take(tail), self.adjustment.basis, loadings, score, modelled
            )
            beta[tail] *= tilt / (score / modelled)
            error[tail] = np.abs(beta[tail]) / normal_deviate(log_p)
        if not self.family.is_quadratic:
            return np.array([beta, error, normal_log_p(beta / error)])
        # A variant that fits the trait perfectly leaves only rounding, which may be negative.
        left = np.maximum(1 - (beta / error) ** 2 / n_samples, np.finfo(float).eps)
        error *= np.sqrt(left * n_samples / self.freedom)
        return np.array([beta, error, student_log_p(beta / error, self.freedom)])
