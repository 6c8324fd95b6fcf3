"""How well a model predicts held-out samples, beside the covariates alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gwsel.cohort.model import Trait
from gwsel.stats.concordance import ordered_pairs
from gwsel.tuning.choice import Choice

METRICS = {"quantitative": "R2", "binary": "AUC", "survival": "C-index"}


def concordance(
    trait: Trait, weights: np.ndarray, held_out: Sequence[np.ndarray], etas: Sequence[np.ndarray]
) -> float:
    """The AUC, or for times to an event the C-index, of `etas`: one for the samples of each fold.

    Pairs are taken within folds, whose intercepts differ, unless no fold holds a pair.
    """

    def pairs(samples: np.ndarray, eta: np.ndarray) -> Any:
        event = None if trait.event is None else trait.event[samples]
        return ordered_pairs(trait.values[samples], event, eta, weights[samples]).sum(axis=1)

    right, total = np.sum(list(map(pairs, held_out, etas)), axis=0)
    if not total:
        right, total = pairs(np.concatenate(held_out), np.concatenate(etas))
    return float(right / total) if total else 0.5


def out_of_fold_performance(choice: Choice) -> dict[str, object]:
    """R², AUC or C-index of the model and of the covariates alone, and whether the model is clearly better."""
    validation = choice.validation
    family = validation.full.family
    baseline = validation.losses([training.null.eta for training in validation.trainings])
    if family.kind == "quantitative":
        # The loss of a constant, which for least squares is the trait's variance.
        constant = np.full(len(family.y), family.weights @ family.y)
        total = family.held_out_loss(constant, np.flatnonzero(family.weights), validation.weights)
        model, covariates = (
            1 - float(validation.average(loss)[0]) / total for loss in (choice.step.losses, baseline)
        )
    else:
        held_out = validation.folds.held_out
        model, covariates = (
            concordance(family.trait, validation.weights, held_out, etas) for etas in choice.held_out_etas()
        )
    return {
        "metric": METRICS[family.kind],
        "model": model,
        "covariates": covariates,
        # Covariates that predict nothing do worse than chance out of fold, and that is no gain.
        "gain": model - max(covariates, 0.0 if family.kind == "quantitative" else 0.5),
        "beats_covariates": choice.solution.beta.any().item()
        and validation.is_clearly_above(baseline, choice.step.losses),
    }
