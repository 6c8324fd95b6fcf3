"""LD pruning, so that no region of the genome makes a principal component of its own."""

import numpy as np

from gwsel.genotypes.composed import among
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.r2 import r2
from gwsel.runtime.resources import parallel

MOST_R2 = 0.2
WINDOW = 128
# Enough to measure an r² near the limit to within 0.025.
_SAMPLES = 1024
_LONGEST_RUN = 8192


def pruned(matrix: Matrix, markers: np.ndarray, chromosomes: np.ndarray, seed: int) -> np.ndarray:
    """Those of the `markers` (k,) that are in little LD with the WINDOW kept before them.

    They are in the order of the genome, and `chromosomes` (k,) has a number for that of each.
    """
    if not len(markers):
        return markers
    drawn = np.sort(np.random.default_rng(seed).permutation(matrix.n_samples)[:_SAMPLES])
    # A task holds one run of variants for the samples drawn, so that its memory is bounded.
    runs = [
        run
        for chromosome in np.split(markers, 1 + np.flatnonzero(np.diff(chromosomes)))
        for run in np.array_split(chromosome, 1 + len(chromosome) // _LONGEST_RUN)
    ]
    return np.concatenate(parallel(lambda run: run[_prune(among(matrix.take(run), drawn))], runs))


def _prune(matrix: Matrix) -> np.ndarray:
    variants = np.arange(matrix.n_variants)
    kept, recent = [], np.zeros((0, matrix.n_samples), np.float32)
    for start in range(0, len(variants), WINDOW):
        block = variants[start : start + WINDOW]
        values = matrix.decode(block, np.float32)
        free = r2(values, recent).max(axis=1, initial=0) <= MOST_R2
        unlinked = r2(values, values) <= MOST_R2
        for place in range(len(block)):
            if free[place]:
                free[place + 1 :] &= unlinked[place, place + 1 :]
        kept.append(block[free])
        recent = np.vstack([recent, values[free]])[-WINDOW:]
    return np.concatenate(kept)
