"""Run one method through the trials of a scheme, beside random signatures.

Those ask whether the selected set predicts better than any set of its size would. A set chosen on all samples has seen
the held-out ones. So each trial's own set is used, and it is fitted just as the random ones are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.ld.neighbours import Neighbours
from gwsel.models.descent import fit_jointly
from gwsel.models.families import family_of
from gwsel.models.problem import Training, make_trainings
from gwsel.models.regression import LARGEST_REFIT, refit, refit_bytes
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.registry import FAMILIES
from gwsel.runtime.resources import parallel
from gwsel.selection.assessment.schemes import Draw
from gwsel.selection.choice import Choice
from gwsel.selection.filters import chosen_count
from gwsel.selection.method import Recipe
from gwsel.selection.methods.by_size import LeastSquares
from gwsel.selection.tune import tune

_MOST_BINS = 100
_LEAST_BIN = 20
_SETS_AT_ONCE = 16
_LEAST_LEFT = 1e-6


class RandomSignatures:
    """`count` random one-to-one maps of the penalised variants onto others of like minor allele frequency.

    A map serves all trials, so that a random set overlaps between folds just as the selected one does.
    General predictors have no frequency, and are matched on their variance.
    """

    def __init__(self, cohort: Cohort, factors: np.ndarray, count: int, seed: int) -> None:
        matrix, rng = cohort.matrix, np.random.default_rng([seed, 2])
        self.cohort, self.neighbours = cohort, Neighbours(matrix)
        self.family = family_of(cohort.trait, cohort.weights)
        if matrix.holds_genotypes:
            likeness = np.minimum(matrix.means, 2 - matrix.means)
        else:
            likeness = matrix.tdot(np.ones((1, matrix.n_samples)), power=2)[0]
        candidates = rng.permutation(np.flatnonzero(factors > 0))
        ordered = candidates[np.argsort(likeness[candidates], kind="stable")]
        bins = np.array_split(ordered, np.clip(len(ordered) // _LEAST_BIN, 1, _MOST_BINS))
        # Each bin is shuffled once, and a map turns it by a random number of places.
        self.order = np.concatenate([rng.permutation(members) for members in bins])
        self.sizes = np.array([len(members) for members in bins])
        self.places = np.full(matrix.n_variants, -1)
        self.places[self.order] = np.arange(len(self.order))
        self.turns = rng.integers(self.sizes.clip(1), size=(count + 1, len(bins)))
        self.turns[0] = 0

    def matched(self, variants: np.ndarray, number: int) -> np.ndarray:
        """Random set `number` for these variants, or for 0 the variants themselves. Unpenalised ones stay."""
        places, ends = self.places[variants], self.sizes.cumsum()
        moved = places[places >= 0]
        bins = np.searchsorted(ends, moved, side="right")
        starts, matched = (ends - self.sizes)[bins], variants.copy()
        matched[places >= 0] = self.order[
            starts + (moved - starts + self.turns[number, bins]) % self.sizes[bins]
        ]
        return matched

    def products(self, training: Training, variants: np.ndarray, samples: np.ndarray) -> np.ndarray | None:
        """(count + 1, 3): Σ w·d·e, Σ w·d² and Σ w·e² over the held-out `samples`, where d is what a set adds
        to the covariates' prediction and e is their residual. None for a set of over half the variants.
        """
        if 2 * np.count_nonzero(self.places[variants] >= 0) > len(self.order):
            return None
        weights, null, matrix = self.family.weights[samples], training.null.eta, training.matrix
        residual = self.family.evaluate(null)[1][samples] / weights

        def measure(variants: np.ndarray) -> np.ndarray:
            added = fit_jointly(training, variants, self.neighbours).predictor.eta - null
            added = (added - training.family.weights @ added)[samples] * (len(variants) > 0)
            return np.array([added * residual, added**2, residual**2]) @ weights

        products, numbers = [], range(len(self.turns))
        for start in numbers[::_SETS_AT_ONCE]:
            sets = [self.matched(variants, number) for number in numbers[start : start + _SETS_AT_ONCE]]
            matrix.hold(np.concatenate(sets))
            self.neighbours.add(np.concatenate(sets))
            products += parallel(measure, sets)
        return np.array(products)


def correlations(products: np.ndarray) -> np.ndarray:
    """(sets,) from the sum of the trials' products; 0 for a set that adds nothing."""
    cross, added, residual = products.T
    return np.divide(cross, np.sqrt(added * residual), out=np.zeros(len(cross)), where=added * residual > 0)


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
