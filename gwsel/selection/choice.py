"""The chosen model, and how well it predicts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gwsel.models.problem import Solution, Training
from gwsel.runtime.resources import parallel
from gwsel.selection.curve import Curve, Step, Validation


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
        fixed = [estimate.gamma @ training.fixed.basis[:, samples] for training, estimate, samples in fits]
        model = [part + score for part, score in zip(fixed, self.held_out_scores, strict=True)]
        return model, [training.null.eta[samples] for training, _, samples in fits]
