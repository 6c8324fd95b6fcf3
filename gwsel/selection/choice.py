"""The CV loss along each path of models, the rules that read it, and the model that they choose."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort
from gwsel.models.problem import Estimate, Solution, Training, make_trainings
from gwsel.runtime.options.model import CRITERIA
from gwsel.runtime.resources import parallel
from gwsel.selection.folds import Folds

log = logging.getLogger(__name__)

_LEAST_STEPS_PAST = 3
# A search by size moves in small, uneven steps, so it goes further before it gives up.
_LEAST_SIZES_PAST = 10
# A path ends once its loss has risen by this share. But p variants can raise it by only p / n, and a part of that does.
LEAST_RISE, OF_ALL_OVERFITTING = 1e-3, 0.1
# A fit that leaves this share of the null model's loss has nothing more to learn.
_SATURATED = 1e-3


def mean_of_folds(values: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean over the last axis, weighted by the folds' `sizes`, and its standard error."""
    mean = values @ sizes / sizes.sum()
    variance = (values - mean[..., None]) ** 2 @ sizes / sizes.sum()
    return mean, np.sqrt(variance / max(len(sizes) - 1, 1))


@dataclass(frozen=True)
class Validation:
    """The fits of one cross-validation: `trainings` has one for each fold, and last the full fit."""

    folds: Folds
    trainings: list[Training]
    weights: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, folds: Folds, seen: np.ndarray | None = None) -> "Validation":
        """Only the samples of the mask `seen` (n,) take part, if it is given."""
        seen = np.ones(cohort.matrix.n_samples, bool) if seen is None else seen
        kept = [fold for fold, samples in enumerate(folds.held_out) if seen[samples].any()]
        held_out = [samples[seen[samples]] for samples in folds.held_out]
        folds = Folds([folds.labels[fold] for fold in kept], [held_out[fold] for fold in kept])
        masks = [mask & seen for mask in folds.masks(len(seen))]
        return cls(folds, make_trainings(cohort, masks), cohort.weights * seen)

    @property
    def full(self) -> Training:
        """The fit of all samples, which is delivered."""
        return self.trainings[-1]

    @property
    def null_loss(self) -> float:
        return self.full.null.loss

    def step(self, solutions: Sequence[Solution], **figures: float) -> "Step":
        """The `Step` that these solutions make, given one for each training."""
        full, losses = solutions[-1], self.losses([solution.predictor.eta for solution in solutions])
        return Step(full.lam, [each.estimate() for each in solutions], losses, full.predictor.loss, figures)

    def losses(self, etas: Sequence[np.ndarray]) -> np.ndarray:
        """(K,): each fold's held-out loss, from its fit's linear predictor."""
        fits = zip(self.trainings, etas, self.folds.held_out, strict=False)
        return np.array(
            [training.family.held_out_loss(eta, samples, self.weights) for training, eta, samples in fits]
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([self.weights[samples].sum() for samples in self.folds.held_out])

    def average(self, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The CV loss and its standard error, from the folds' `losses` (..., K)."""
        return mean_of_folds(losses, self.sizes)

    def chosen_by_others(self, losses: np.ndarray, needs_proof: bool = False) -> np.ndarray:
        """(K + 1,): for each fit, the best row of `losses` (options, K) in the folds other than its own.

        The least of many CV losses is too low, but that of these choices is not. If it `needs_proof`, a row must be
        clearly better than the first.
        """
        weights = self.sizes * (1 - np.eye(len(self.sizes) + 1, len(self.sizes)))
        gains, errors = np.stack([mean_of_folds(losses[0] - losses, each) for each in weights], axis=1)
        return np.where(gains > 2 * errors if needs_proof else True, gains, 0).argmax(axis=1)

    def is_clearly_above(self, losses: np.ndarray, others: np.ndarray) -> bool:
        """Whether `losses` are clearly above `others`, fold by fold, since most of the noise is the fold's."""
        difference, error = self.average(losses - others)
        return bool(difference > 2 * error)


@dataclass(frozen=True)
class Step:
    """All the fits at one λ, which is NaN for a method without a penalty.

    It holds their models as `estimates`, the folds' held-out `losses`, and the full fit's own loss. `figures`
    describe the full fit, and become further columns of OUT.cv.tsv.

    Dense models are too large to keep, so only their chosen step has `estimates`, and `figures` has N_SELECTED.
    """

    lam: float
    estimates: list[Estimate]
    losses: np.ndarray
    training_loss: float
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def full(self) -> Estimate:
        return self.estimates[-1]

    @property
    def size(self) -> int:
        return len(self.full.variants) if self.estimates else int(self.figures["N_SELECTED"])

    @property
    def place(self) -> str:
        return f"λ = {self.lam:.6g}" if np.isfinite(self.lam) else f"size {self.size:,}"


@dataclass(eq=False)
class Curve:
    """Up to `length` steps of one path, from the simplest model on. `rule` is how one will be chosen.

    `l1_ratio` is NaN for a method without a penalty. `settings` are further columns of OUT.cv.tsv. A saved state
    knows the curve by its `number`. If it `is_impatient`, it ends at half the best λ even if the loss is not clearly
    higher there, as that of a trait with outliers may never be. Nor does it let their folds decide: see `votes`.
    """

    validation: Validation
    l1_ratio: float
    steps: list[Step] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    length: int = 0
    stops_early: bool = False
    rule: str = "min"
    number: int = 0
    is_impatient: bool = False
    least_rise: float = LEAST_RISE

    def losses(self) -> tuple[np.ndarray, np.ndarray]:
        """Each step's CV loss and its standard error."""
        return self.validation.average(np.array([step.losses for step in self.steps]))

    def votes(self) -> np.ndarray:
        """(steps, K): the folds' losses as a choice counts them.

        Beside many covariates, one sample with odd ones can hold most of the loss, and a dense model then wins by
        chance. So an impatient curve scales each fold down to start no higher than the median one.
        """
        losses = np.array([step.losses for step in self.steps])
        if self.is_impatient and (usual := statistics.median(losses[0].tolist())) > 0:
            losses *= usual / np.maximum(losses[0], usual)
        return losses

    def _judged(self, rule: str) -> np.ndarray:
        if rule in CRITERIA:
            return np.array([step.figures[rule.upper()] for step in self.steps])
        return self.validation.average(self.votes())[0]

    def least(self) -> float:
        """What curves are compared by: the least CV loss or criterion."""
        return float(self._judged(self.rule).min())

    def choose(self, rule: str) -> int:
        best = int(self._judged(rule).argmin())
        if rule != "1se":
            return best
        loss, error = self.losses()
        return int(np.argmax(loss <= loss[best] + error[best]))

    @property
    def is_done(self) -> bool:
        return len(self.steps) >= self.length or self._has_stopped

    @property
    def _has_stopped(self) -> bool:
        return self.stops_early and bool(self.steps) and self.has_passed_minimum()

    def steps_to_come(self) -> int:
        """The fewest further values of λ that the path will take, if its grid has that many."""
        if not (self.stops_early and self.steps):
            return self.length
        return max(1, _LEAST_STEPS_PAST + 1 + int(self._judged(self.rule).argmin()) - len(self.steps))

    def has_passed_minimum(self) -> bool:
        loss = self._judged(self.rule)
        best, last = int(loss.argmin()), self.steps[-1]
        if last.training_loss < _SATURATED * self.validation.null_loss:
            return True
        if len(loss) - 1 - best < (_LEAST_STEPS_PAST if np.isfinite(last.lam) else _LEAST_SIZES_PAST):
            return False
        if self.is_impatient and last.lam < 0.51 * self.steps[best].lam and loss[-1] > loss[-2]:
            return True
        return self.rule in CRITERIA or (
            loss[-1] > max(loss[-2], loss[best] * (1 + self.least_rise))
            and self.validation.is_clearly_above(last.losses, self.steps[best].losses)
        )

    def warn_if_cut_short(self) -> None:
        last = self.steps[-1]
        if self._has_stopped or not 0 < self._judged(self.rule).argmin() == len(self.steps) - 1:
            return
        if np.isfinite(last.lam):
            log.warning("The CV loss is least at the last λ of the grid: a smaller λ may predict better")
        elif last.size < np.count_nonzero(self.validation.full.deviations):
            log.warning("The largest model that was tried, of %d variants, is the best one", last.size)


@dataclass(frozen=True)
class Outputs:
    """A method's own results, beyond those that every method has.

    `by_variant` has columns (p,) of OUT.variants.tsv, `summary` is added to the fit's summary, and each of `tables`
    is saved as OUT.NAME.tsv.
    """

    by_variant: dict[str, np.ndarray] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    """The chosen model: step `index` of `curve`, which is one of `curves`. `solution` is its fit on all samples.

    It `has_new_step` if the method, in finishing it, replaced the step that the search had made.
    """

    curves: list[Curve]
    curve: Curve
    index: int
    solution: Solution
    outputs: Outputs = field(default_factory=Outputs)
    has_new_step: bool = False

    @property
    def validation(self) -> Validation:
        return self.curve.validation

    @property
    def full(self) -> Training:
        return self.validation.full

    @property
    def step(self) -> Step:
        return self.curve.steps[self.index]

    @cached_property
    def held_out_scores(self) -> list[np.ndarray]:
        """For each fold, the centred Σ βⱼxⱼ of its held-out samples, from the fit that has not seen them."""
        matrix = self.validation.full.matrix

        def score(fold: int) -> np.ndarray:
            estimate = self.step.estimates[fold]
            return matrix.gather(estimate.variants).dot(estimate.beta)[self.validation.folds.held_out[fold]]

        return parallel(score, range(len(self.validation.folds)))

    def held_out_etas(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each fold, the linear predictor of its held-out samples: by this model, and by covariates alone."""
        validation = self.validation
        fits = list(zip(validation.trainings, self.step.estimates, validation.folds.held_out, strict=False))
        fixed = [training.fixed.span.combine(estimate.gamma)[samples] for training, estimate, samples in fits]
        model = [part + score for part, score in zip(fixed, self.held_out_scores, strict=True)]
        return model, [training.null.eta[samples] for training, _, samples in fits]
