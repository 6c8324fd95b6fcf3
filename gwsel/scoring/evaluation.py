"""What a score adds to the covariates in predicting a trait: R², AUC or C-index, with 95% intervals."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Trait
from gwsel.cohort.phenotypes import Phenotypes, read_phenotypes
from gwsel.cohort.qc import Survivors
from gwsel.errors import InputError
from gwsel.options.trait import TraitOptions
from gwsel.solvers.families.base import Family, family_of
from gwsel.solvers.fixed import FixedEffects
from gwsel.solvers.problem import fit_null
from gwsel.stats.concordance import ordered_pairs
from gwsel.tuning.metrics import METRICS

log = logging.getLogger(__name__)

_Z = 1.959963984540054
# With fewer new samples than this, there is only the training set to judge a score on.
MIN_NEW_SAMPLES = 20


@dataclass(frozen=True)
class Estimate:
    """A statistic, and each sample's influence (n,) on it; their squares sum to its variance."""

    value: float
    influence: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    @property
    def margin(self) -> float:
        return _Z * float(np.linalg.norm(self.influence))


def read_trait(samples: pd.DataFrame, options: TraitOptions) -> Phenotypes:
    traits = read_phenotypes(samples, options)
    if len(traits) > 1:
        raise InputError(f"a score is evaluated on one trait, but --pheno-name gives {len(traits)}")
    return traits[0]


def evaluate(
    phenotypes: Phenotypes, scores: np.ndarray, kept: np.ndarray, trained: np.ndarray | None
) -> dict[str, Any]:
    """`scores` belong to the samples `kept`. `trained` is the mask of the training set among all samples."""
    samples = Survivors("samples", kept, {}).without(
        {reason: mask[kept] for reason, mask in phenotypes.missing.items()}
    )
    if trained is not None and (~trained[samples.kept]).sum() >= MIN_NEW_SAMPLES:
        samples = samples.without({"in the training set": trained[samples.kept]})
    for reason, count in samples.excluded.items():
        log.info("Not evaluated on %s of the samples: %s", f"{count:,}", reason)
    trait, covariates, weights = phenotypes.select(samples.kept)
    result: dict[str, Any] = {
        "trait": trait.name,
        "n_samples": len(samples.kept),
        "in_sample": None if trained is None else bool(trained[samples.kept].any()),
        "excluded": samples.excluded,
    } | performance(trait, covariates.to_numpy(), scores[np.searchsorted(kept, samples.kept)], weights)
    log.info(
        "%s %.4f (95%% interval %.4f to %.4f); covariates alone %.4f; the score adds %.4f (%.4f to %.4f)",
        *(result["metric"], result["model"], *result["model_interval"]),
        *(result["covariates"], result["gain"], *result["gain_interval"]),
    )
    if result["effect_per_sd"] < 0:
        log.warning(
            "The %s falls as the score rises, and the %s does not show that",
            "trait" if trait.event is None else "hazard",
            result["metric"],
        )
    if result["in_sample"]:
        log.warning(
            "This %s is too high, as the model was trained on these samples; the fit's summary has the "
            "out-of-fold figure",
            result["metric"],
        )
    elif trained is None:
        log.info("Whether these samples were in the training set is not known")
    return result


def performance(
    trait: Trait, covariates: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Regress the trait on the covariates (n, c), without and with the score, in these samples."""
    weights = weights / weights.sum()
    is_quantitative = trait.kind == "quantitative"
    spread = np.sqrt(weights @ (score - weights @ score) ** 2)
    family = family_of(trait, weights).likelihood()
    metric, measure = METRICS[trait.kind], _r2 if is_quantitative else _concordance
    without, _ = _regress(covariates, family)
    # A constant score adds nothing, and refitting would only break ties by rounding.
    varies = score.min() < score.max()
    with_score, effects = (
        _regress(np.column_stack([covariates, score]), family) if varies else (without, [0.0])
    )
    baseline, model = measure(trait, without, weights), measure(trait, with_score, weights)
    gain = model - baseline
    interval = _interval_of_square if is_quantitative else _interval
    return {
        "metric": metric,
        "model": model.value,
        "model_interval": interval(model),
        "covariates": baseline.value,
        "gain": gain.value,
        "gain_interval": interval(gain),
        "effect_per_sd": float(effects[-1] * spread),
    }


def _regress(columns: np.ndarray, family: Family) -> tuple[np.ndarray, Any]:
    """The linear predictor, and the columns' effects."""
    fixed = FixedEffects(columns, family)
    intercept, effects = fixed.coefficients(fit_null(fixed).gamma)
    # Row by row, so that samples with equal columns tie exactly.
    return intercept + (columns * effects).sum(axis=1), effects


def _r2(trait: Trait, eta: np.ndarray, weights: np.ndarray) -> Estimate:
    y = trait.values
    errors, totals = weights * (y - eta) ** 2, weights * (y - weights @ y) ** 2
    unexplained = errors.sum() / totals.sum()
    return Estimate(max(0.0, float(1 - unexplained)), (unexplained * totals - errors) / totals.sum())


def _concordance(trait: Trait, eta: np.ndarray, weights: np.ndarray) -> Estimate:
    """A ratio of sums over pairs: a sample's influence is what its own pairs add to it, as in DeLong's method."""
    right, pairs = ordered_pairs(trait.values, trait.event, eta, weights)
    if not pairs.any():
        raise InputError(f"no event in {trait.name} comes before another sample's time, so it has no C-index")
    index = float(right.sum() / pairs.sum())
    return Estimate(index, 2 * (right - index * pairs) / pairs.sum())


def _interval(estimate: Estimate) -> list[float]:
    return [estimate.value - estimate.margin, min(1.0, estimate.value + estimate.margin)]


def _interval_of_square(estimate: Estimate) -> list[float]:
    """A small R² is far from normal, but its root, a correlation, is close."""
    root = max(estimate.value, 0.0) ** 0.5
    margin = estimate.margin / (2 * root) if root > 1e-7 else 0.0
    return [max(0.0, root - margin) ** 2, min(1.0, root + margin) ** 2]
