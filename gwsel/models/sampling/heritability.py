"""From the draws of a chain to the share of the trait that the variants explain."""

import numpy as np
from scipy.special import expit, logit, ndtri

from gwsel.models.problem import Training
from gwsel.models.sampling.chain import LATENT_VARIANCES, Draw


def scale_name(family: str, prevalence: float | None) -> str:
    return "latent" if family == "cox" else "observed" if prevalence is None else "liability"


def heritability(training: Training, draw: Draw, prevalence: float | None) -> np.ndarray:
    """A share of what the covariates leave, on the scale of `scale_name`."""
    family, genetic = training.family, draw.genetic_variance
    if family.kind != "binary":
        error = draw.error_variance if family.is_quadratic else LATENT_VARIANCES[family.name]
        return genetic / np.maximum(genetic + error, np.finfo(float).tiny)
    explained, curvature = draw.slope**2 * genetic, family.curvature(training.null.eta)
    if prevalence is None:
        return np.minimum(explained / curvature.sum(), 1)
    # Each sample's risk in the population says how fast its odds rise with its liability.
    risks = expit(training.null.eta + logit(prevalence) - logit(family.weights @ family.y)).clip(
        1e-12, 1 - 1e-12
    )
    densities = np.exp(-(ndtri(risks) ** 2) / 2) / np.sqrt(2 * np.pi)
    return np.minimum(explained / (curvature @ (densities / risks / (1 - risks))) ** 2, 1)
