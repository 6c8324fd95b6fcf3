"""Whether a GWAS has seen some of a cohort's samples, from the statistics of both.

Shared samples make the errors of the two studies correlate, and shared genetics their signals. Two variants in
strong LD have nearly the same signal, so the difference between their statistics is nearly all error.
"""

from typing import NamedTuple

import numpy as np

from gwsel.association.marginal import association
from gwsel.cohort.model import Cohort
from gwsel.ld.genome import Genome
from gwsel.runtime.resources import parallel

_STRETCH, _MOST_STRETCHES, _N_BLOCKS = 64, 3000, 50
_WEAKEST_R2, _STRONGEST_R2 = 0.75, 0.995
# In human panels, a pair's difference has at most this many times 1 − r² of the signal of its sum.
_LEAK = 2.0
# A wrong allele makes a huge difference, which must not decide.
_LARGEST_DIFFERENCE = 3.0


class Overlap(NamedTuple):
    """The least `correlation` of the errors that the data show, and its standard `error`.

    For one trait it is the number of shared samples over the root of the product of the two sizes.
    """

    correlation: float
    error: float


def overlap(cohort: Cohort, theirs: np.ndarray) -> Overlap | None:
    """`theirs` (p,) has the GWAS's z for the cohort's effect alleles, or NaN. None if too few variants are linked."""
    order = Genome.of(cohort.variants).order
    pairs, r = _linked_pairs(cohort, order[~np.isnan(theirs[order])])
    if len(r) < 2 * _N_BLOCKS:
        return None
    variants, places = np.unique(pairs, return_inverse=True)
    tests = association(cohort, variants=variants)
    ours = np.nan_to_num(tests.BETA / tests.SE)[places].reshape(pairs.shape)
    one, other = np.array([ours, theirs[pairs]]).transpose(2, 0, 1)
    other *= np.sign(r)
    differences = ((one - other) / np.sqrt(2 - 2 * abs(r))).clip(-_LARGEST_DIFFERENCE, _LARGEST_DIFFERENCE)
    shared = differences.prod(axis=0)
    leaks = _LEAK * (1 - r**2) * (one + other).prod(axis=0) / (2 + 2 * abs(r))
    error = np.std([block.mean() for block in np.array_split(shared, _N_BLOCKS)], ddof=1) / np.sqrt(_N_BLOCKS)
    return Overlap(float(abs(shared.mean()) - abs(leaks.mean())), float(error))


def _linked_pairs(cohort: Cohort, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(k, 2) pairs among `variants`, which are in the order of the genome, and their correlations (k,)."""

    def within(start: int) -> tuple[np.ndarray, np.ndarray]:
        own = variants[start : start + _STRETCH]
        gram = cohort.matrix.thinned_cross(own, own)
        scales = np.where(gram.diagonal() > 0, gram.diagonal(), np.inf) ** -0.5
        r = np.tril(gram * scales * scales[:, None], -1)
        r[r**2 > _STRONGEST_R2] = 0
        partners = abs(r).argmax(axis=1)
        r = r[np.arange(len(own)), partners]
        return np.c_[own, own[partners]][linked := r**2 >= _WEAKEST_R2], r[linked]

    step = max(_STRETCH, len(variants) // _MOST_STRETCHES)
    pairs, r = zip(*parallel(within, range(0, len(variants), step)), (np.empty((0, 2), int), []), strict=True)
    return np.concatenate(pairs), np.concatenate(r)
