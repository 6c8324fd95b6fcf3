"""The negative log partial likelihood of proportional hazards, with Breslow's rule for ties."""

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.kernels import survival
from gwsel.models.families.base import Family
from gwsel.models.tails.event_counts import EventCounts

# Relative risks stay within e to plus or minus this, so that no sum of them overflows or vanishes.
_REACH = 300.0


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

    def outcomes(self, eta: np.ndarray, covariates: np.ndarray) -> EventCounts:
        return EventCounts(self.event, self.weights, self.curvature(eta))

    def _log_likelihood(self, eta: np.ndarray, ratios: np.ndarray, weights: np.ndarray) -> float:
        observed = weights * self.event
        deaths = np.bincount(self._last, observed)
        at_risk, _ = survival.expected_events(self._last, weights, ratios, deaths)
        return float(observed @ eta - deaths @ np.log(at_risk))
