"""What samples share on all chromosomes alike, which tells confounding from the signal of many small effects.

A variant's score is inflated if samples that resemble each other in the trait also resemble each other at that
variant. Causal variants do that to their own region alone. Ancestry and family do it everywhere.
"""

from contextlib import suppress

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.mixed.scores import Model, held_out_scores
from gwsel.options.structure import SECOND_DEGREE
from gwsel.solvers.adjustment import Adjustment, Gram
from gwsel.structure import king
from gwsel.tuning.curve import Validation

# Of independent samples, two unlinked markers have a mean r² of 1/n. This many show an excess of this share.
_GLANCED, _SUSPECT = 256, 0.02
# The halves of the genome must agree by this many standard errors, and by this share of the trait's variance.
_ERRORS, _LEAST_AGREEMENT = 4.0, 0.1


def close_relatives(cohort: Cohort, markers: np.ndarray, adjustment: Adjustment, seed: int) -> Relatives:
    """The cohort's own. If the folds did not need them, they are looked for unless a glance rules them out."""
    n_samples = cohort.matrix.n_samples
    if cohort.relatives is not None:
        return cohort.relatives
    if len(markers) >= 2 * _GLANCED:
        gram = Gram(cohort.matrix, markers[:: len(markers) // (2 * _GLANCED)], adjustment, np.float32).dense()
        squares, half = np.maximum(gram.diagonal(), 1e-12), len(gram) // 2
        r2 = gram[:half, half:] ** 2 / squares[:half, None] / squares[half:]
        if r2.mean() * (n_samples - len(adjustment.basis)) > 1 + _SUSPECT:
            with suppress(king.Undecidable):
                return Relatives(n_samples, *king.search(cohort, SECOND_DEGREE, seed))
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


def is_structured(validation: Validation, models: list[Model], adjustment: Adjustment) -> bool:
    """Whether samples in different folds share the trait by their ancestry, beyond the covariates.

    Then the two halves of the genome predict the same, by their `marginal_models`. Otherwise their scores are
    independent, however heritable the trait is.
    """
    matrix, held_out, markers = validation.full.matrix, validation.folds.held_out, models[0][0]
    halves = np.zeros(matrix.n_variants, np.int64)
    halves[markers[len(markers) // 2 :]] = 1
    scores = held_out_scores(matrix, models, held_out, halves, 2)
    for samples in held_out:
        basis = adjustment.basis[:, samples].T
        scores[:, samples] -= (basis @ np.linalg.lstsq(basis, scores[:, samples].T)[0]).T
    # In this unit the products add up to the trait's sum of squares, each times its structure's eigenvalue squared.
    products = scores.prod(axis=0) / (len(markers) / 2) ** 2
    least = _LEAST_AGREEMENT * adjustment.residual @ adjustment.residual
    return bool(products.sum() > max(least, _ERRORS * np.linalg.norm(products)))
