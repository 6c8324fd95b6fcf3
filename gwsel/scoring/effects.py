"""The size of a score's effect beside the covariates, with 95% intervals."""

from statistics import NormalDist
from typing import Any

import numpy as np

from gwsel.models.families.base import Family
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import fit_null
from gwsel.stats import Z_95

# A column that the covariates explain but for this share of its variance has no effect of its own.
_ALIASED = 1e-10
# A little less, since the weights' sum is rounded.
_NINE_TENTHS = 0.9 - 1e-9


def effect(family: Family, covariates: np.ndarray, column: np.ndarray) -> tuple[float, list[float]] | None:
    """The coefficient of `column` (n,) and its interval; None if it has none.

    The error is the sandwich estimate, but for times to an event it is the model's own.
    """
    weights, without = family.weights, FixedEffects(covariates, family)
    centred = column - weights @ column
    rest = centred - without.basis @ (weights * centred) @ without.basis
    if not np.ptp(column) or weights @ rest**2 <= _ALIASED * (weights @ centred**2):
        return None
    fixed = FixedEffects(np.column_stack([covariates, column]), family)
    fit = fit_null(fixed)
    curvature = without.curvature(fit.eta)
    own = without.compensate(centred, curvature)[0]
    information = own @ family.bend(fit.eta, curvature.weights, own[None])[0]
    spread = (
        information * (weights @ weights) if family.kind == "survival" else np.sum((own * fit.residual) ** 2)
    )
    value, margin = float(fixed.coefficients(fit.gamma)[1][-1]), float(Z_95 * np.sqrt(spread) / information)
    return value, [value - margin, value + margin]


def named(name: str, estimate: tuple[float, list[float]] | None) -> dict[str, Any]:
    return dict(zip((name, f"{name}_interval"), estimate or (None, None), strict=True))


def top_tenth(family: Family, covariates: np.ndarray, score: np.ndarray) -> tuple[float, list[float]] | None:
    """The highest tenth of the scores against the rest: a difference, an odds ratio or a hazard ratio."""
    is_top = score > np.quantile(score, _NINE_TENTHS, weights=family.weights, method="inverted_cdf")
    if family.kind == "quantitative":
        return effect(family, covariates, is_top * 1.0)
    event = family.trait.event
    # A ratio is infinite unless both groups have cases and controls, or events.
    needed = (family.y == 0, family.y == 1) if event is None else (event == 1,)
    if not all((group & outcome).any() for group in (is_top, ~is_top) for outcome in needed):
        return None
    found = effect(family, covariates, is_top * 1.0)
    return found and (float(np.exp(found[0])), np.exp(found[1]).tolist())


def expected_outcomes(family: Family, covariates: np.ndarray, score: np.ndarray) -> np.ndarray:
    """(n,): each sample's value, risk or number of events, if the score is taken as it is and the rest is refitted."""
    observed = family.y if family.trait.event is None else family.trait.event
    return observed - fit_null(FixedEffects(covariates, family), score).residual / family.weights


def liability_r2(observed: float, prevalence: float, share: float) -> float:
    """From the R² of being a case, among samples of which a `share` are cases (Lee et al., 2012)."""
    threshold = NormalDist().inv_cdf(1 - prevalence)
    density = NormalDist().pdf(threshold)
    scale = (prevalence * (1 - prevalence) / density) ** 2 / (share * (1 - share))
    shift = density / prevalence * (share - prevalence) / (1 - prevalence)
    explained = scale * observed
    return explained / max(1 + explained * shift * (shift - threshold), explained)
