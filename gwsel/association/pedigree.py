"""Whether a cohort has been bred, and its large families. Only the genotypes tell.

People of different ancestry also live differently, so a score must not learn what sets them apart. Between the lines
or the families of a breeder, that is breeding value. No trait can tell the two cases apart, but the design can: people
are not inbred lines, and are little related beyond their few components and their close families.
"""

import numpy as np

from gwsel.association.kinship import glance, is_inbred, spans_a_genome, spread_markers, unlinked_halves
from gwsel.cohort.model import Genotyped
from gwsel.genotypes.composed import among
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.models.adjustment import chunks

# Kinship is counted as the full siblings that would give each sample as much. Families are large from the first of
# these counts on. A pedigree has the second, and no fewer than this share of the samples.
_LARGE, _PEDIGREE, _PEDIGREE_SHARE = 8, 24, 0.001
_MARKERS, _CLUSTERED = 2048, 1536
# The members of a family correlate by this much on average: between cousins and half siblings.
_LEAST_CORRELATION = 0.14
_FEWEST_CLUSTERED, _LARGEST_SHARE = 3, 0.25


class Pedigree:
    """Kinship beyond the `covariates` (n, c), among which are any components of ancestry."""

    def __init__(self, cohort: Genotyped, covariates: np.ndarray) -> None:
        places = spread_markers(cohort, _MARKERS)
        cohort.matrix.hold(places)
        self.markers, variants = cohort.matrix.take(places), cohort.variants.take(places)
        self._basis = np.linalg.qr(np.c_[np.ones(len(covariates)), covariates])[0].T
        genome, is_homozygous = Genome.of(variants), is_inbred(self.markers)
        # The lineages of a haploid are its ancestry.
        self.is_inbred = is_homozygous and bool(np.all(variants.get("PLOIDY", 2) == 2))
        self.siblings = 0.0
        if cohort.matrix.holds_genotypes and (
            is_homozygous or spans_a_genome(genome, np.arange(len(places)))
        ):
            self.siblings = 4 * glance(self.markers, unlinked_halves(genome.blocks), self._basis)

    @property
    def is_bred(self) -> bool:
        return self.is_inbred or self.siblings > max(_PEDIGREE, _PEDIGREE_SHARE * self.markers.n_samples)

    def families(self, seed: int) -> np.ndarray | None:
        """(n,): a number for each large family, and for each other sample; None if families are small.

        Pairs would not do: a sire's offspring chain to those of all others through their dams, and in a short genome
        most of their pairs are missed. So some samples are clustered, and each sample joins the cluster most like it.
        """
        if self.siblings < _LARGE:
            return None
        markers, n = self.markers, self.markers.n_samples
        drawn = np.sort(np.random.default_rng(seed).permutation(n)[:_CLUSTERED])
        loadings = markers.tdot(self._basis).astype(np.float32)
        centres, sizes = _centres(
            among(markers, drawn), loadings.T @ self._basis[:, drawn].astype(np.float32)
        )
        families, best = len(centres) + np.arange(n), np.zeros(n)
        for span in chunks(len(centres), n):
            likeness = markers.dot(centres[span]) - centres[span] @ loadings.T @ self._basis
            # A sample may be as like its dam's few offspring as its sire's many, and then joins the many.
            likeness *= (likeness > _LEAST_CORRELATION / 2) * np.sqrt(sizes[span, None])
            families = np.where(likeness.max(axis=0) > best, span.start + likeness.argmax(axis=0), families)
            best = np.maximum(best, likeness.max(axis=0))
        return np.unique(families, return_inverse=True)[1] if len(centres) else None


def _centres(markers: Matrix, explained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (clusters, m) that give a sample's mean correlation with each cluster of average linkage, and the sizes.

    `explained` (m, samples) is what the covariates hold of the markers.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    values = markers.decode(np.arange(markers.n_variants), np.float32)
    values -= explained
    spreads = values.std(axis=1)
    # A marker that is nearly one of the covariates, or hardly varies here, would only add noise.
    scales = 1 / np.maximum(spreads, spreads.mean() / 2) / np.float32(np.sqrt(len(values)))
    values *= scales[:, None]
    correlations = squareform(values.T @ values, checks=False)
    tree = linkage((most := correlations.max()) - correlations, "average")
    is_cut = (most - tree[:, 2] < _LEAST_CORRELATION) | (tree[:, 3] > _LARGEST_SHARE * markers.n_samples)
    clusters = fcluster(tree, 0.5, "monocrit", monocrit=is_cut.astype(float))
    large = np.flatnonzero((sizes := np.bincount(clusters)) >= _FEWEST_CLUSTERED)
    return np.array([values[:, clusters == each].mean(axis=1) * scales for each in large]), sizes[large]
