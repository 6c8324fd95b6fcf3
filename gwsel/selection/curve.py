"""The CV loss along one path of models, and the rules that read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gwsel.selection.folds import Folds
from gwsel.solvers.problem import Estimate, Training

_LEAST_STEPS_PAST = 3
_LEAST_RISE = 1e-3
# A fit that leaves this share of the null model's loss has nothing more to learn.
_SATURATED = 1e-3


@dataclass(frozen=True)
class Validation:
    """The fits of one cross-validation: `trainings` has one for each fold, and last the full fit."""

    folds: Folds
    trainings: list[Training]
    weights: np.ndarray

    def losses(self, etas: Sequence[np.ndarray]) -> np.ndarray:
        """(K,): each fold's held-out loss, from its fit's linear predictor."""
        fits = zip(self.trainings, etas, self.folds.held_out, strict=False)
        return np.array(
            [training.family.held_out_loss(eta, samples, self.weights) for training, eta, samples in fits]
        )

    def average(self, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The size-weighted mean over the last axis, which is the folds', and its standard error."""
        sizes = np.array([self.weights[samples].sum() for samples in self.folds.held_out])
        mean = losses @ sizes / sizes.sum()
        variance = (losses - mean[..., None]) ** 2 @ sizes / sizes.sum()
        return mean, np.sqrt(variance / max(len(sizes) - 1, 1))

    def is_clearly_above(self, losses: np.ndarray, others: np.ndarray) -> bool:
        """Compare fold by fold, since most of a loss's error is the fold's and not the model's."""
        difference, error = self.average(losses - others)
        return bool(difference > 2 * error)


@dataclass(frozen=True)
class Step:
    """All fits at one λ: their models, the folds' held-out `losses`, and the full fit's own loss."""

    lam: float
    estimates: list[Estimate]
    losses: np.ndarray
    training_loss: float


@dataclass
class Curve:
    """The steps of one path, from the simplest model on."""

    validation: Validation
    l1_ratio: float
    steps: list[Step] = field(default_factory=list)

    def losses(self) -> tuple[np.ndarray, np.ndarray]:
        """Each step's CV loss and its standard error."""
        return self.validation.average(np.array([step.losses for step in self.steps]))

    def choose(self, rule: str) -> int:
        loss, error = self.losses()
        best = int(loss.argmin())
        return best if rule == "min" else int(np.argmax(loss <= loss[best] + error[best]))

    def has_passed_minimum(self) -> bool:
        loss, _ = self.losses()
        best, last = int(loss.argmin()), self.steps[-1]
        if last.training_loss < _SATURATED * self.validation.trainings[-1].null.loss:
            return True
        return (
            len(loss) - 1 - best >= _LEAST_STEPS_PAST
            and loss[-1] > max(loss[-2], loss[best] * (1 + _LEAST_RISE))
            and self.validation.is_clearly_above(last.losses, self.steps[best].losses)
        )
