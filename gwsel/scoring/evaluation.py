"""How well a score predicts a trait beside the covariates, with 95% intervals."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Trait
from gwsel.cohort.phenotypes import Phenotypes
from gwsel.cohort.subsets import Survivors
from gwsel.errors import InputError
from gwsel.models.families import Family, family_of
from gwsel.models.fixed import FixedEffects
from gwsel.models.liability import liability_r2
from gwsel.models.problem import fit_null
from gwsel.selection.metrics import METRICS, Accuracy, explained_share, ordered_pairs, ordered_share
from gwsel.stats import Z_95

# With fewer new samples than this, there is only the training set to judge a score on.
MIN_NEW_SAMPLES = 20
# A column that the covariates explain but for this share of its variance has no effect of its own.
_ALIASED = 1e-10
# A little less, since the weights' sum is rounded.
_NINE_TENTHS = 0.9 - 1e-9


def evaluate(
    phenotypes: Phenotypes,
    scores: pd.DataFrame,
    trained: np.ndarray | None,
    related: np.ndarray | None,
    prevalence: float | None,
) -> tuple[dict[str, Any], Trait, np.ndarray, np.ndarray]:
    """The figures for the summary, and the evaluated samples' trait, ranking score and expected outcome.

    `scores` has the raw score, the one that ranks the samples, and then their components, indexed by position among
    all samples; NaN for one with too few calls. `trained` and `related` are masks over all: the training set, and the
    others who are close to it.
    """
    kept = scores.index.to_numpy()
    samples = Survivors("samples", kept, {}).without(
        {reason: mask[kept] for reason, mask in phenotypes.missing.items()}
        | {"too few calls": np.isnan(scores.to_numpy()).any(axis=1)}
    )
    if trained is not None and (~trained[samples.kept]).sum() >= MIN_NEW_SAMPLES:
        samples = samples.without({"in the training set": trained[samples.kept]})
    figures, trait, ranking, expected = _evaluate_on(samples.kept, phenotypes, scores, prevalence)
    unrelated = samples.kept if related is None else samples.kept[~related[samples.kept]]
    figures |= {
        "in_sample": None if trained is None else bool(trained[samples.kept].any()),
        "excluded": samples.excluded,
        "n_related": None if related is None else len(samples.kept) - len(unrelated),
        "without_relatives": None,
    }
    if MIN_NEW_SAMPLES <= len(unrelated) < len(samples.kept):
        # They may all be controls, say.
        with suppress(InputError):
            figures["without_relatives"] = _evaluate_on(unrelated, phenotypes, scores, prevalence)[0]
    return figures, trait, ranking, expected


def _evaluate_on(
    samples: np.ndarray, phenotypes: Phenotypes, scores: pd.DataFrame, prevalence: float | None
) -> tuple[dict[str, Any], Trait, np.ndarray, np.ndarray]:
    trait, terms, weights = phenotypes.select(samples)
    if prevalence is not None and trait.kind != "binary":
        raise InputError(f"--prevalence needs a trait of cases and controls, and {trait.name} is not one")
    own = scores.loc[samples].to_numpy(float)
    raw, adjusted, covariates = own[:, 0], own[:, 1], np.c_[terms.to_numpy(), own[:, 2:]]
    family = family_of(trait, weights).likelihood()
    figures = {"trait": trait.name, "kind": trait.kind, "n_samples": len(samples)}
    figures |= performance(trait, covariates, adjusted, weights)
    figures |= _named("top_tenth", top_tenth(family, covariates, adjusted))
    figures |= _named("calibration_slope", effect(family, covariates, raw))
    liability = None if prevalence is None else _liability(family, covariates, adjusted, prevalence)
    figures |= _named("liability_r2", liability) | {"prevalence": prevalence}
    return figures, trait, adjusted, expected_outcomes(family, covariates, raw)


def performance(
    trait: Trait, covariates: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Regress the trait on the covariates (n, c), without and with the score, in these samples."""
    family = family_of(trait, weights).likelihood()
    weights = family.weights
    interval = _interval_of_square if trait.kind == "quantitative" else Accuracy.interval
    baseline, model = _without_and_with(family, covariates, score)
    gain, spread = model - baseline, np.sqrt(weights @ (score - weights @ score) ** 2)
    return {
        "metric": METRICS[trait.kind],
        "model": model.value,
        "model_interval": interval(model),
        "covariates": baseline.value,
        "gain": gain.value,
        "gain_interval": interval(gain),
        **_named("effect_per_sd", effect(family, covariates, score / (spread or 1)) or (0.0, [0.0, 0.0])),
    }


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


def _named(name: str, estimate: tuple[float, list[float]] | None) -> dict[str, Any]:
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


def _without_and_with(family: Family, covariates: np.ndarray, score: np.ndarray) -> tuple[Accuracy, Accuracy]:
    measure = _r2 if family.kind == "quantitative" else _concordance
    without = _regress(covariates, family)
    # A constant score adds nothing, and refitting would only break ties by rounding.
    with_score = _regress(np.column_stack([covariates, score]), family) if np.ptp(score) else without
    return measure(family.trait, without, family.weights), measure(family.trait, with_score, family.weights)


def _liability(
    family: Family, covariates: np.ndarray, score: np.ndarray, prevalence: float
) -> tuple[float, list[float]]:
    """The R² that the score adds to the covariates, on the liability scale."""
    linear = family_of(replace(family.trait, family="gaussian"), family.weights)
    baseline, model = _without_and_with(linear, covariates, score)
    gain, share = model - baseline, float(family.weights @ family.y)
    without, value, *interval = (
        liability_r2(baseline.value + max(added, 0), prevalence, share)
        for added in (0, gain.value, *_interval_of_square(gain))
    )
    return value - without, [bound - without for bound in interval]


def _regress(columns: np.ndarray, family: Family) -> np.ndarray:
    """The linear predictor."""
    fixed = FixedEffects(columns, family)
    intercept, effects = fixed.coefficients(fit_null(fixed).gamma)
    # Row by row, so that samples with equal columns tie exactly.
    return intercept + (columns * effects).sum(axis=1)


def _r2(trait: Trait, eta: np.ndarray, weights: np.ndarray) -> Accuracy:
    share = explained_share(trait.values, eta, weights)
    return replace(share, value=max(0.0, share.value))


def _concordance(trait: Trait, eta: np.ndarray, weights: np.ndarray) -> Accuracy:
    right, pairs = ordered_pairs(trait.values, trait.event, eta, weights)
    if not pairs.any():
        raise InputError(f"no event in {trait.name} comes before another sample's time, so it has no C-index")
    return ordered_share(right, pairs)


def _interval_of_square(estimate: Accuracy) -> list[float]:
    """A small R² is far from normal, but its root, a correlation, is close."""
    root = max(estimate.value, 0.0) ** 0.5
    margin = estimate.margin / (2 * root) if root > 1e-7 else 0.0
    return [max(0.0, root - margin) ** 2, min(1.0, root + margin) ** 2]
