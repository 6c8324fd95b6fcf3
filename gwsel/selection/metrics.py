"""How well a model predicts held-out samples, beside the covariates alone."""

from collections.abc import Sequence

import numpy as np

from gwsel.selection.choice import Choice


def concordant_pairs(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weight of the case–control pairs that `score` puts in order (ties count half), and of all pairs."""
    _, rank = np.unique(score, return_inverse=True)
    cases, controls = np.bincount(rank, weights * y), np.bincount(rank, weights * (1 - y))
    return float(cases @ (controls.cumsum() - controls / 2)), float(cases.sum() * controls.sum())


def _auc(
    y: np.ndarray, weights: np.ndarray, held_out: Sequence[np.ndarray], etas: Sequence[np.ndarray]
) -> float:
    """Pairs are taken within folds, whose intercepts differ, unless no fold holds both classes."""
    pairs = [
        concordant_pairs(y[samples], eta, weights[samples])
        for samples, eta in zip(held_out, etas, strict=True)
    ]
    right, total = np.sum(pairs, axis=0)
    if not total:
        samples = np.concatenate(held_out)
        right, total = concordant_pairs(y[samples], np.concatenate(etas), weights[samples])
    return float(right / total)


def out_of_fold_performance(choice: Choice) -> dict[str, object]:
    """R² or AUC of the model and of the covariates alone, and whether the model is clearly better."""
    validation = choice.validation
    family = validation.trainings[-1].family
    baseline = validation.losses([training.null.eta for training in validation.trainings])
    if family.trait.family == "gaussian":
        metric = "R2"
        model, covariates = (
            1 - float(validation.average(loss)[0]) / family.scale**2
            for loss in (choice.step.losses, baseline)
        )
    else:
        metric = "AUC"
        held_out = validation.folds.held_out
        model, covariates = (
            _auc(family.y, validation.weights, held_out, etas) for etas in choice.held_out_etas()
        )
    return {
        "metric": metric,
        "model": model,
        "covariates": covariates,
        "gain": model - covariates,
        "beats_covariates": choice.solution.beta.any().item()
        and validation.is_clearly_above(baseline, choice.step.losses),
    }
