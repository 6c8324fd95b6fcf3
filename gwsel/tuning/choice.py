"""The chosen model, and how well it predicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gwsel.solvers.problem import Solution
from gwsel.tuning.curve import Curve, Step, Validation
from gwsel.tuning.search import Search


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


def choose(search: Search) -> Choice:
    """Take a search's best curve, apply the rule to it, and finish the full fit there."""
    curve = min(search.curves, key=Curve.least)
    index = curve.choose(curve.rule)
    curve.steps[index], solution = search.finish(curve, index)
    return Choice(search.curves, curve, index, solution)
