"""A test of each variant alone, beside a model without it: a score test, or its t-test in least squares.

Sample weights are sampling weights. They enter the estimate as they enter the loss, but a sample of weight 2
is still one observation, so the score's variance has the weights squared.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gwsel.association.called import Called, Callers
from gwsel.association.refit import refit
from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.missing import called
from gwsel.models.adjustment import Adjustment, ScoreStatistics
from gwsel.models.families import Family, family_of
from gwsel.models.fixed import FixedEffects, Predictor
from gwsel.models.problem import fit_null
from gwsel.models.tails import Outcomes
from gwsel.runtime.resources import parallel
from gwsel.stats import normal_deviate, normal_log_p, student_log_p

# Where a subtraction leaves less than this share, float32 has too few digits.
_CANCELS = 0.05
# The tails are a variant's own if the log odds or hazard of its called samples differs from the model's by this much.
_APART = 0.1
# With the covariates held on their first step, an effect β is off by the share β² · var(x) at most. The
# factor to the plain model is off by these shares of its distance from 1: for any effect, and for each unit of β.
_DOUBT, _DOUBT_BY_EFFECT = 0.1, 0.3
# An effect is fitted in full where both together may come to this many standard errors.
_REFIT = 0.2
# The |z| of genome-wide significance. Below it no effect is more standard errors from 0 than its p-value says.
_SURE = 5.45
_TINY = 1e-300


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


class Steps(NamedTuple):
    """Each variant's first Newton step `beta` (p,) from the null, with its `error`, in its `called` samples.

    Were those independent, its score would have this `information`, and by the outcomes the variance `modelled`.
    """

    beta: np.ndarray
    error: np.ndarray
    information: np.ndarray
    modelled: np.ndarray
    called: Called


@dataclass(frozen=True)
class NullModel:
    """The model of the covariates and the offset alone. The errors' spread may depend on `covariates`, its `axes`.

    The `adjustment` is that of independent samples, but for its residual. Related samples have a `linked` one too.
    If it `is_plain`, a quantitative trait without weights is taken as normal.

    Odds and hazard ratios are on the scale of the `plain` model, which has no background, if this is another.
    If it `is_approximate`, its offset is not the likeliest one, so the outcomes overstate the residuals' variance.
    """

    fixed: FixedEffects
    predictor: Predictor
    adjustment: Adjustment
    covariates: np.ndarray
    linked: Adjustment | None = None
    is_plain: bool = False
    plain: "NullModel | None" = None
    is_approximate: bool = False

    @classmethod
    def of(cls, cohort: Cohort, offset: np.ndarray | None) -> "NullModel":
        family = family_of(cohort.trait, cohort.weights).likelihood()
        return cls.fit(FixedEffects(cohort.covariates.to_numpy(np.float64), family), offset)

    @classmethod
    def fit(cls, fixed: FixedEffects, offset: np.ndarray | None = None) -> "NullModel":
        predictor = fit_null(fixed, offset)
        return cls(fixed, predictor, Adjustment.at(fixed, predictor), fixed.axes())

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
        return len(self.predictor.eta) - self.adjustment.rank - 1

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
        loadings, curvature = scores.loadings, self.adjustment.curvature
        ratio = variances.sum() / curvature.sum()
        if np.abs(variances - ratio * curvature).sum() <= 1e-9 * variances.sum():
            return ratio * scores.information
        basis, squares = self.adjustment.basis, matrix.tdot(variances[None], power=2, dtype=np.float64)[0]
        crossed = matrix.tdot(basis * variances, dtype=np.float64)
        total = squares + (loadings * (basis * variances @ basis.T @ loadings - 2 * crossed)).sum(axis=0)
        return np.where(np.isnan(scores.information), np.nan, total)

    def variances(self, matrix: Matrix, scores: ScoreStatistics) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each score's variance by the `outcomes` alone, its variance as it is tested, and its attenuation."""
        modelled = tested = self.sandwich(matrix, scores, self.outcomes.variances)
        dispersion = self._mean_squares.sum() / self.outcomes.variances.sum()
        if self.is_weighted:
            # Weights that depend on the trait can add to the residuals' squares. And a weight that dwarfs the
            # others has bent the fit, so that only a variance that treats all residuals alike still holds.
            tested = np.maximum(
                max(dispersion, 1) * modelled, self.sandwich(matrix, scores, self._mean_squares)
            )
        elif self.is_approximate or self.family.is_approximate:
            tested = dispersion * modelled
        attenuation = np.ones(len(tested))
        if self.linked is not None:
            # Kinship changes a score's variance, and the share of an effect that it shows, by the same factor.
            attenuation = self.linked.scores(matrix).information / scores.information
        return modelled, attenuation * tested, attenuation

    @cached_property
    def _callers(self) -> Callers:
        variances = self.outcomes.variances
        if self.linked is not None:
            variances = variances * self.linked.curvature / np.maximum(self.adjustment.curvature, _TINY)
        return Callers(self.family, self.adjustment, variances)

    @cached_property
    def _collapse(self) -> float:
        """A small effect in the `plain` model, over the same one here. Ratios grow as a model explains more.

        A variant that follows this model's residual has a score in each, in proportion to the residuals' product.
        """
        if self.plain is None:
            return 1.0
        errors = self.predictor.residual / self.family.weights
        scores = (errors @ self.plain.predictor.residual) / (errors @ self.predictor.residual)
        return float(scores * self.adjustment.curvature.sum() / self.plain.adjustment.curvature.sum())

    def steps(self, matrix: Matrix) -> Steps:
        scores = self.scores(matrix)
        modelled, variance, attenuation = self.variances(matrix, scores)
        called = self._callers.of(matrix, scores)
        share = called.information / scores.information
        information = called.information * (1 if self.family.is_quadratic else called.spread)
        unit = self._collapse / (attenuation * information)
        error = unit * np.sqrt(variance * share * called.spread)
        return Steps(unit * called.score, error, information, modelled * share, called)

    def test(self, matrix: Matrix, refits: bool = True) -> np.ndarray:
        """(3, p): each variant's effect, its standard error and the log of its p-value, in its called samples.

        The effect is the first Newton step from the null where that is near enough. In the tail it solves Firth's
        equation along that step, and where the covariates' effects would change too, in the full likelihood if
        it `refits`. That has no bearing on the p-value.
        """
        if self.family.is_quadratic and self.freedom < 1:
            raise InputError(
                f"{matrix.n_samples} samples are too few to test a variant beside the covariates"
            )
        if not matrix.n_variants:
            return np.empty((3, 0))
        steps = self.steps(matrix)
        beta, error, z = self._with_tails(matrix, steps)
        if self.family.is_quadratic:
            count, freedom = steps.called.count, steps.called.freedom
            freedom = np.where(freedom > 0, freedom, np.nan)
            # A variant that fits the trait perfectly leaves only rounding, which may be negative.
            error = error * np.sqrt(np.maximum(1 - z**2 / count, np.finfo(float).eps) * count / freedom)
            return np.array([beta + 0 * error, error, student_log_p(beta / error, freedom)])
        bend = beta**2 * steps.information / self.adjustment.curvature.sum()
        bend += abs(1 - self._collapse) * (_DOUBT + _DOUBT_BY_EFFECT * np.abs(beta))
        if refits and len(far := np.flatnonzero(z * bend > _REFIT)):
            beta[far], error[far] = self._refitted(matrix.take(far), beta[far])
        # With few carriers, Wald's test can be far too bold. A meta-analysis would take it at its word.
        error = np.fmax(error, np.abs(beta) / np.maximum(z * np.maximum(z / _SURE, 1), _TINY))
        return np.array([beta, error, normal_log_p(z)])

    def _with_tails(self, matrix: Matrix, steps: Steps) -> np.ndarray:
        """(3, p): the effects, their errors, and the |z| of their p-values."""
        beta, error, z = found = np.array([steps.beta, steps.error, np.abs(steps.beta / steps.error)])
        if self._is_normal:
            return found
        is_far = self.outcomes.is_far(beta, error)
        is_apart = is_far & (np.abs(steps.called.shift) > _APART) & (not self.family.is_quadratic)

        def solve(variants: np.ndarray, outcomes: Outcomes, variance: np.ndarray) -> None:
            score = np.copysign(z[variants], beta[variants]) * np.sqrt(variance)
            log_p, tilt, there = outcomes.tails(
                matrix.take(variants),
                self.adjustment.short_basis,
                steps.called.loadings[:, variants],
                score,
                variance,
            )
            beta[variants] *= tilt * variance / score
            deviates = normal_deviate(log_p)
            error[variants] *= (
                z[variants] / deviates if self.family.is_quadratic else np.sqrt(variance / there)
            )
            z[variants] = deviates

        def solve_apart(variant: np.ndarray) -> None:
            outcomes = self.outcomes.among(present := called(matrix, variant[0]))
            growth = (outcomes.variances @ present) / (self.outcomes.variances @ present)
            solve(variant, outcomes, growth * steps.modelled[variant])

        if len(alike := np.flatnonzero(is_far & ~is_apart)):
            solve(alike, self.outcomes, steps.modelled[alike])
        parallel(solve_apart, np.flatnonzero(is_apart)[:, None])
        return found

    @cached_property
    def _linear(self) -> "NullModel":
        """The `plain` model, with what least squares on the background leaves of its residual."""
        plain, weights = self.plain or self, self.family.weights
        design = np.vstack(
            [np.ones(len(weights)), plain.fixed.basis, self.predictor.eta - plain.predictor.eta]
        )
        slopes = np.linalg.lstsq(design * weights @ design.T, design @ plain.predictor.residual)[0]
        left = plain.predictor.residual - weights * (slopes @ design)
        own, predictor = replace(plain.adjustment, residual=left), replace(plain.predictor, residual=left)
        return replace(plain, adjustment=own, predictor=predictor, is_approximate=True)

    def _refitted(self, matrix: Matrix, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effects and errors of the `plain` model's full likelihood, moved as the background moves its first step.

        That move is a change of the score, so it counts for less where the effect has added to the information.
        """
        plain = self.plain or self
        first, own = plain.steps(matrix), self.steps(matrix)
        # The factor between the models' information is that of all variants, and these need their own.
        exact = (own.information / first.information) * (
            plain.adjustment.curvature.sum() / self.adjustment.curvature.sum()
        )
        step, error = exact * own.beta, own.error * np.sqrt(exact)
        if self.plain is not None and (self.is_approximate or self.family.kind == "survival"):
            # Here the residual follows the background differently in the carriers of a large effect. So only the
            # move that kinship makes is kept, beside what a regression that is alike for all gains.
            alone = replace(
                self, adjustment=replace(self.adjustment, residual=self.predictor.residual), linked=None
            )
            before, base = alone.steps(matrix), first if self.is_approximate else self._linear.steps(matrix)
            step, error = base.beta + exact * (own.beta - before.beta), base.error * own.error / before.error
        fit = partial(refit, plain.family, plain.predictor.eta, plain.adjustment.basis, matrix)
        beta, information, least = np.transpose(parallel(lambda each: fit(*each), enumerate(starts)))
        share = np.minimum(ratio := first.information / information, 1)
        variance = (ratio - share) * first.error**2 + share * error**2
        variance *= np.maximum(least / (ratio * first.error**2), 1)
        return beta + share * (step - first.beta), np.sqrt(variance)
