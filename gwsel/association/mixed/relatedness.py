"""What samples share on all chromosomes alike, which tells confounding from the signal of many small effects.

A variant's score is inflated if samples that resemble each other in the trait also resemble each other at that
variant. Causal variants do that to their own region alone. Ancestry and family do it everywhere.
"""

from contextlib import suppress

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure import king
from gwsel.ld.r2 import cross_r2
from gwsel.models.adjustment import Adjustment
from gwsel.runtime.options.structure import SECOND_DEGREE

# Of independent samples, two unlinked markers have a mean r² of 1/n. This many show an excess of this share.
_GLANCED, _SUSPECT = 256, 0.02
# The halves of the genome must agree by this many standard errors, and by this share of the trait's variance.
_ERRORS, _LEAST_AGREEMENT = 4.0, 0.1


def close_relatives(cohort: Cohort, markers: np.ndarray, halves: np.ndarray, seed: int) -> Relatives:
    """The cohort's own. If the folds did not need them, they are looked for unless a glance rules them out.

    `halves` are the `unlinked_halves` of the `markers`.
    """
    matrix, n_samples = cohort.matrix, cohort.matrix.n_samples
    if cohort.relatives is not None:
        return cohort.relatives
    if len(markers) >= king.LEAST_MARKERS:
        ones, others = (
            own[:: 1 + len(own) // _GLANCED] for own in (markers[halves == 0], markers[halves == 1])
        )
        if cross_r2(matrix, ones, others).mean() * n_samples > 1 + _SUSPECT:
            with suppress(king.Undecidable):
                return king.search(cohort, SECOND_DEGREE, seed)
    return Relatives(n_samples, np.zeros((0, 2), np.int64), np.zeros(0), SECOND_DEGREE)


def among_relatives(relatives: Relatives, vectors: np.ndarray) -> np.ndarray:
    """(c, n): for each sample the sum over its relatives, weighted by the correlation of their genotypes."""
    ones, others = np.vstack([relatives.pairs, relatives.pairs[:, ::-1]]).T
    correlations = 2 * np.tile(relatives.kinship, 2)
    return np.array([np.bincount(ones, correlations * row[others], len(row)) for row in vectors], np.float64)


def excess_among(relatives: Relatives, residual: np.ndarray) -> float:
    """The variance of a null variant's score, over what it would be if the samples were unrelated."""
    shared = residual @ among_relatives(relatives, residual[None])[0]
    return 1 + float(shared / (residual @ residual)) if shared > 0 else 1.0


def is_structured(halves: np.ndarray, held_out: list[np.ndarray], adjustment: Adjustment) -> bool:
    """Whether samples in different folds share the trait by their ancestry, beyond the covariates.

    Then the `marginal_scores` of the two `halves` (2, n) of the genome agree. Otherwise they are independent,
    however heritable the trait is.
    """
    products = np.empty(halves.shape[1])
    for samples in held_out:
        basis, scores = adjustment.basis[:, samples].T, halves[:, samples].T
        products[samples] = (scores - basis @ np.linalg.lstsq(basis, scores)[0]).prod(axis=1)
    least = _LEAST_AGREEMENT * adjustment.residual @ adjustment.residual
    return bool(products.sum() > max(least, _ERRORS * np.linalg.norm(products)))
