"""Each block's part of the samples' out-of-fold scores.

No sample's own trait is in its score, so a test beside the other blocks' parts is valid however they were fitted.
"""

import numpy as np

from gwsel.association.ld import GATHERED, pair_r2, rough_r2
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import parallel
from gwsel.solvers.problem import Training
from gwsel.tuning.curve import Validation

Model = tuple[np.ndarray, np.ndarray]
"""The variants and the effects of one fit."""

# Copies are looked for among this many of the largest effects: roughly, and then over all samples.
_COMPARED = 256
_ROUGH_R2, _COPY_R2 = 0.6, 0.8


def held_out_scores(
    matrix: Matrix, models: list[Model], held_out: list[np.ndarray], blocks: np.ndarray, n_blocks: int
) -> np.ndarray:
    """(n_blocks, n): each block's part of each sample's score, by the model that held it out."""
    scores = np.zeros((n_blocks, matrix.n_samples))

    def score(fold: int) -> None:
        (variants, effects), samples = models[fold], held_out[fold]
        homes = blocks[variants]
        for block in np.unique(homes):
            own = np.flatnonzero(homes == block)
            for part in np.array_split(own, 1 + len(own) // GATHERED):
                scores[block, samples] += matrix.gather(variants[part]).dot(effects[part])[samples]

    matrix.hold(np.unique(np.concatenate([variants for variants, _ in models])))
    parallel(score, range(len(held_out)))
    return scores


def marginal_scores(
    validation: Validation, markers: np.ndarray, blocks: np.ndarray, n_blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of the other folds, weighted by their likeness to each sample at the markers.

    A sparse model may tell populations apart by one marker, which would then look causal. This score uses
    thousands. It comes in parts by block (n_blocks, n), and from each half of the markers alone (2, n).
    """
    full, residuals = validation.full, [each.null.residual for each in validation.trainings[:-1]]
    matrix, places = full.matrix.take(markers), np.arange(len(markers))
    effects = matrix.tdot(np.array(residuals)) / full.deviations[markers] ** 2 / max(len(markers), 1)
    parts, models = 2 * blocks[markers] + (2 * places >= len(markers)), [(places, row) for row in effects]
    scores = held_out_scores(matrix, models, validation.folds.held_out, parts, 2 * n_blocks)
    return scores[::2] + scores[1::2], 2 * scores.reshape(n_blocks, 2, -1).sum(axis=0)


def keep_copies_together(training: Training, models: list[Model], blocks: np.ndarray) -> np.ndarray:
    """A variant mapped to the wrong chromosome would hide a signal or repeat it, so it joins its copy's block.

    A variant with copies on several other chromosomes marks ancestry instead, and stays.
    """
    sizes = np.zeros(len(blocks))
    for variants, effects in models:
        sizes[variants] += np.abs(effects) * training.deviations[variants]
    used = np.flatnonzero(sizes)
    if not len(used):
        return blocks
    largest = used[np.argsort(-sizes[used], kind="stable")[:_COMPARED]]
    homes, moved = blocks[largest], blocks.copy()
    copies = (rough_r2(training.matrix, largest) >= _ROUGH_R2) & (homes != homes[:, None])
    ones, others = np.nonzero(copies)
    copies[ones, others] = pair_r2(training.matrix, largest[ones], largest[others]) >= _COPY_R2
    for index in np.flatnonzero(np.tril(copies).any(axis=1)):
        if len(set(homes[copies[index]])) == 1:
            moved[largest[index]] = moved[largest[copies[index].argmax()]]
    return moved
