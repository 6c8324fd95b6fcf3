"""A region's association as a sum of single effects, after SuSiE (Wang, Sarkar, Carbonetto and Stephens, 2020).

All is in units of z: an effect of b on one variant adds b times its correlations to the deviates of all. Unlike
in SuSiE, an effect may be absent, and the others' sizes give way to each variant that is tried for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwsel.caching import cached_property
from gwsel.kernels import effects as kernels

# A fit ends when no effect moves any deviate by this much. Starts are compared at the rougher one.
_TOLERANCE, _ROUGH_TOLERANCE, _MOST_SWEEPS = 0.02, 0.25, 100
# What `Evidence.adjust` may be off by, as a share of the move.
_ROUGHNESS = 0.01
# An effect enters with this log Bayes factor, in the first sweeps, and leaves below half of it.
_LEAST_GAIN, _OPEN_SWEEPS = 0.1, 10
# Variants with this |r| compete for one effect.
_LINKED_R = 0.5
# A further start is made without the variants of this |r| with the last one's first effect,
# if another has this share of the region's greatest |z|.
_FURTHER_STARTS, _BARRED_R, _RIVAL = 2, 0.95, 0.6


@dataclass(frozen=True)
class Evidence:
    """What `n_samples` say of m variants.

    z:         (m,) deviates that are linear in the genotypes, and so can be conditioned on other variants.
    trust:     (m,) a variant's calibrated deviate over that of normal errors. It is 0 for one that has no test.
    correlate: multiplies (m,) by the correlation matrix of the deviates.
    noise:     the share of the residual's variance that signals outside the region leave.
    adjust:    rounds a small change (m,), and correlates it roughly, if that is faster.
    """

    z: np.ndarray
    trust: np.ndarray
    correlate: Callable[[np.ndarray], np.ndarray]
    n_samples: int
    noise: float = 1.0
    adjust: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None


@dataclass(frozen=True)
class Effect:
    """One causal variant: the `probabilities` (m,) that each variant is it, and the posterior `mean` (m,).

    The probabilities sum to less than 1 by the chance that there is no such effect. Its size has the prior
    `variance`, and `gain` is the log of its Bayes factor.
    """

    probabilities: np.ndarray
    mean: np.ndarray
    variance: float
    gain: float

    @cached_property
    def shrinkage(self) -> float:
        """The share of its least-squares size that the posterior keeps."""
        return float(self.probabilities.sum()) * self.variance / (1 + self.variance)

    def halfway(self, other: "Effect") -> "Effect":
        probabilities, mean = (self.probabilities + other.probabilities) / 2, (self.mean + other.mean) / 2
        return replace(self, probabilities=probabilities, mean=mean)


class _Sum:
    """Up to `most` effects, each with what it adds to the deviates."""

    def __init__(self, evidence: Evidence, odds: float, most: int) -> None:
        self.evidence, self.odds, self.most = evidence, odds, most
        self.terms, self.n_sweeps = list[tuple[Effect, np.ndarray]](), 0

    def _without(self, place: int) -> list[tuple[Effect, np.ndarray]]:
        return self.terms[:place] + self.terms[place + 1 :]

    def _left(self, terms: Sequence[tuple[Effect, np.ndarray]]) -> tuple[np.ndarray, np.ndarray, float]:
        """What the `terms` leave when their sizes are fitted: of the deviates, of their variances and of the noise."""
        evidence, shape = self.evidence, (len(terms), len(self.evidence.z))
        means = np.reshape([each.mean for each, _ in terms], shape)
        fitted = np.reshape([each for _, each in terms], shape)
        left, free, explained = kernels.leave(
            evidence.z, means, fitted, np.array([each.shrinkage for each, _ in terms])
        )
        return left, free, max(evidence.noise - explained / evidence.n_samples, kernels.LEAST_LEFT)

    def _refit(self, place: int, trust: np.ndarray) -> Effect:
        """The effect at `place`, or a further one, given the others."""
        left, free, noise = self._left(self._without(place))
        start = self.terms[place][0].variance if place < len(self.terms) else 0.0
        return Effect(
            *kernels.single_effect(left, free, trust, noise, self.evidence.n_samples, self.odds, start)
        )

    def _moved(self, place: int, effect: Effect, tolerance: float) -> tuple[Effect, np.ndarray]:
        """The term at `place`, or a further one, with a new `effect`. What rounding leaves out joins the next move."""
        adjust, terms = self.evidence.adjust, self.terms
        mean, fitted = (terms[place][0].mean, terms[place][1]) if place < len(terms) else (0, 0)
        if adjust is None or _ROUGHNESS * np.abs(effect.mean - mean).sum() > tolerance:
            return effect, self.evidence.correlate(effect.mean)
        change, added = adjust(effect.mean - mean)
        return replace(effect, mean=mean + change), fitted + added

    def fit(
        self, trust: np.ndarray, tolerance: float, least_gain: float = _LEAST_GAIN, sweeps: int = _MOST_SWEEPS
    ) -> None:
        """Each effect in turn is fitted given the others, and further ones enter, until none moves.

        Weak effects can chase each other for ever, so late sweeps go only half of the way.
        """
        for _ in range(sweeps):
            has_moved, place, is_open = False, 0, self.n_sweeps < _OPEN_SWEEPS
            while place < len(self.terms):
                effect, (before, fitted) = self._refit(place, trust), self.terms[place]
                if effect.gain < least_gain / 2:
                    self.terms, has_moved = self._without(place), True
                    continue
                if np.abs(effect.mean - before.mean).sum() > tolerance:
                    self.terms[place] = self._moved(
                        place, effect if is_open else effect.halfway(before), tolerance
                    )
                    has_moved |= np.abs(self.terms[place][1] - fitted).max() > tolerance
                place += 1
            while is_open and len(self.terms) < self.most:
                if not (effect := self._refit(len(self.terms), trust)).gain > least_gain:
                    break
                self.terms.append(self._moved(len(self.terms), effect, tolerance))
                has_moved = len(self.terms) > 1
            self.n_sweeps += 1
            if not has_moved:
                return

    def log_evidence(self) -> float:
        """The log likelihood of the fitted terms, less what each one's Bayes factor charges for its freedom."""

        def explained(terms: Sequence[tuple[Effect, np.ndarray]]) -> float:
            return -self.evidence.n_samples / 2 * np.log(self._left(terms)[2])

        whole = explained(self.terms)
        return whole + sum(
            self._refit(place, self.evidence.trust).gain - whole + explained(self._without(place))
            for place in range(len(self.terms))
        )


def _widened(effect: Effect, fitted: np.ndarray, inflation: float) -> Effect:
    """Effects too small to be fitted shift the deviates too, so linked variants differ by more than noise.

    Their differences in χ² are divided by the `inflation`. Together they keep their probability.
    """
    probabilities, linked = effect.probabilities.copy(), np.abs(fitted) >= _LINKED_R * np.abs(fitted).max()
    flatter = probabilities[linked] ** (1 / inflation)
    probabilities[linked] = flatter * probabilities[linked].sum() / flatter.sum()
    return replace(effect, probabilities=probabilities)


def fit_effects(evidence: Evidence, odds: float, most: int, inflation: float = 1.0) -> list[Effect]:
    """Up to `most` effects, from the best of a few starts.

    A variant in LD with two causal ones can beat each of them alone, and a fit that starts from it stays there.
    """
    best = last = _Sum(evidence, odds, most)
    best.fit(trust := evidence.trust, _ROUGH_TOLERANCE)
    for _ in range(_FURTHER_STARTS * bool(best.terms)):
        reach = np.abs(last.terms[0][1])
        trust = trust * (reach < _BARRED_R * reach.max())
        if np.abs(trust * evidence.z).max() < _RIVAL * np.abs(evidence.trust * evidence.z).max():
            break
        last, rival = _Sum(evidence, odds, most), _Sum(evidence, odds, most)
        last.fit(trust, _ROUGH_TOLERANCE, least_gain=1, sweeps=2)
        # The best single effect is known already.
        if len(last.terms) < 2:
            break
        rival.terms = list(last.terms)
        rival.fit(evidence.trust, _ROUGH_TOLERANCE)
        if rival.log_evidence() > best.log_evidence() + _LEAST_GAIN:
            best = rival
    if len(best.terms) > 1:
        best.terms = [(effect, evidence.correlate(effect.mean)) for effect, _ in best.terms]
        best.fit(evidence.trust, _TOLERANCE)
    return [_widened(*term, inflation) for term in best.terms]
