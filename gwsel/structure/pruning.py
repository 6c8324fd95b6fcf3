"""LD pruning, so that no region of the genome makes a principal component of its own."""

import numpy as np
import pandas as pd

from gwsel.association.ld import r2
from gwsel.cohort.model import Cohort
from gwsel.genotypes.encode import recode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import granted, parallel
from gwsel.structure.markers import common_autosomal

MOST_CANDIDATES = 200_000
MOST_R2 = 0.2
WINDOW = 128
# Enough to measure an r² near the limit to within 0.025.
_SAMPLES = 1024


def pruned_markers(cohort: Cohort, seed: int) -> np.ndarray:
    """Increasing positions of common autosomal variants, each in little LD with the WINDOW kept before it.

    General predictors have no order in which to be neighbours, so all are kept.
    """
    if not cohort.matrix.holds_genotypes:
        return np.arange(cohort.matrix.n_variants)
    markers = common_autosomal(cohort, MOST_CANDIDATES)
    if not len(markers):
        return markers
    matrix = cohort.matrix.take(markers)
    if matrix.n_samples > _SAMPLES:
        rows, samples = matrix.packed()
        rows = recode_rows(
            rows, granted(), np.sort(np.random.default_rng(seed).choice(samples, _SAMPLES, replace=False))
        )
        matrix = EncodedMatrix(rows, np.arange(_SAMPLES), matrix.means, np.zeros(len(markers)))
    chromosomes = pd.factorize(cohort.variants.CHROM.take(markers))[0]
    runs = np.split(np.arange(len(markers)), 1 + np.flatnonzero(np.diff(chromosomes)))
    return np.sort(markers[np.concatenate(parallel(lambda run: _prune(matrix, run), runs))])


def _prune(matrix: Matrix, variants: np.ndarray) -> np.ndarray:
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
