"""Each block's part of the samples' out-of-fold scores.

No sample's own trait is in its score, so a test beside the other blocks' parts is valid however they were fitted.
"""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.r2 import GATHERED, pair_r2, rough_r2
from gwsel.models.problem import Training
from gwsel.runtime.resources import parallel
from gwsel.selection.curve import Validation

FoldModel = tuple[np.ndarray, np.ndarray]
"""The variants and the effects of one fold's fit."""

# Copies are looked for among this many of the largest effects: roughly, and then over all samples.
_COMPARED = 256
_ROUGH_R2, _COPY_R2 = 0.6, 0.8
_GAP = (0.4, 0.6)


def held_out_scores(
    matrix: Matrix, models: list[FoldModel], held_out: list[np.ndarray], blocks: np.ndarray, n_blocks: int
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


def unlinked_halves(homes: np.ndarray) -> np.ndarray:
    """The half, 0 or 1, of markers that lie in the blocks `homes` in the order of the genome. No LD joins the two.

    They are every other block. A single block is cut in two, and a gap between them is in neither: that is 2.
    """
    ranks = np.unique(homes, return_inverse=True)[1]
    return ranks % 2 if ranks.any() else np.array([0, 2, 1])[np.digitize(np.linspace(0, 1, len(homes)), _GAP)]


def marginal_scores(
    validation: Validation, markers: np.ndarray, blocks: np.ndarray, n_blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of the other folds, weighted by their likeness to each sample at the markers.

    A sparse model may tell populations apart by one marker, which would then look causal. This score uses
    thousands. It comes in parts by block (n_blocks, n), and from each of the `unlinked_halves` alone (2, n).
    """
    full, residuals = validation.full, [each.null.residual for each in validation.trainings[:-1]]
    matrix, halves = full.matrix.take(markers), unlinked_halves(blocks[markers])
    effects = matrix.tdot(np.array(residuals)) / full.deviations[markers] ** 2
    models, parts = [(np.arange(len(markers)), row) for row in effects], 3 * blocks[markers] + halves
    used, places = np.unique(parts, return_inverse=True)
    scores = held_out_scores(matrix, models, validation.folds.held_out, places, len(used))
    means = (used % 3 == np.arange(2)[:, None]) / np.maximum(np.bincount(halves, minlength=2)[:2, None], 1)
    return (used // 3 == np.arange(n_blocks)[:, None]) @ scores, means @ scores


def keep_copies_together(training: Training, models: list[FoldModel], blocks: np.ndarray) -> np.ndarray:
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
