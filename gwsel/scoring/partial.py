"""The mean and the variance of the part of a score that a sample has, in people of its ancestry.

A fit measures what this takes in its training samples, and keeps it as OUT.moments.tsv.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gwsel.ld.genome import Genome
from gwsel.scoring.account import own_variances
from gwsel.scoring.apply import Scorer
from gwsel.scoring.sums import Gaps, Sum

if TYPE_CHECKING:
    from gwsel.genotypes.matrix import Matrix

# LD and ancestry are known only roughly, so neither may take a sample's share of the variance below this part of it.
_LEAST_FACTOR = 0.1
_TINY = 1e-12


def moments_table(
    weights: pd.DataFrame, matrix: "Matrix", variants: np.ndarray, beta: np.ndarray, pcs: pd.DataFrame
) -> pd.DataFrame:
    """A row for each of the `weights`, which are `beta` on these `variants` of the matrix.

    VARIANCE is that of the variant's term beyond the components, and COVARIANCE the same with the rest of its
    chromosome. FREQ is its frequency where all components are 0, and it changes with each by the column of that name.
    """
    design, blocks = np.c_[np.ones(len(pcs)), pcs], Genome.of(weights).blocks
    basis, triangle = np.linalg.qr(design)
    variances, covariances, frequencies = *np.zeros((2, len(beta))), np.zeros((len(beta), design.shape[1]))
    for own in _members(blocks):
        columns = matrix.gather(variants[own])
        along = np.array([columns.tdot(np.ascontiguousarray(vector)) for vector in basis.T])
        variances[own] = beta[own] ** 2 * (
            columns.tdot(design[:, 0], power=2) - np.sum(along**2, axis=0)
        ).clip(0)
        score = columns.dot(beta[own])
        if len(own) > 1:
            covariances[own] = beta[own] * columns.tdot(score - basis @ (score @ basis)) - variances[own]
        frequencies[own] = np.linalg.lstsq(triangle, along)[0].T / 2
    frequencies[:, 0] += matrix.means[variants] / 2
    table = weights[["ID"]].assign(VARIANCE=variances / len(pcs), COVARIANCE=covariances / len(pcs))
    return table.join(pd.DataFrame(frequencies, columns=["FREQ", *pcs]))


def _members(blocks: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(blocks == block) for block in np.unique(blocks)]


class PartialScore:
    """What each sample lacks of a fit's score. `z_scores` is ready once the target has added up the `sums`."""

    def __init__(self, scorer: Scorer) -> None:
        model, terms, moments = scorer.model, scorer.terms, scorer.model.moments
        assert model.distribution is not None
        self.scorer, self.distribution = scorer, model.distribution
        # All that depends on ancestry is linear or quadratic in a constant and the components.
        constant = np.eye(1, len(self.distribution.mean))
        copies, self._linked = constant.repeat(len(terms.beta), 0), list[Sum]()
        if moments is None:
            # The variants are taken to be unlinked, and to follow ancestry in proportion to their variance.
            variances = own_variances(model.weights)
            shifts = np.outer(variances / variances.sum(), self.distribution.mean * (1 - constant))
            linked = np.zeros(len(variances))
        else:
            variances, linked = moments.VARIANCE.to_numpy(), moments.COVARIANCE.to_numpy()
            means = 2 * moments[["FREQ", *model.pc_names]].to_numpy()
            shifts = terms.beta[:, None] * (means - terms.mean[:, None] * constant)
            for own in _members(Genome.of(model.weights.variants).blocks):
                self._linked.append(scorer.lacking(_linked_gaps(linked[own]), own))
            if model.weights.has_alleles or scorer.target.holds_genotypes:
                copies = means
        # A variant's variance goes with its heterozygosity. The components have unit variance, which gives its average.
        halves = constant - copies / 2
        usual = np.maximum(np.sum(copies * halves, axis=1), _LEAST_FACTOR * copies[:, 0] * halves[:, 0])
        self._variance, parts = variances.sum() + linked.sum(), np.maximum(variances + linked, variances / 2)
        scales = parts / np.where(usual > 0, usual, np.inf)
        gaps = Gaps(np.c_[variances, parts, shifts], copies, halves * scales[:, None])
        self._whole, self._lacking = gaps.whole(), scorer.lacking(gaps)
        self.sums = [self._lacking, *self._linked]

    def completed(self, pcs: np.ndarray) -> np.ndarray:
        """The scores, with what a sample lacks at the mean of its own ancestry."""
        shifts = self._lacking.total[:, 2 : 3 + pcs.shape[1]]
        return self.scorer.scores[0] + shifts[:, 0] + np.sum(shifts[:, 1:] * pcs, axis=1)

    def z_scores(self, pcs: np.ndarray) -> np.ndarray:
        """Each sample's score among those that people of its ancestry get from the same variants."""
        width, lacking, distribution = pcs.shape[1] + 1, self._lacking.total, self.distribution
        near = np.c_[np.ones(len(pcs)), pcs.clip(*distribution.pc_ranges)]
        lost, whole = (
            np.einsum("...jk,...j,...k", each[..., 2 + width :].reshape(-1, width, width), near, near)
            for each in (lacking, self._whole)
        )
        # The share of the variance that is left: without LD and with it, and then in this ancestry against all.
        plain, usual = (1 - lacking[:, :2] / self._whole[:2]).clip(_TINY).T
        linked = sum(each.total[:, 0] - each.total[:, 1] * each.total[:, 2] for each in self._linked)
        with_ld = np.maximum(1 - (lacking[:, 0] + linked) / self._variance, _LEAST_FACTOR * plain)
        own = (1 - lost / np.where(whole > 0, whole, np.inf)) / usual
        return distribution.z_scores(
            self.completed(pcs), pcs, with_ld * own.clip(_LEAST_FACTOR, 1 / _LEAST_FACTOR)
        )


def _linked_gaps(covariances: np.ndarray) -> Gaps:
    """Three columns, whose sums a, b and c say that the missing variants of a chromosome take away a − b·c by LD.

    Each takes its covariance twice, less the part that it has with other missing ones, which is counted for those too.
    That part is taken to be their share of the other variants' absolute covariances. This is exact for one missing
    variant, for all, and for a group in equal LD, and right on average if calls are missing at random.
    """
    sizes = np.abs(covariances)
    rest = sizes.sum() - sizes
    rates = covariances / np.where(rest > 1e-3 * sizes, rest, np.inf)
    return Gaps.of(2 * covariances + rates * sizes, sizes, rates)
