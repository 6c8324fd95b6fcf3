"""How well a model predicts held-out samples, beside the covariates alone."""

from collections.abc import Sequence

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.selection.choice import Choice
from gwsel.selection.concordance import ordered_pairs
from gwsel.selection.performance import Estimate, explained_share, ordered_share

METRICS = {"quantitative": "R2", "binary": "AUC", "survival": "C-index"}


def concordance(
    trait: Trait, weights: np.ndarray, held_out: Sequence[np.ndarray], etas: Sequence[np.ndarray]
) -> Estimate:
    """The AUC, or for times to an event the C-index, of `etas`: one for the samples of each fold.

    Pairs are taken within folds, whose intercepts differ, unless no fold holds a pair.
    """

    def pairs(samples: np.ndarray, eta: np.ndarray) -> np.ndarray:
        event = None if trait.event is None else trait.event[samples]
        return ordered_pairs(trait.values[samples], event, eta, weights[samples])

    right, total = np.hstack(list(map(pairs, held_out, etas)))
    if not total.any():
        right, total = pairs(np.concatenate(held_out), np.concatenate(etas))
    return ordered_share(right, total) if total.any() else Estimate(0.5, total)


def gain(kind: str, model: float, covariates: float) -> float:
    """What the model's accuracy adds to that of the covariates, which count as no worse than chance.

    Covariates that predict nothing do worse than chance out of fold, and making up for that is no gain.
    """
    return model - max(covariates, 0.0 if kind == "quantitative" else 0.5)


def out_of_fold_performance(choice: Choice) -> dict[str, object]:
    """R², AUC or C-index of the model and of the covariates alone, and whether the model is clearly better."""
    validation = choice.validation
    family = validation.full.family
    baseline = validation.losses([training.null.eta for training in validation.trainings])
    held_out, weights = validation.folds.held_out, validation.weights
    if family.kind == "quantitative":
        samples = np.concatenate(held_out)
        y, weights = family.y[samples], weights[samples]
        model, covariates = (
            explained_share(y, np.concatenate(etas), weights) for etas in choice.held_out_etas()
        )
    else:
        model, covariates = (
            concordance(family.trait, weights, held_out, etas) for etas in choice.held_out_etas()
        )
    return {
        "metric": METRICS[family.kind],
        "model": model.value,
        "model_interval": model.interval(),
        "covariates": covariates.value,
        "gain": gain(family.kind, model.value, covariates.value),
        "beats_covariates": choice.solution.beta.any().item()
        and validation.is_clearly_above(baseline, choice.step.losses),
    }
