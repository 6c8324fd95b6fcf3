"""The genome-wide test: each chromosome's variants, given what the other chromosomes predict.

That prediction takes up the rest of the trait's heritable part, which gives power, and what ancestry and
family add to the trait, which gives calibration. It is out of fold, so no sample's own noise is in it.
"""

from dataclasses import dataclass, replace

import numpy as np

from gwsel.association.ld import GATHERED, pair_r2, rough_r2
from gwsel.association.marginal import association
from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import parallel
from gwsel.solvers.adjustment import Adjustment
from gwsel.solvers.fixed import FixedEffects
from gwsel.solvers.problem import Training, fit_null
from gwsel.stats.significance import normal_deviate
from gwsel.tuning.choice import Choice

# Copies are looked for among this many of the largest effects: roughly, and then over all samples.
_COMPARED = 256
_ROUGH_R2, _COPY_R2 = 0.6, 0.8
# The kinship score has this many markers at most, and holds out each of this many parts of the samples.
_MARKERS, _PARTS = 10_000, 4


@dataclass(frozen=True)
class Scan:
    """Each variant's `beta`, its `error` and the signed normal deviate `z` of its test: (p,), NaN if untested.

    `blocks` (p,) says which of the `backgrounds` it was tested against. Each holds the residual, and a basis that
    adds its scores to that of `covariates`. All have the curvature of the model of covariates alone.
    """

    blocks: np.ndarray
    covariates: Adjustment
    backgrounds: list[Adjustment]
    beta: np.ndarray
    error: np.ndarray
    z: np.ndarray


def scan_against_background(cohort: Cohort, choice: Choice, blocks: np.ndarray) -> Scan:
    """`blocks` (p,) numbers the parts of the genome that are left out in turn."""
    blocks = _keep_copies_together(choice, blocks)
    training, covariates = choice.full, cohort.covariates.to_numpy(np.float64)
    models = [(estimate.variants, estimate.beta) for estimate in choice.step.estimates]
    by_model = _held_out_scores(cohort.matrix, models, choice.validation.folds.held_out, blocks)
    scores = np.stack([by_model, _kinship_scores(training, blocks)], axis=1)
    family, total = training.family, scores.sum(axis=0)

    shared = Adjustment.at(training.fixed, training.null)

    def fit_background(block: int) -> tuple[np.ndarray, Adjustment]:
        # The slopes are fitted, since a penalty shrinks a score and what it leaves would be confounding.
        others = total - scores[block]
        null = fit_null(FixedEffects(np.column_stack([covariates, *others]), family))
        return null.eta, replace(shared, residual=null.residual).beside(others)

    nulls = parallel(fit_background, range(len(scores)))
    beta, error, strength = np.empty((3, len(blocks)))
    for block, (offset, _) in enumerate(nulls):
        variants = np.flatnonzero(blocks == block)
        tests = association(cohort, offset, variants)
        beta[variants], error[variants], strength[variants] = (
            tests[name].to_numpy() for name in ("BETA", "SE", "NEG_LOG10_P")
        )
    z = np.copysign(normal_deviate(-np.log(10) * strength), beta)
    return Scan(blocks, shared, [background for _, background in nulls], beta, error, z)


def _keep_copies_together(choice: Choice, blocks: np.ndarray) -> np.ndarray:
    """A variant mapped to the wrong chromosome would hide a signal or repeat it, so it joins its copy's block.

    A variant with copies on several other chromosomes marks ancestry instead, and stays.
    """
    training, effects = choice.full, np.zeros(len(blocks))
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


def _kinship_scores(training: Training, blocks: np.ndarray) -> np.ndarray:
    """(blocks, n): the trait of other samples, weighted by their likeness to each sample in each block.

    A sparse model may tell populations apart by one marker, which would then look causal. This score uses
    the marginal effects of thousands.
    """
    matrix, parts = training.matrix, np.arange(training.matrix.n_samples) % _PARTS
    markers = np.arange(0, len(blocks), -(-len(blocks) // _MARKERS))
    markers = markers[training.deviations[markers] > 0]
    products = matrix.take(markers).tdot(training.null.residual * (parts != np.arange(_PARTS)[:, None]))
    models = [(markers, effects) for effects in products / training.deviations[markers] ** 2]
    return _held_out_scores(matrix, models, [np.flatnonzero(parts == part) for part in range(_PARTS)], blocks)


def _held_out_scores(
    matrix: Matrix,
    models: list[tuple[np.ndarray, np.ndarray]],
    held_out: list[np.ndarray],
    blocks: np.ndarray,
) -> np.ndarray:
    """(blocks, n): each block's part of each sample's score, by the model (variants, effects) that held it out."""
    scores = np.zeros((blocks.max() + 1, matrix.n_samples))

    def score(fold: int) -> None:
        for start in range(0, len(models[fold][0]), GATHERED):
            variants, effects = (each[start : start + GATHERED] for each in models[fold])
            columns, homes, samples = matrix.gather(variants), blocks[variants], held_out[fold]
            for block in np.unique(homes):
                scores[block, samples] += columns.dot(effects * (homes == block))[samples]

    matrix.hold(np.concatenate([variants for variants, _ in models]))
    parallel(score, range(len(held_out)))
    return scores
