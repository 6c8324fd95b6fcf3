"""Ancestry is what the two halves of the genome agree on.

Components are found in one half, and their variance is measured in the other. Noise and LD, however long its
range, have no more there than any other direction.
"""

import numpy as np

from gwsel.cohort.structure.svd import Standardised, lanczos
from gwsel.genotypes.matrix import Matrix

_STEPS = 5
_STRETCHES = 8


def replicated_variances(
    matrix: Matrix, markers: np.ndarray, weights: np.ndarray, known: np.ndarray, width: int, seed: int
) -> np.ndarray:
    """By how much each leading direction's variance exceeds that of noise, which is 1. The largest comes first.

    `markers` are in the order of the genome. The directions are uncorrelated with the rows of `known` (c, n). The
    search finds at most `width` components of equal variance.
    """
    first, second = (
        Standardised(matrix.take(half), weights, None, np.float32) for half in np.array_split(markers, 2)
    )
    basis = np.linalg.qr((np.vstack([np.ones(matrix.n_samples), known]) * first.roots).T)[0]

    def beyond(vectors: np.ndarray) -> np.ndarray:
        return vectors - vectors @ basis @ basis.T

    start = beyond(first.random(width, seed))
    directions = lanczos(lambda block: beyond(first.multiply(block)), start, 2 * width, _STEPS)[0]
    if not len(directions):
        return np.zeros(0)
    z = second.to_variants(directions) * np.sqrt(weights.sum() - 1)
    z = np.linalg.eigh(z @ z.T)[1].T @ z
    # A region that spans the middle of the genome is in both halves, but not in most stretches.
    stretches = [np.mean(part**2, axis=1) for part in np.array_split(z, _STRETCHES, axis=1)]
    by_chance = (1 + np.sqrt(len(z) / z.shape[1])) ** 2
    return np.sort(np.median(stretches, axis=0))[::-1] - by_chance
