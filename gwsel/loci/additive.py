"""A model as the loci see it: additive, and fitted by a likelihood."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import ADDITIVE, DOMINANCE
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import Estimate
from gwsel.selection.choice import Choice


@dataclass(frozen=True)
class _View(Choice):
    whole: Choice = field(kw_only=True)

    @cached_property
    def held_out_scores(self) -> list[np.ndarray]:
        return self.whole.held_out_scores


def additive_view(cohort: Cohort, choice: Choice) -> Choice:
    """The choice with effects on the cohort's own variants, and a full fit that has the family of the tests.

    A dominance term counts by its average effect of one copy, and a pair not at all. Scores stay the whole model's.
    """
    training, steps, solution = choice.full, choice.curve.steps, choice.solution
    if (family := training.family.likelihood()) is not training.family:
        training = replace(
            training, family=family, fixed=FixedEffects(cohort.covariates.to_numpy(float), family)
        )
    if (terms := training.matrix.terms) is not None:
        own, homes = terms.kinds == ADDITIVE, terms.parents[:, 0]
        slopes = own + (terms.kinds == DOMINANCE) * (1 - cohort.matrix.means[homes])

        def project(estimate: Estimate) -> Estimate:
            variants, places = np.unique(homes[estimate.variants], return_inverse=True)
            beta = np.bincount(places, estimate.beta * slopes[estimate.variants], len(variants)).astype(float)
            return Estimate(variants[beta != 0], beta[beta != 0], estimate.gamma)

        training = replace(
            training, matrix=cohort.matrix, deviations=training.deviations[own], norms=training.norms[own]
        )
        steps = [replace(step, estimates=list(map(project, step.estimates))) for step in steps]
        final = project(solution.estimate())
        solution = replace(solution, variants=final.variants, beta=final.beta)
    validation = replace(choice.validation, trainings=[*choice.validation.trainings[:-1], training])
    curve = replace(choice.curve, validation=validation, steps=steps)
    return _View(choice.curves, curve, choice.index, solution, choice.outputs, whole=choice)
