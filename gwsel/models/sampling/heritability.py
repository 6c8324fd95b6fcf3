"""The share of a trait that the variants explain: its estimate, and its 95% interval.

The chains' likelihood is right only for a quantitative trait. For the others, it knows neither how the cases were
sampled nor what relatives share, so their heritability comes from the `Resemblance` of the samples.
"""

import numpy as np
from scipy.special import expit, logit, ndtri

from gwsel.models.liability import selection_term
from gwsel.models.problem import Training
from gwsel.models.sampling.chain import LATENT_VARIANCES
from gwsel.models.sampling.resemblance import Resemblance

_SHARES = np.arange(2001) / 2000
# A survival trait's covariance is integrated for every so many of those, over these standardised genetic values.
_STRIDE, _VALUES = 40, np.linspace(-6, 6, 121)


def scale_name(family: str, prevalence: float | None) -> str:
    return "latent" if family == "cox" else "observed" if prevalence is None else "liability"


def heritability(
    training: Training, found: Resemblance, draws: np.ndarray, prevalence: float | None
) -> list[float]:
    """A share of what the covariates leave, on the scale of `scale_name`, and its bounds. `draws` are the chains'."""
    family = training.family
    if family.kind == "survival":
        return found.bounds(_SHARES, _of_survival(training))
    if family.kind == "binary":
        return found.bounds(_SHARES, _of_cases(training, prevalence, found.concentration))
    # The chains give the closer estimate. But where the data say little, only their prior makes them sure of it, and
    # no draw is ever 0. So the interval holds both theirs and that of the resemblance, which needs no prior.
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975]).tolist()
    _, least, most = found.bounds(_SHARES, _SHARES * (family.weights @ (family.y - training.null.eta) ** 2))
    return [middle, min(low, least), max(high, most)]


def _of_cases(training: Training, prevalence: float | None, concentration: float) -> np.ndarray:
    """For each of `_SHARES`, the null model's residual's squared covariance with the standardised genetic value."""
    family, eta = training.family, training.null.eta
    curvature, cases = family.curvature(eta), float(family.weights @ family.y)
    if prevalence is None:
        return _SHARES * curvature.sum()
    # Each sample's risk in the population says how fast its odds rise with its liability.
    risks = expit(eta + logit(prevalence) - logit(cases)).clip(1e-12, 1 - 1e-12)
    densities = np.exp(-(ndtri(risks) ** 2) / 2) / np.sqrt(2 * np.pi)
    # Oversampled cases spread the genetic value wider. That counts only within the blocks that were decorrelated.
    widening = 1 - selection_term(prevalence, cases) * concentration * _SHARES
    return _SHARES * (curvature @ (densities / risks / (1 - risks))) ** 2 / widening


def _of_survival(training: Training) -> np.ndarray:
    """The same for the martingale residual: a sum over the events, at the hazard that each had run up by then."""
    family = training.family
    events = np.flatnonzero(family.trait.event * family.weights)
    hazards = 1 - training.null.residual[events] / family.weights[events]
    shares = _SHARES[::_STRIDE].clip(0, 0.99)
    spreads = np.sqrt(LATENT_VARIANCES["cox"] * shares / (1 - shares))
    squares = [(family.weights[events] @ _excess(hazards, spread)) ** 2 for spread in spreads]
    return np.interp(_SHARES, _SHARES[::_STRIDE], squares)


def _excess(hazards: np.ndarray, spread: float) -> np.ndarray:
    """The mean genetic value of those who have their event at these cumulative `hazards`, less that of all at risk.

    It is standardised, and its part of the log hazard has the standard deviation `spread`.
    """
    rates, prior = np.exp(spread * _VALUES), np.exp(-(_VALUES**2) / 2)
    baselines = np.exp(np.linspace(-4 * spread - 10, 4 * spread + 3, 150))
    at_risk = np.exp(-np.outer(baselines, rates)) * prior / prior.sum()
    alive = at_risk.sum(axis=1)
    excess = at_risk @ (rates * _VALUES) / (at_risk @ rates) - at_risk @ _VALUES / alive
    return np.interp(hazards, -np.log(alive), excess)
