"""The values of --family: what the solvers ask of a loss, and each loss with the far tail of its score."""

from abc import ABC, abstractmethod
from copy import copy
from typing import ClassVar

import numpy as np

from gwsel import kernels
from gwsel.cohort.model import Trait
from gwsel.genotypes.matrix import Matrix
from gwsel.models.tails import Outcomes, Residuals, for_adjusted_values, saddlepoint_log_p
from gwsel.runtime.options.registry import FAMILIES
from gwsel.stats import normal_log_p

# The rounded hinge lies at most half of this above the sharp one.
HINGE_WIDTH = 0.05
# Relative risks stay within e to plus or minus this, so that no sum of them overflows or vanishes.
_REACH = 300.0
_MAX_STEPS, _SCALINGS = 50, 3
# A Cox score's χ² differs from the likelihood ratio's by about a third of |β|·χ² at most.
_SKEW_MATTERS = 1.0


class Family(ABC):
    """The loss of one fit, which is never negative, as a function of the linear predictor `eta` (n,).

    The sample `weights` sum to 1, and are 0 where a sample is held out.
    """

    name: ClassVar[str]
    # What the trait holds: "quantitative" values, two "binary" classes, or "survival" times.
    kind: ClassVar[str] = "quantitative"
    has_intercept: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = False
    # Whether its `outcomes` give the residuals' variances only up to a factor.
    is_approximate: ClassVar[bool] = False
    # For a plan: about how many times as long as least squares its fits take.
    slowness: ClassVar[float] = 1.2

    def __init_subclass__(cls, name: str | None = None) -> None:
        FAMILIES.add(name, cls)

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        self.trait, self.y, self.weights = trait, trait.values, weights

    @property
    def scale(self) -> float:
        """s_y of the objective: the unit of `eta`."""
        return 1.0

    @abstractmethod
    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and the residual: minus its derivative by `eta`, weights included."""

    @abstractmethod
    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """The loss's second derivative by each entry of `eta`, or a positive stand-in for it."""

    def bend(self, eta: np.ndarray, curvature: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """`vectors` (k, n) times the Hessian at `eta`, where the family has this `curvature`."""
        return vectors * curvature

    @abstractmethod
    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        """The CV loss on the held-out `samples`; `weights` (n,) are the whole cohort's."""

    def likelihood(self) -> "Family":
        """The family by which effects are tested."""
        return self

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> Outcomes:
        """How the residuals vary if `eta` is right. Unless a family knows more, they tell themselves.

        Their spread may depend on the `covariates` (n, c), which are uncorrelated and standardised.
        """
        return Residuals(self.evaluate(eta)[1], self.weights, covariates)


def family_of(trait: Trait, weights: np.ndarray) -> Family:
    """`weights` (n,) may have any sum."""
    return FAMILIES[trait.family](trait, weights / weights.sum())


class Gaussian(Family, name="gaussian"):
    """Half the squared error."""

    is_quadratic, slowness = True, 1.0

    @property
    def scale(self) -> float:
        return float(np.sqrt(self.weights @ (self.y - self.weights @ self.y) ** 2)) or 1.0

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        error = self.y - eta
        residual = self.weights * error
        return np.dot(residual, error) / 2, residual

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self.weights

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average((self.y[samples] - eta[samples]) ** 2, weights=weights[samples]))


class Binomial(Family, name="binomial"):
    """The negative log-likelihood of logistic regression."""

    kind = "binary"
    # Held-out probabilities are kept this far from 0 and 1, as in glmnet: no single sample decides the CV loss.
    _LEAST_PROBABILITY = 1e-5

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        self._signed_weights = (2 * self.y - 1) * weights

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        return kernels.logistic.evaluate(eta, self._signed_weights)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return kernels.logistic.curvature(eta, self.weights)

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        right = 1 / (1 + np.exp(np.minimum((1 - 2 * self.y[samples]) * eta[samples], _REACH)))
        right = np.clip(right, self._LEAST_PROBABILITY, 1 - self._LEAST_PROBABILITY)
        return float(np.average(-2 * np.log(right), weights=weights[samples]))

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> Outcomes:
        return CoinFlips(self.y, self.weights, eta)


class CoinFlips(Outcomes):
    """Under the null, sample i's residual is jumpsᵢ · (yᵢ − probabilitiesᵢ), both (n,).

    Rare alleles and few cases make its score far from normal.
    """

    def __init__(self, y: np.ndarray, weights: np.ndarray, eta: np.ndarray) -> None:
        """A weight is its class's mean weight times a rest that is held fixed. The class's part undoes an
        oversampling of cases: it changes with y, and the analysed samples' odds differ from the model's.
        """
        from scipy.special import expit

        is_case = y == 1
        case, control = weights[is_case].mean(), weights[~is_case].mean()
        self.jumps = weights / np.where(is_case, case, control) * (case + (control - case) * expit(eta))
        self.y = y
        self._adopt(expit(eta + np.log(control / case)))

    def _adopt(self, probabilities: np.ndarray) -> None:
        self.probabilities = probabilities
        self.variances = self.jumps**2 * probabilities * (1 - probabilities)

    def among(self, called: np.ndarray) -> Outcomes:
        other, cases = copy(self), self.y @ called
        for _ in range(_SCALINGS):
            own, expected = other.probabilities, other.probabilities @ called
            scaled = own * cases * (called.sum() - expected)
            other._adopt(scaled / (scaled + (1 - own) * expected * (called.sum() - cases)))
        return other

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unit, found = self.jumps.mean(), np.empty((matrix.n_variants, 3, 3))
        probabilities = self.probabilities.astype(np.float32).clip(1e-12, 1 - 1e-7)
        score, variance = score / unit, variance / unit**2

        def solve(span: slice, values: np.ndarray) -> None:
            kernels.saddlepoint.solve_flips(values, probabilities, score[span], variance[span], found[span])

        for_adjusted_values(solve, matrix, basis, loadings, self.jumps / unit)
        return saddlepoint_log_p(found[:, :2]), found[:, 2, 0] / unit, found[:, 2, 2] * unit**2


class Hinge(Family, name="hinge"):
    """The loss of the support vector machine, with its corner rounded.

    It has (t + √(t² + HINGE_WIDTH²)) / 2 for max(0, t), where t is 1 − `eta` for a case and 1 + `eta` for a control.
    Unlike Huber's rounding, this has curvature everywhere, which Newton's steps on the covariates need.
    """

    kind = "binary"
    slowness = 1.8

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        self._signs = 2 * self.y - 1
        self._signed_weights = self._signs * weights

    def _losses(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's loss, and the root in it."""
        shortfall = 1 - self._signs * eta
        root = np.sqrt(shortfall**2 + HINGE_WIDTH**2)
        return (shortfall + root) / 2, root

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        losses, root = self._losses(eta)
        return self.weights @ losses, self._signed_weights * losses / root

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        _, root = self._losses(eta)
        return HINGE_WIDTH**2 / 2 * self.weights / (root * root * root)

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(self._losses(eta)[0][samples], weights=weights[samples]))

    def likelihood(self) -> Family:
        """The hinge loss is no likelihood, so its two classes get the logistic one."""
        return Binomial(self.trait, self.weights)


class Cox(Family, name="cox"):
    """The negative log partial likelihood of proportional hazards, with Breslow's rule for ties.

    The loss is measured from that of the saturated model. A sample censored at an event's time is at risk.
    """

    kind = "survival"
    slowness = 2.0
    has_intercept = False

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        assert trait.event is not None
        self.event = trait.event
        # Set k holds those at risk at the k-th event time, and set 0 all samples. Each is in those up to its `last`.
        self._last = np.searchsorted(np.unique(self.y[self.event > 0]), self.y, side="right").astype(
            np.uint32
        )
        self._observed = weights * self.event
        # The weight of the events at each time, and of those that each set stands for.
        self._deaths = self._masses = np.bincount(self._last, self._observed)
        deaths = self._deaths[self._deaths > 0]
        self._saturated = float(deaths @ np.log(deaths))

    def _centred(self, eta: np.ndarray) -> np.ndarray:
        centred = eta - self.weights @ eta
        return centred.clip(-_REACH, _REACH, out=centred)

    def _over_sets(self, values: np.ndarray) -> np.ndarray:
        return kernels.survival.over_sets(self._last, values, len(self._deaths))

    def _by_sample(self, values: np.ndarray) -> np.ndarray:
        return kernels.survival.by_sample(self._last, values)

    def _risks(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the samples, and of the sets."""
        risks = self.weights * np.exp(centred)
        return risks, self._over_sets(risks)

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        risks, at_risk = self._risks(eta := self._centred(eta))
        loss = self._masses @ np.log(at_risk) - self._observed @ eta - self._saturated
        return max(loss, 0.0), self._observed - risks * self._by_sample(self._masses / at_risk)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """Each sample's expected events. The Hessian is this diagonal less a term for each risk set's mean."""
        risks, at_risk = self._risks(self._centred(eta))
        return risks * self._by_sample(self._masses / at_risk)

    def bend(self, eta: np.ndarray, curvature: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        (risks, at_risk), bent = self._risks(self._centred(eta)), vectors * curvature
        factors = self._masses / at_risk / at_risk
        for row, vector in zip(bent, vectors, strict=True):
            row -= risks * self._by_sample(factors * self._over_sets(risks * vector))
        return bent

    def influence(self, eta: np.ndarray, curvature: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(n,): what each sample adds to the score of some `values` (n,), by its event and by being at risk."""
        risks = self.weights * np.exp(self._centred(eta))
        means = Cox._over_sets(self, risks * values) / Cox._over_sets(self, risks)
        return self._observed * (values - means[self._last]) - self.bend(eta, curvature, values[None])[0]

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        """What the held-out samples add to the partial deviance, since alone their risk sets would be too small."""
        eta, counted = self._centred(eta), weights * (self.weights > 0)
        ratios = np.exp(eta)
        without = self._log_likelihood(eta, ratios, counted)
        counted[samples] = weights[samples]
        return 2 * (without - self._log_likelihood(eta, ratios, counted)) / float(weights[samples].sum())

    def likelihood(self) -> Family:
        is_tied = np.count_nonzero(self.event) >= len(self._deaths)
        return Efron(self.trait, self.weights) if is_tied else self

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> Outcomes:
        return EventCounts(self.event, self.weights, self.curvature(eta))

    def _log_likelihood(self, eta: np.ndarray, ratios: np.ndarray, weights: np.ndarray) -> float:
        observed = weights * self.event
        deaths = np.bincount(self._last, observed)
        return float(observed @ eta - deaths @ np.log(Cox._over_sets(self, weights * ratios)))


class Efron(Cox):
    """With Efron's rule for ties. Under Breslow's, many ties shrink both the effects and their tests.

    Each event has a risk set of its own. That of the k-th of d tied ones lacks the share k / d of all the d.
    """

    is_approximate = True

    def __init__(self, trait: Trait, weights: np.ndarray) -> None:
        super().__init__(trait, weights)
        self._sets = np.sort(self._last[self._observed > 0])
        counts = np.bincount(self._sets)[self._sets]
        self._gone = (np.arange(len(counts)) - np.searchsorted(self._sets, self._sets)) / counts
        self._masses = self._deaths[self._sets] / counts
        self._saturated = float(self._masses @ np.log(self._deaths[self._sets] * (1 - self._gone)))

    def _over_sets(self, values: np.ndarray) -> np.ndarray:
        tied = np.bincount(self._last, values * self.event)
        return super()._over_sets(values)[self._sets] - self._gone * tied[self._sets]

    def _by_sample(self, values: np.ndarray) -> np.ndarray:
        whole, gone = (
            np.bincount(self._sets, each, len(self._deaths)) for each in (values, values * self._gone)
        )
        return super()._by_sample(whole) - self.event * gone[self._last]

    def likelihood(self) -> Family:
        return self


class EventCounts(Outcomes):
    """Under the null, sample i's residual is jumpsᵢ · (a Poisson count − meansᵢ), both (n,).

    With the baseline hazard held at its estimate, that count has the likelihood of the Cox model. Rare alleles and
    few events make its score far from normal.
    """

    def __init__(self, event: np.ndarray, weights: np.ndarray, expected: np.ndarray) -> None:
        """`expected` is the family's curvature. A censored sample's weight may undo an oversampling of events,
        so its jump is the weight that it would have had with an event.
        """
        self.jumps, censored = weights.copy(), event == 0
        if censored.any():
            self.jumps[censored] *= weights[~censored].mean() / weights[censored].mean()
        self.event, self.means = event, expected / self.jumps
        super().__init__(self.jumps**2 * self.means)

    def among(self, called: np.ndarray) -> Outcomes:
        other, ratio = copy(self), (self.event @ called) / (self.means @ called)
        other.means, other.variances = ratio * self.means, ratio * self.variances
        return other

    def is_far(self, beta: np.ndarray, error: np.ndarray) -> np.ndarray:
        return super().is_far(beta, error) & (np.abs(beta) ** 3 > _SKEW_MATTERS * error**2)

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The p-value is that of the likelihood ratio."""
        unit, (exponents, tilts, spreads) = self.jumps.mean(), np.empty((3, matrix.n_variants))

        def solve(span: slice, values: np.ndarray) -> None:
            target = score[span] / unit
            tilt, _ = self._solve(values, target, target * unit**2 / variance[span], firth=False)
            shifts = tilt[:, None] * values
            exponents[span] = tilt * target - (np.expm1(shifts) - shifts) @ self.means
            tilts[span], spreads[span] = self._solve(values, target, tilt.clip(-1, 1), firth=True)

        for_adjusted_values(solve, matrix, basis, loadings, self.jumps / unit, np.float64)
        return normal_log_p(np.sqrt(2 * np.maximum(exponents, 0))), tilts / unit, spreads * unit**2

    def _solve(
        self, values: np.ndarray, target: np.ndarray, start: np.ndarray, firth: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tilts (k,) at which the rows of `values` (k, n) have the mean score `target`, and its variances there."""
        # Newton's method overshoots an exponential, so no step moves a log hazard by more than 1.
        longest, centre = 1 / np.abs(values).max(axis=1), values @ self.means
        tilt = start.clip(-longest, longest)
        for _ in range(_MAX_STEPS):
            terms = np.exp(tilt[:, None] * values) * values
            gap = target + centre - terms @ self.means
            terms *= values
            spread = terms @ self.means
            if firth:
                gap += (terms * values) @ self.means / (2 * spread)
            tilt += (gap / spread).clip(-longest, longest)
            if (gap**2 < 1e-3 * spread).all():
                break
        return tilt, spread
