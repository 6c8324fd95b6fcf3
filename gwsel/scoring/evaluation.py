"""How well a score predicts a trait beside the covariates, with 95% intervals."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Trait
from gwsel.cohort.phenotypes import Phenotypes, read_phenotypes
from gwsel.cohort.subsets import Survivors
from gwsel.errors import InputError
from gwsel.models.families.base import Family, family_of
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import fit_null
from gwsel.runtime.options.trait import TraitOptions
from gwsel.scoring.effects import effect, expected_outcomes, liability_r2, named, top_tenth
from gwsel.selection.metrics import METRICS, Accuracy, explained_share, ordered_pairs, ordered_share

log = logging.getLogger(__name__)

# With fewer new samples than this, there is only the training set to judge a score on.
MIN_NEW_SAMPLES = 20


def read_trait(samples: pd.DataFrame, options: TraitOptions) -> Phenotypes:
    traits = read_phenotypes(samples, options)
    if len(traits) > 1:
        raise InputError(f"a score is evaluated on one trait, but --pheno-name gives {len(traits)}")
    return traits[0]


@dataclass(frozen=True)
class Scores:
    """For the samples `kept`: the `raw` score, the `adjusted` one that ranks them, and their `pcs` (n, k)."""

    kept: np.ndarray
    raw: np.ndarray
    adjusted: np.ndarray
    pcs: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    """The `figures` for the summary, and what the plots need of the evaluated samples."""

    figures: dict[str, Any]
    trait: Trait
    scores: np.ndarray
    expected: np.ndarray


def evaluate(
    phenotypes: Phenotypes,
    scores: Scores,
    trained: np.ndarray | None,
    related: np.ndarray | None,
    prevalence: float | None,
) -> Evaluation:
    """`trained` and `related` are masks over all samples: the training set, and the others who are close to it."""
    kept = scores.kept
    samples = Survivors("samples", kept, {}).without(
        {reason: mask[kept] for reason, mask in phenotypes.missing.items()}
    )
    if trained is not None and (~trained[samples.kept]).sum() >= MIN_NEW_SAMPLES:
        samples = samples.without({"in the training set": trained[samples.kept]})
    for reason, count in samples.excluded.items():
        log.info("Not evaluated on %s of the samples: %s", f"{count:,}", reason)
    evaluation = _evaluate_on(samples.kept, phenotypes, scores, prevalence)
    unrelated = samples.kept if related is None else samples.kept[~related[samples.kept]]
    further = {
        "in_sample": None if trained is None else bool(trained[samples.kept].any()),
        "excluded": samples.excluded,
        "n_related": None if related is None else len(samples.kept) - len(unrelated),
        "without_relatives": None,
    }
    if MIN_NEW_SAMPLES <= len(unrelated) < len(samples.kept):
        # They may all be controls, say.
        with suppress(InputError):
            further["without_relatives"] = _evaluate_on(unrelated, phenotypes, scores, prevalence).figures
    return replace(evaluation, figures=evaluation.figures | further)


def _evaluate_on(
    samples: np.ndarray, phenotypes: Phenotypes, scores: Scores, prevalence: float | None
) -> Evaluation:
    trait, terms, weights = phenotypes.select(samples)
    if prevalence is not None and trait.kind != "binary":
        raise InputError(f"--prevalence needs a trait of cases and controls, and {trait.name} is not one")
    own = np.searchsorted(scores.kept, samples)
    covariates, raw, adjusted = (
        np.c_[terms.to_numpy(), scores.pcs[own]],
        scores.raw[own],
        scores.adjusted[own],
    )
    family = family_of(trait, weights).likelihood()
    figures = {"trait": trait.name, "kind": trait.kind, "n_samples": len(samples)}
    figures |= performance(trait, covariates, adjusted, weights)
    figures |= named("top_tenth", top_tenth(family, covariates, adjusted))
    figures |= named("calibration_slope", effect(family, covariates, raw))
    liability = None if prevalence is None else _liability(family, covariates, adjusted, prevalence)
    figures |= named("liability_r2", liability) | {"prevalence": prevalence}
    return Evaluation(figures, trait, adjusted, expected_outcomes(family, covariates, raw))


def performance(
    trait: Trait, covariates: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Regress the trait on the covariates (n, c), without and with the score, in these samples."""
    family = family_of(trait, weights).likelihood()
    weights, interval = (
        family.weights,
        _interval_of_square if trait.kind == "quantitative" else Accuracy.interval,
    )
    baseline, model = _without_and_with(family, covariates, score)
    gain, spread = model - baseline, np.sqrt(weights @ (score - weights @ score) ** 2)
    return {
        "metric": METRICS[trait.kind],
        "model": model.value,
        "model_interval": interval(model),
        "covariates": baseline.value,
        "gain": gain.value,
        "gain_interval": interval(gain),
        **named("effect_per_sd", effect(family, covariates, score / (spread or 1)) or (0.0, [0.0, 0.0])),
    }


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
