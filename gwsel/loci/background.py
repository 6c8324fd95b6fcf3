"""The genome-wide test: each chromosome's variants, given what the other chromosomes predict.

That prediction takes up the rest of the trait's heritable part, which gives power, and what ancestry and
family add to the trait, which gives calibration. It is out of fold, so no sample's own noise is in it.
"""

from dataclasses import dataclass

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.loci.linkage import GATHERED, pair_r2, rough_r2
from gwsel.selection.association import association
from gwsel.selection.choice import Choice
from gwsel.selection.significance import normal_deviate
from gwsel.solvers.fixed import FixedEffects, Predictor
from gwsel.solvers.problem import NULL_TOLERANCE

# Copies are looked for among this many of the largest effects: roughly, and then over all samples.
_COMPARED = 256
_ROUGH_R2, _COPY_R2 = 0.6, 0.8


@dataclass(frozen=True)
class Scan:
    """Each variant's `beta`, its `error` and the signed normal deviate `z` of its test: (p,), NaN if untested.

    `blocks` (p,) says which of the `residuals` (n,) it was tested against.
    """

    blocks: np.ndarray
    residuals: list[np.ndarray]
    beta: np.ndarray
    error: np.ndarray
    z: np.ndarray


def scan_against_background(cohort: Cohort, choice: Choice, blocks: np.ndarray) -> Scan:
    """`blocks` (p,) numbers the parts of the genome that are left out in turn."""
    blocks = _keep_copies_together(choice, blocks)
    scores = _held_out_scores(choice, blocks)
    family, covariates = choice.validation.trainings[-1].family, cohort.covariates.to_numpy(np.float64)
    total = scores.sum(axis=0)

    def fit_null(block: int) -> Predictor:
        # The slope is fitted, since the penalty has shrunk the score and what it leaves would be confounding.
        fixed = FixedEffects(np.column_stack([covariates, total - scores[block]]), family)
        start = fixed.at(np.zeros(len(total)), np.zeros(len(fixed.basis)))
        return fixed.settle(start, NULL_TOLERANCE * family.scale)

    nulls = cohort.matrix.resources.map(fit_null, range(len(scores)))
    beta, error, strength = np.empty((3, len(blocks)))
    for block, null in enumerate(nulls):
        variants = np.flatnonzero(blocks == block)
        tests = association(cohort, null.eta, variants)
        beta[variants], error[variants], strength[variants] = (
            tests[name].to_numpy() for name in ("BETA", "SE", "NEG_LOG10_P")
        )
    z = np.copysign(normal_deviate(-np.log(10) * strength), beta)
    return Scan(blocks, [null.residual for null in nulls], beta, error, z)


def _keep_copies_together(choice: Choice, blocks: np.ndarray) -> np.ndarray:
    """A variant mapped to the wrong chromosome would hide a signal or repeat it, so it joins its copy's block.

    A variant with copies on several other chromosomes marks ancestry instead, and stays.
    """
    training, effects = choice.validation.trainings[-1], np.zeros(len(blocks))
    for estimate in choice.step.estimates:
        effects[estimate.variants] += np.abs(estimate.beta) * training.deviations[estimate.variants]
    used = np.flatnonzero(effects)
    if not len(used):
        return blocks
    largest = used[np.argsort(-effects[used], kind="stable")[:_COMPARED]]
    homes, moved = blocks[largest], blocks.copy()
    copies = (rough_r2(training.matrix, largest) >= _ROUGH_R2) & (homes != homes[:, None])
    ones, others = np.nonzero(copies)
    copies[ones, others] = pair_r2(training.matrix, largest[ones], largest[others]) >= _COPY_R2
    for index in np.flatnonzero(np.tril(copies).any(axis=1)):
        if len(set(homes[copies[index]])) == 1:
            moved[largest[index]] = moved[largest[copies[index].argmax()]]
    return (np.cumsum(np.bincount(moved) > 0) - 1)[moved]


def _held_out_scores(choice: Choice, blocks: np.ndarray) -> np.ndarray:
    """(blocks, n): each block's part of each sample's score, by the fit that has not seen the sample."""
    matrix = choice.validation.trainings[-1].matrix
    scores = np.zeros((blocks.max() + 1, matrix.n_samples))

    def score(fold: int) -> None:
        estimate, samples = choice.step.estimates[fold], choice.validation.folds.held_out[fold]
        for start in range(0, len(estimate.variants), GATHERED):
            variants, beta = (each[start : start + GATHERED] for each in (estimate.variants, estimate.beta))
            columns, homes = matrix.gather(variants), blocks[variants]
            for block in np.unique(homes):
                scores[block, samples] += columns.dot(beta * (homes == block))[samples]

    matrix.resources.map(score, range(len(choice.validation.folds)))
    return scores
