"""Run one method through the trials of a scheme."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.models.problem import make_trainings
from gwsel.models.regression import LARGEST_REFIT, refit, refit_bytes
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import FAMILIES
from gwsel.selection.assessment.schemes import Draw
from gwsel.selection.assessment.signatures import RandomSignatures
from gwsel.selection.choice import Choice
from gwsel.selection.filters import chosen_count
from gwsel.selection.method import Recipe
from gwsel.selection.methods.by_size import LeastSquares
from gwsel.selection.tune import tune

_LEAST_LEFT = 1e-6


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


class LeftOut:
    """Leave-one-out for least squares, from one fit and its hat matrix.

    It gives the model of all `size` independent variants, and that of the covariates, without any few samples.
    """

    @staticmethod
    def memory(shape: Shape) -> int:
        size = min(shape.n_variants, shape.n_samples, LARGEST_REFIT)
        return 8 * size * shape.n_samples + refit_bytes(size, shape.n_samples)

    def __init__(self, cohort: Cohort) -> None:
        n_samples, n_variants = cohort.matrix.n_samples, cohort.matrix.n_variants
        (training,) = make_trainings(cohort, [np.ones(n_samples, bool)])
        LeastSquares.check_size(n_variants, training.freedom)
        fit = refit(training, np.arange(n_variants))
        basis = np.fromiter(map(fit.combine, fit.root), (float, n_samples), len(fit.root))
        self.family, self.size = training.family, len(fit.variants)
        self.fits = [(basis, fit.predictor.eta), (training.fixed.basis, training.null.eta)]

    def etas(self, samples: np.ndarray) -> list[np.ndarray] | None:
        """Both models' predictions. None if these samples alone fix some effect, which then drops out."""
        y, roots, etas = self.family.y[samples], np.sqrt(self.family.weights[samples]), []
        for basis, eta in self.fits:
            rows = basis[:, samples] * roots
            left, vectors = np.linalg.eigh(np.eye(len(samples)) - rows.T @ rows)
            if left[0] < _LEAST_LEFT:
                return None
            etas.append(y - vectors / left @ (vectors.T @ (roots * (y - eta[samples]))) / roots)
        return etas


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
