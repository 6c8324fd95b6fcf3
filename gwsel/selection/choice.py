"""The chosen model, and how well it predicts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwsel.selection.curve import Curve, Step, Validation
from gwsel.selection.lasso import Search
from gwsel.solvers.path import Tracer
from gwsel.solvers.problem import Solution

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    """Step `index` of `curve`, which is one of `curves`. `solution` is its full fit, as delivered."""

    curves: list[Curve]
    curve: Curve
    index: int
    solution: Solution

    @property
    def validation(self) -> Validation:
        return self.curve.validation

    @property
    def step(self) -> Step:
        return self.curve.steps[self.index]

    @cached_property
    def held_out_scores(self) -> list[np.ndarray]:
        """For each fold, the centred Σ βⱼxⱼ of its held-out samples, from the fit that has not seen them."""
        matrix = self.validation.trainings[-1].matrix

        def score(fold: int) -> np.ndarray:
            estimate = self.step.estimates[fold]
            return matrix.gather(estimate.variants).dot(estimate.beta)[self.validation.folds.held_out[fold]]

        return matrix.resources.map(score, range(len(self.validation.folds)))

    def held_out_etas(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each fold, the linear predictor of its held-out samples: by this model, and by covariates alone."""
        validation = self.validation
        fits = list(zip(validation.trainings, self.step.estimates, validation.folds.held_out, strict=False))
        fixed = [estimate.gamma @ training.fixed.basis[:, samples] for training, estimate, samples in fits]
        model = [part + score for part, score in zip(fixed, self.held_out_scores, strict=True)]
        return model, [training.null.eta[samples] for training, _, samples in fits]


def choose(searches: Sequence[Search], rule: str, tracer: Tracer) -> Choice:
    """Take the α of least CV loss, apply `rule` to its curve, and finish the full fit there."""
    search = min(searches, key=lambda search: search.curve.losses()[0].min())
    curve, index = search.curve, search.curve.choose(rule)
    if 0 < curve.choose("min") == len(search.grid) - 1 and not search.stopped:
        log.warning("The CV loss is least at the last λ of the grid: a smaller λ may predict better")
    step = curve.steps[index]
    (solution,) = tracer.polish([search.paths[-1]], [step.lam], [step.estimates[-1]])
    return Choice([search.curve for search in searches], curve, index, solution)
