"""Scores from other studies in a cohort's fit.

Those that its folds find useful are covariates of the search, so each fit weighs them for itself and selects variants
for what they leave. The chosen model then takes them into its own weights, and is an ordinary one.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.models.families import family_of
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import Estimate, Training, fit_null
from gwsel.selection.choice import Choice, Outputs, Step, Validation
from gwsel.selection.folds import Folds

# A useless score lowers the held-out deviance by this much in about one cohort of a hundred.
_LEAST_GAIN = 5.0


def scores_of(cohort: Cohort, weights: np.ndarray) -> np.ndarray:
    """(n, k), centred, from `weights` (k, p) for one unit of the matrix."""
    scores = np.empty((cohort.matrix.n_samples, len(weights)))
    for score, row in zip(scores.T, weights, strict=True):
        score[:] = cohort.matrix.gather(used := np.flatnonzero(row)).dot(row[used])
    return scores


def useful(cohort: Cohort, folds: Folds, scores: np.ndarray) -> list[int]:
    """The `scores` (n, k) that predict held-out samples clearly better than those before them, the best first."""
    validation, covariates = Validation(folds, [], cohort.weights), cohort.covariates.to_numpy(float)
    fits = []
    for mask in folds.masks(len(scores))[: len(folds)]:
        weights = mask * cohort.weights
        fits.append(FixedEffects(covariates, family_of(cohort.trait, weights / weights.sum())))

    def deviance(columns: list[int]) -> float:
        etas = (fit_null(fixed.beside(scores[:, columns]) if columns else fixed).eta for fixed in fits)
        held = zip(fits, etas, folds.held_out, strict=True)
        losses = np.array([fixed.family.held_out_loss(eta, own, cohort.weights) for fixed, eta, own in held])
        loss = validation.average(losses)[0]
        return len(scores) * float(np.log(loss) if fits[0].family.is_quadratic else loss)

    taken, current = list[int](), deviance([])
    while tried := {each: deviance([*taken, each]) for each in range(scores.shape[1]) if each not in taken}:
        best = min(tried, key=tried.__getitem__)
        if not current - tried[best] > _LEAST_GAIN:
            break
        taken, current = [*taken, best], tried[best]
    return taken


@dataclass(frozen=True)
class Loan:
    """The `weights` (k, p) of the scores that are used, and their values (n, k) in the `cohort`.

    `lenders` has an entry of the summary for each GWAS, which says whether it `is_used`.
    """

    cohort: Cohort
    lenders: list[dict[str, Any]]
    weights: np.ndarray
    scores: np.ndarray

    @property
    def searched(self) -> Cohort:
        """The scores come first, since the last covariates are the components."""
        named = pd.DataFrame(self.scores, self.cohort.covariates.index).add_prefix("score of GWAS ")
        return replace(self.cohort, covariates=pd.concat([named, self.cohort.covariates], axis=1))

    def trust(self, training: Training, estimate: Estimate) -> np.ndarray:
        """(k,): what a fit of the search multiplies each score by."""
        return training.fixed.coefficients(estimate.gamma)[1][: len(self.weights)]

    def absorbed(self, choice: Choice) -> Choice:
        """The choice of the `searched` cohort as one of the cohort itself. Other steps keep only their full fit."""
        # A second look at the same model has the outputs of the first.
        if "borrowed" not in choice.outputs.summary:
            choice = replace(choice, outputs=self._outputs(choice))
        if not len(self.weights):
            return choice
        covariates, searched = self.cohort.covariates.to_numpy(float), choice.validation.trainings
        own = [replace(each, fixed=FixedEffects(covariates, each.family)) for each in searched]
        validation = replace(choice.validation, trainings=own)

        def whole(fit: int, estimate: Estimate) -> Estimate:
            trust, fixed = self.trust(searched[fit], estimate), own[fit].fixed
            beta = trust @ self.weights
            beta[estimate.variants] += estimate.beta
            rest = searched[fit].fixed.span.combine(estimate.gamma) - self.scores @ trust
            return Estimate(used := np.flatnonzero(beta), beta[used], fixed.gamma_of(rest))

        def step(old: Step) -> Step:
            fits = range(len(own)) if old is choice.step else [-1] * bool(old.estimates)
            return replace(old, estimates=[whole(fit, old.estimates[fit]) for fit in fits])

        curves = [
            replace(each, validation=validation, steps=list(map(step, each.steps))) for each in choice.curves
        ]
        found, curve = choice.solution, curves[choice.curves.index(choice.curve)]
        solution = validation.full.solution(whole(-1, found.estimate()), found.lam, found.violation)
        return replace(choice, curves=curves, curve=curve, solution=solution)

    def _outputs(self, choice: Choice) -> Outputs:
        """With each GWAS's weight. A sampler's figures are of what the scores leave, so they are mended or left out."""
        summary = dict(choice.outputs.summary)
        trust = iter(self.trust(choice.full, choice.solution.estimate()).tolist())
        summary["borrowed"] = [
            each | {"weight": next(trust) if each["is_used"] else 0.0} for each in self.lenders
        ]
        if not len(self.weights) or "heritability" not in summary:
            return replace(choice.outputs, summary=summary)
        full, left = choice.full, np.array([summary["heritability"], *summary["heritability_interval"]])
        for name in [name for name in summary if name.startswith(("heritability", "polygenicity"))]:
            del summary[name]
        if full.family.is_quadratic:
            before = fit_null(FixedEffects(self.cohort.covariates.to_numpy(float), full.family)).loss
            middle, *ends = (1 - (1 - left) * full.null.loss / before).tolist()
            summary |= {
                "heritability": middle,
                "heritability_interval": ends,
                "heritability_scale": "observed",
            }
        return replace(choice.outputs, summary=summary, by_variant={})
