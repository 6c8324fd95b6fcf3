"""What one fit minimises, and a point on its path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any

import numpy as np

from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort, Trait
from gwsel.genotypes.matrix import Matrix
from gwsel.models.families import Family, family_of
from gwsel.models.fixed import FixedEffects, Predictor
from gwsel.models.penalties import ElasticNet, Penalty
from gwsel.runtime.options.model import PenaltyOptions
from gwsel.runtime.resources import parallel

# How closely the covariates of a model without variants are fitted, in units of the trait.
NULL_TOLERANCE = 1e-11
_WEIGHTS_IN_A_PASS = 12
_LASSO = ElasticNet(PenaltyOptions())


def fit_null(
    fixed: FixedEffects, offset: np.ndarray | None = None, near: np.ndarray | None = None
) -> Predictor:
    """The model of the fixed effects alone, beside an `offset` (n,) of the linear predictor.

    It starts from the `near` linear predictor (n,), as far as the fixed effects can make that.
    """
    rank, n_samples = len(fixed.span), len(fixed.family.weights)
    eta, gamma = np.zeros(n_samples) if offset is None else offset - offset.mean(), np.zeros(rank)
    if near is not None and not fixed.family.is_quadratic:
        eta = eta + fixed.span.combine(gamma := fixed.gamma_of(near))
    return fixed.settle(fixed.at(eta, gamma), NULL_TOLERANCE * fixed.family.scale)


@dataclass(frozen=True, eq=False)
class Training:
    """A cohort as one fit sees it. Over that fit's weighted samples, each variant has the standard deviation
    `deviations` (0 if it is constant there), and the root mean square `norms` about the cohort's mean.
    """

    matrix: Matrix
    family: Family
    fixed: FixedEffects
    deviations: np.ndarray
    norms: np.ndarray

    @cached_property
    def unit(self) -> float:
        """s_y of the objective."""
        return self.family.scale

    @cached_property
    def null(self) -> Predictor:
        """The model of covariates alone."""
        return fit_null(self.fixed)

    @cached_property
    def bend(self) -> float:
        """The null model's mean curvature, which is 1 for least squares. It turns an effect into a gradient."""
        return float(self.family.curvature(self.null.eta).sum()) or 1.0

    @cached_property
    def inverse_weights(self) -> np.ndarray:
        weights = self.family.weights
        return np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)

    @cached_property
    def n_fitted(self) -> int:
        """The samples that it is fitted to."""
        return int(np.count_nonzero(self.family.weights))

    @property
    def freedom(self) -> int:
        """The degrees of freedom that the fixed effects leave for variants."""
        return self.n_fitted - len(self.fixed.span)

    def sizes(self, estimate: "Estimate") -> np.ndarray:
        """The absolute effects per standard deviation."""
        return np.abs(estimate.beta) * self.deviations[estimate.variants]

    def ranked(self, estimate: "Estimate") -> np.ndarray:
        """Its variants by their `sizes`, the largest first."""
        return estimate.variants[np.argsort(-self.sizes(estimate), kind="stable")]

    def for_trait(self, values: np.ndarray) -> "Training":
        """The least-squares fit of another trait (n,), with the same samples and covariates."""
        family = family_of(Trait("simulated", "gaussian", values), self.family.weights)
        covariates = self.fixed.basis[int(self.family.has_intercept) :].T
        return replace(self, family=family, fixed=FixedEffects(covariates, family))

    def part(self, variants: np.ndarray, matrix: Matrix, trait: Trait) -> "Training":
        """This least-squares fit for another trait, on some `variants`, which make the `matrix`."""
        family = type(self.family)(trait, self.family.weights)
        fixed = self.fixed.for_trait(family)
        return Training(matrix, family, fixed, self.deviations[variants], self.norms[variants])

    def solution(
        self, estimate: "Estimate", lam: float = np.nan, violation: float = np.nan, dtype: type = np.float64
    ) -> "Solution":
        """A model in short, with its linear predictor computed again in `dtype`."""
        used = estimate.beta != 0
        score = self.matrix.gather(estimate.variants[used], dtype).dot(estimate.beta[used])
        predictor = self.fixed.at(score + self.fixed.span.combine(estimate.gamma), estimate.gamma)
        return Solution(lam, estimate.variants, estimate.beta, predictor, violation)

    def blend(self, one: "Solution", other: "Solution", share: float) -> "Solution":
        """`one`, moved this `share` of the way to the `other`."""
        moved = one.towards(other, share)
        return replace(
            moved, predictor=self.fixed.at(moved.predictor.eta, moved.predictor.gamma), gradient=None
        )


def make_trainings(cohort: Cohort, included: Sequence[np.ndarray]) -> list[Training]:
    """One `Training` for each of `included`: a mask (n,) of its samples, or how often each counts."""
    matrix, covariates, trainings = cohort.matrix, cohort.covariates.to_numpy(np.float64), []
    fixed_of = FixedEffects.for_folds(
        covariates, family_of(cohort.trait, cohort.weights / cohort.weights.sum())
    )

    def training_of(moments: tuple[np.ndarray, ...]) -> Training:
        weights, means, squares = moments
        variances = squares - means**2
        # Where the subtraction cancels, only the values themselves tell a constant from a near-constant.
        doubtful = np.flatnonzero(variances < 1e-2 * squares)
        for variants in (
            np.array_split(doubtful, 1 + (len(doubtful) * matrix.n_samples >> 18)) if len(doubtful) else ()
        ):
            values = matrix.decode(variants)
            values = values - values[:, [weights.argmax()]]
            variances[variants] = (values - (values @ weights)[:, None]) ** 2 @ weights
        family = family_of(cohort.trait, weights)
        deviations, norms = np.sqrt(variances).astype(np.float32), np.sqrt(squares).astype(np.float32)
        return Training(matrix, family, fixed_of(family), deviations, norms)

    for start in range(0, len(included), _WEIGHTS_IN_A_PASS):
        batch = np.array(included[start : start + _WEIGHTS_IN_A_PASS]) * cohort.weights
        batch /= batch.sum(axis=1, keepdims=True)
        trainings += parallel(training_of, zip(batch, *matrix.moments(batch), strict=True))
    return trainings


def is_penalised(factors: np.ndarray) -> np.ndarray:
    """Which variants a method may take or leave: a factor of 0 forces its variant in, and an infinite one bars it."""
    return (factors > 0) & np.isfinite(factors)


def look_up(wanted: np.ndarray, variants: np.ndarray, values: np.ndarray, absent: float) -> np.ndarray:
    """For each of `wanted`, its entry among the `values` of increasing `variants`, or else `absent`."""
    places = np.searchsorted(variants, wanted)
    return np.where(np.append(variants, -1)[places] == wanted, np.append(values, absent)[places], absent)


def merge(variants: np.ndarray, more: np.ndarray) -> np.ndarray:
    """The union of increasing `variants` and `more`."""
    merged = np.sort(np.concatenate([variants, more]), kind="stable")
    return merged[np.append(True, merged[1:] != merged[:-1])[: len(merged)]]


def group_norms(values: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """For each value, the norm of all that have its label. Without `labels`, each stands alone."""
    return np.abs(values) if labels is None else np.sqrt(np.bincount(labels, values**2))[labels]


@dataclass(frozen=True, eq=False)
class Problem:
    """The penalised loss of one fit. `factors` (p,) are the penalty factors; an infinite one bars its variant.

    `groups` (p,) has the number of each variant's group, or -1.
    """

    training: Training
    l1_ratio: float
    scale_power: float
    factors: np.ndarray
    penalty: Penalty = _LASSO
    groups: np.ndarray | None = None

    @cached_property
    def labels(self) -> np.ndarray | None:
        """(p,): equal within a group. A variant that is unpenalised, barred or constant leaves its group."""
        if self.groups is None:
            return None
        joins = (self.groups >= 0) & is_penalised(self.factors)
        labels = np.where(joins & (self.training.deviations > 0), self.groups, ~np.arange(len(joins)))
        return np.unique(labels, return_inverse=True)[1].astype(np.int32)

    def labels_of(self, variants: np.ndarray) -> np.ndarray | None:
        return None if self.labels is None else np.unique(self.labels[variants], return_inverse=True)[1]

    def whole(self, variants: np.ndarray) -> np.ndarray:
        """The increasing `variants`, with the rest of their groups."""
        if self.labels is None:
            return variants
        is_taken = np.zeros(len(self.labels), bool)
        is_taken[self.labels[variants]] = True
        return np.flatnonzero(is_taken.take(self.labels))

    @cached_property
    def _strengths(self) -> np.ndarray:
        """(p,): each variant's penalty factor, or that of its group."""
        return self.factors if self.labels is None else group_norms(self.factors, self.labels)

    def scales(self, variants: np.ndarray | slice) -> np.ndarray:
        deviations = self.training.deviations[variants].astype(np.float64)
        return deviations if self.scale_power == 1 else deviations**self.scale_power

    def penalties(self, variants: np.ndarray | slice, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights of |β| and of β² / 2."""
        scales = self.scales(variants)
        ridge = (1 - self.l1_ratio) / self.training.unit * self.factors[variants] * scales
        return lam * self.l1_ratio * self._strengths[variants] * scales, lam * ridge * scales

    @cached_property
    def thresholds(self) -> np.ndarray:
        """(p,): a variant stays out while its |gradient| is within λ times this, and a group while that holds for
        the norm of those ratios."""
        varies = np.flatnonzero(self.training.deviations > 0)
        thresholds = np.full(len(self.factors), np.inf, np.float32)
        thresholds[varies] = self.l1_ratio * self._strengths[varies] * self.scales(varies)
        return thresholds

    def entry_levels(self, variants: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The λ below which this `gradient` makes each of the penalised `variants` enter, with its group."""
        return group_norms(gradient / self.thresholds[variants], self.labels_of(variants))

    @cached_property
    def strictness(self) -> float:
        """Tolerances shrink with a weak lasso penalty, so that they stay small beside the thresholds."""
        factors = self.factors[is_penalised(self.factors)]
        return min(1.0, self.l1_ratio * (np.median(factors) if len(factors) else 1.0))


@dataclass(frozen=True)
class Solution:
    """The optimum at `lam` over a working set: increasing `variants` and their `beta`.

    `violation` is the most that an optimality condition is off, in units of λ·s_j^k. `gradient` is Xᵀ(residual),
    or NaN where that is not known.
    """

    lam: float
    variants: np.ndarray
    beta: np.ndarray
    predictor: Predictor
    violation: float
    iterations: int = 0
    gradient: np.ndarray | None = None

    def beta_of(self, variants: np.ndarray) -> np.ndarray:
        """0 for those outside the working set."""
        return look_up(variants, self.variants, self.beta, 0)

    def towards(self, other: "Solution", share: float) -> "Solution":
        """Moved this `share` of the way to the `other`. The residual and its gradient move in a line too."""
        variants, gradient = merge(self.variants, other.variants), None

        def mixed(part: Callable[[Any], Any]) -> Any:
            return (1 - share) * part(self) + share * part(other)

        parts = (mixed(attrgetter(f"predictor.{each.name}")) for each in fields(Predictor))
        if self.gradient is not None and other.gradient is not None:
            gradient = mixed(lambda each: look_up(variants, each.variants, each.gradient, np.nan))
        beta = mixed(lambda each: each.beta_of(variants))
        return replace(self, variants=variants, beta=beta, predictor=Predictor(*parts), gradient=gradient)

    def estimate(self) -> "Estimate":
        active = self.beta != 0
        return Estimate(self.variants[active], self.beta[active], self.predictor.gamma)


@dataclass(frozen=True)
class Estimate:
    """A model in short: increasing `variants`, their `beta`, and `gamma` on the basis of the fixed effects."""

    variants: np.ndarray
    beta: np.ndarray
    gamma: np.ndarray

    def over(self, variants: np.ndarray) -> "Estimate":
        """The same model over more variants, which include its own."""
        return Estimate(variants, look_up(variants, self.variants, self.beta, 0), self.gamma)
