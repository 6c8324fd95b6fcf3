"""The negative log partial likelihood of proportional hazards, with Breslow's rule for ties, and its score's tail."""

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import survival
from gwsel.models.families.base import Family
from gwsel.models.tails import Outcomes, for_adjusted_values
from gwsel.stats import normal_log_p

# Relative risks stay within e to plus or minus this, so that no sum of them overflows or vanishes.
_REACH = 300.0
_MAX_STEPS = 50
# A Cox score's χ² differs from the likelihood ratio's by about a third of |β|·χ² at most.
_SKEW_MATTERS = 1.0


class Cox(Family, name="cox"):
    """The loss is measured from that of the saturated model. A sample censored at an event's time is at risk."""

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
        self._deaths = np.bincount(self._last, self._observed)
        deaths = self._deaths[self._deaths > 0]
        self._saturated = float(deaths @ np.log(deaths))

    def _centred(self, eta: np.ndarray) -> np.ndarray:
        centred = eta - self.weights @ eta
        return centred.clip(-_REACH, _REACH, out=centred)

    def evaluate(self, eta: np.ndarray) -> tuple[float, np.ndarray]:
        eta = self._centred(eta)
        at_risk, expected = survival.expected_events(self._last, self.weights, np.exp(eta), self._deaths)
        loss = self._deaths @ np.log(at_risk) - self._observed @ eta - self._saturated
        return max(loss, 0.0), self._observed - expected

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """Each sample's expected events. The Hessian is this diagonal less a term for each risk set's mean."""
        return survival.expected_events(self._last, self.weights, np.exp(self._centred(eta)), self._deaths)[1]

    def bend(self, eta: np.ndarray, curvature: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        risks, vectors = self.weights * np.exp(self._centred(eta)), np.ascontiguousarray(vectors)
        return vectors * curvature - survival.risk_set_means(self._last, risks, self._deaths, vectors)

    def held_out_loss(self, eta: np.ndarray, samples: np.ndarray, weights: np.ndarray) -> float:
        """What the held-out samples add to the partial deviance, since alone their risk sets would be too small."""
        eta, counted = self._centred(eta), weights * (self.weights > 0)
        ratios = np.exp(eta)
        without = self._log_likelihood(eta, ratios, counted)
        counted[samples] = weights[samples]
        return 2 * (without - self._log_likelihood(eta, ratios, counted)) / float(weights[samples].sum())

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> Outcomes:
        return EventCounts(self.event, self.weights, self.curvature(eta))

    def _log_likelihood(self, eta: np.ndarray, ratios: np.ndarray, weights: np.ndarray) -> float:
        observed = weights * self.event
        deaths = np.bincount(self._last, observed)
        at_risk, _ = survival.expected_events(self._last, weights, ratios, deaths)
        return float(observed @ eta - deaths @ np.log(at_risk))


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
        self.means = expected / self.jumps
        super().__init__(self.jumps**2 * self.means)

    def is_far(self, beta: np.ndarray, error: np.ndarray) -> np.ndarray:
        return super().is_far(beta, error) & (np.abs(beta) ** 3 > _SKEW_MATTERS * error**2)

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The p-value is that of the likelihood ratio."""
        unit, (exponents, tilts) = self.jumps.mean(), np.empty((2, matrix.n_variants))

        def solve(span: slice, values: np.ndarray) -> None:
            target = score[span] / unit
            tilt = self._solve(values, target, target * unit**2 / variance[span], firth=False)
            shifts = tilt[:, None] * values
            exponents[span] = tilt * target - (np.expm1(shifts) - shifts) @ self.means
            tilts[span] = self._solve(values, target, tilt.clip(-1, 1), firth=True)

        for_adjusted_values(solve, matrix, basis, loadings, self.jumps / unit, np.float64)
        return normal_log_p(np.sqrt(2 * np.maximum(exponents, 0))), tilts / unit

    def _solve(self, values: np.ndarray, target: np.ndarray, start: np.ndarray, firth: bool) -> np.ndarray:
        """The tilts (k,) at which the rows of `values` (k, n) have the mean score `target`."""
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
        return tilt
