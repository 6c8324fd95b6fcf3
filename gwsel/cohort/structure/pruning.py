"""LD pruning, so that no region of the genome makes a principal component of its own."""

import numpy as np
import pandas as pd

from gwsel.cohort.model import Genotyped
from gwsel.cohort.structure.markers import common_autosomal
from gwsel.genotypes.derived import among
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.r2 import r2
from gwsel.runtime.resources import parallel

MOST_CANDIDATES = 200_000
MOST_R2 = 0.2
WINDOW = 128
# Enough to measure an r² near the limit to within 0.025.
_SAMPLES = 1024
_LONGEST_RUN = 8192


def pruned_markers(cohort: Genotyped, seed: int) -> np.ndarray:
    """Common autosomal variants in the order of the genome, each in little LD with the WINDOW kept before it.

    General predictors have no order in which to be neighbours, so all are kept.
    """
    if not cohort.matrix.holds_genotypes:
        return np.arange(cohort.matrix.n_variants)
    markers = common_autosomal(cohort, MOST_CANDIDATES)
    if not len(markers):
        return markers
    drawn = np.sort(np.random.default_rng(seed).permutation(cohort.matrix.n_samples)[:_SAMPLES])
    chromosomes = pd.factorize(cohort.variants.CHROM.take(markers))[0]
    # A task holds one run of variants for the samples drawn, so that its memory is bounded.
    runs = [
        run
        for chromosome in np.split(markers, 1 + np.flatnonzero(np.diff(chromosomes)))
        for run in np.array_split(chromosome, 1 + len(chromosome) // _LONGEST_RUN)
    ]
    return np.concatenate(parallel(lambda run: run[_prune(among(cohort.matrix.take(run), drawn))], runs))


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
