"""Run one method through the trials of a scheme."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import FAMILIES
from gwsel.selection.assessment.closed_form import LeftOut
from gwsel.selection.assessment.schemes import Draw
from gwsel.selection.assessment.signatures import RandomSignatures
from gwsel.selection.choice import Choice
from gwsel.selection.filters import chosen_count
from gwsel.selection.task import Recipe
from gwsel.selection.tune import tune


@dataclass(frozen=True)
class Prediction:
    """Of one test: the linear predictor `eta` of its samples, its mean over the training samples, and the
    loss of each block."""

    eta: np.ndarray
    centre: float
    losses: np.ndarray


@dataclass(frozen=True)
class Trial:
    """A test as the `model` predicts it, and as the `covariates` alone do.

    `chosen` describes the model, and `products` are those of `RandomSignatures`, if it was asked and could.
    """

    model: Prediction
    covariates: Prediction
    chosen: dict[str, float]
    products: np.ndarray | None = None


def run_trials(
    cohort: Cohort, draw: Draw, recipe: Recipe, signatures: RandomSignatures | None
) -> Iterator[Trial]:
    """One `Trial` for each of the draw's tests."""
    if draw.inner is None:
        choice = tune(cohort, draw.tests, recipe)
        for fold, blocks in enumerate(draw.blocks):
            yield _trial(cohort, choice, fold, draw.tests.held_out[fold], blocks, signatures)
        return
    left_out = LeftOut(cohort) if is_solved_at_once(draw, recipe.options, cohort, bool(signatures)) else None
    for samples, blocks in zip(draw.tests.held_out, draw.blocks, strict=True):
        if left_out and (etas := left_out.etas(samples)):
            y, weights = cohort.trait.values[samples], cohort.weights[samples]
            both = [Prediction(eta, 0.0, (y - eta)[None] ** 2 @ weights / weights.sum()) for eta in etas]
            yield Trial(both[0], both[1], {"N_SELECTED": left_out.size})
            continue
        seen = np.ones(cohort.matrix.n_samples, bool)
        seen[samples] = False
        yield _trial(cohort, tune(cohort, draw.inner, recipe, seen), None, samples, blocks, signatures)


def is_solved_at_once(draw: Draw, options: FitOptions, cohort: Cohort, has_baseline: bool) -> bool:
    """Whether the trials have a closed form: least squares, with nothing to screen or tune."""
    is_plain = options.method.method == "ols" and options.filters.filter is None
    return (
        draw.leaves_one_out and is_plain and FAMILIES[cohort.trait.family].is_quadratic and not has_baseline
    )


def _trial(
    cohort: Cohort,
    choice: Choice,
    fold: int | None,
    samples: np.ndarray,
    blocks: list[np.ndarray],
    signatures: RandomSignatures | None,
) -> Trial:
    """Test the fit of one of the choice's folds, or for None its full fit."""
    training = choice.full if fold is None else choice.validation.trainings[fold]
    if fold is None:
        estimate, eta = choice.solution.estimate(), choice.solution.predictor.eta
    else:
        estimate = choice.step.estimates[fold]
        eta = training.solution(estimate, dtype=np.float32).predictor.eta

    def predict(eta: np.ndarray) -> Prediction:
        losses = [training.family.held_out_loss(eta, block, cohort.weights) for block in blocks]
        return Prediction(eta[samples], float(training.family.weights @ eta), np.array(losses))

    chosen: dict[str, Any] = {
        "N_SELECTED": np.count_nonzero(estimate.beta),
        "LAMBDA": choice.step.lam,
        "L1_RATIO": choice.curve.l1_ratio,
        "SCREEN_TOP": chosen_count(choice) or np.nan,
        "TUNING_LOSS": choice.validation.average(choice.step.losses)[0],
    }
    return Trial(
        predict(eta),
        predict(training.null.eta),
        {name: float(value) for name, value in chosen.items()},
        None if signatures is None else signatures.products(training, estimate.variants, samples),
    )
