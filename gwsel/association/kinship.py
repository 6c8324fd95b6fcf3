"""How the samples are related, by their genotypes alone: in close families, and beyond those."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Genotyped
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure import king
from gwsel.cohort.structure.markers import common_autosomal
from gwsel.cohort.structure.svd import lanczos
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import sums_of_squares
from gwsel.models.adjustment import Adjustment, chunks
from gwsel.models.fixed import inverse_root
from gwsel.runtime.options.structure import SECOND_DEGREE

# With fewer markers, or within one region of these base pairs, LD cannot be told from ancestry.
_LEAST_MARKERS, _LEAST_SPAN = 100, 10_000_000
# Genotypes that vary by this many times what random mating gives are those of haploids or of inbred lines.
_INBRED = 1.5
_GAP = (0.4, 0.6)
# Of independent samples, two unlinked markers have a mean r² of 1/n. This many markers on each side show an excess,
# which counts from this share, and from this many standard errors.
_GLANCED, _LEAST_EXCESS, _ERRORS, _OUTLIER = 256, 0.025, 3.0, 40.0
# Up to this excess, close families are too small for markers to tell which segments their members share.
_SMALL_FAMILIES = 0.5
# A close family has at most this many members, and there are at most this many axes. In a biobank there are fewer of
# both, so that neither takes more than this many values.
_MOST_MEMBERS, _MOST_AXES, _MOST_VALUES = 32, 64, 1 << 21
_LANCZOS_STEPS, _LLOYD_STEPS = 4, 5


def marker_count(n_samples: int) -> int:
    return int(np.clip(n_samples // 2, 1024, 2048))


def axis_count(n_samples: int, n_markers: int) -> int:
    return max(1, min(_MOST_AXES, _MOST_VALUES // n_samples, min(n_samples, n_markers) // 8))


def spread_markers(cohort: Genotyped, most: int) -> np.ndarray:
    """Up to `most` variants that vary, evenly spread and in the order of the genome."""
    if cohort.matrix.holds_genotypes:
        markers = common_autosomal(cohort, most)
    else:
        markers = np.arange(0, cohort.matrix.n_variants, -(-cohort.matrix.n_variants // most))
    return markers[sums_of_squares(cohort.matrix.take(markers)) > 0] if len(markers) else markers


def spans_a_genome(genome: Genome, markers: np.ndarray) -> bool:
    """Whether these variants are many, and more than one region."""
    places = genome.coordinates[markers[genome.placed[markers]]]
    is_region = 2 * len(places) > len(markers) and np.ptp(places) < _LEAST_SPAN
    return len(markers) >= _LEAST_MARKERS and not is_region


def is_inbred(markers: Matrix) -> bool:
    """Such a genome may be short, and yet hardly recombine."""
    if not markers.holds_genotypes or markers.n_variants < _LEAST_MARKERS:
        return False
    expected = markers.means * (1 - markers.means / 2) * (markers.n_samples - markers.n_missing)
    return bool(sums_of_squares(markers).sum() > _INBRED * expected.sum())


def unlinked_halves(homes: np.ndarray) -> np.ndarray:
    """The half, 0 or 1, of markers that lie in the blocks `homes` in the order of the genome. No LD joins the two.

    They are every other block. A single block is cut in two, and a gap between them is in neither: that is 2.
    """
    ranks = np.unique(homes, return_inverse=True)[1]
    return ranks % 2 if ranks.any() else np.array([0, 2, 1])[np.digitize(np.linspace(0, 1, len(homes)), _GAP)]


class Families:
    """Close relatives, in groups that are small enough to invert. Every other sample is a group of its own.

    For each size of group there are the `members` (groups, size), and their genotypes' `correlations`
    (groups, size, size).
    """

    def __init__(self, relatives: Relatives) -> None:
        self.n_samples = n = relatives.n_samples
        groups = relatives.groups(int(np.clip(_MOST_VALUES // (1 + relatives.n_related), 8, _MOST_MEMBERS)))
        sizes = np.bincount(groups)[groups]
        order, places = np.lexsort((groups, sizes)), np.empty(n, np.int64)
        # A pair counts by its degree. What it shares beyond that lies partly on the chromosome that is tested.
        expected = 2 * 2 ** np.log2(relatives.kinship.clip(1e-3, 0.5)).round()
        self.members, self.correlations = [], []
        for size in np.unique(sizes):
            members = order[sizes[order] == size].reshape(-1, size)
            places[members.ravel()] = np.arange(members.size)
            own = (sizes[relatives.pairs[:, 0]] == size) & (np.ptp(groups[relatives.pairs], axis=1) == 0)
            ones, others = places[relatives.pairs[own].T]
            blocks = np.tile(np.eye(size), (len(members), 1, 1))
            for one, other in ((ones, others), (others, ones)):
                blocks[one // size, one % size, other % size] = expected[own]
            # Kinships are estimates, of which the small ones are left out, so they need not be those of any pedigree.
            values, vectors = np.linalg.eigh(blocks)
            self.members.append(members)
            self.correlations.append(vectors * values.clip(0)[:, None] @ vectors.mT)

    def matrix(self, of: Callable[[np.ndarray], np.ndarray]) -> Any:
        """The sparse (n, n) matrix whose blocks are a function `of` the `correlations`."""
        from scipy.sparse import csr_array

        def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
            return np.concatenate(list(parts), axis=None)

        rows = joined(each.repeat(each.shape[1], axis=1) for each in self.members)
        columns = joined(np.tile(each, each.shape[1]) for each in self.members)
        return csr_array((joined(map(of, self.correlations)), (rows, columns)), (self.n_samples,) * 2)

    @property
    def excess(self) -> float:
        """What they add to n times the r² of unlinked markers."""
        return sum(np.vdot(each, each) for each in self.correlations) / self.n_samples - 1


@dataclass(frozen=True, eq=False)
class Kinship:
    """The close `relatives`, and the `markers` that show any wider kinship, in the order of the genome.

    The markers lie in the blocks `homes`, and at the `places` of their cohort. Where the samples share no ancestry
    beyond close families and the covariates, there are none.
    """

    relatives: Relatives
    markers: Matrix | None = None
    homes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    places: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(
        cls,
        cohort: Genotyped,
        relatives: Relatives | None,
        blocks: np.ndarray,
        covariates: Adjustment,
        seed: int,
    ) -> "Kinship":
        """The variants lie in `blocks` (p,). Unknown `relatives` are looked for, unless a glance rules them out."""
        n_samples = cohort.matrix.n_samples
        places = spread_markers(cohort, marker_count(cohort.matrix.n_samples))
        cohort.matrix.hold(places)
        markers, excess = cohort.matrix.take(places), 0.0
        if spans_a_genome(Genome.of(cohort.variants.take(places)), np.arange(len(places))) or is_inbred(
            markers
        ):
            excess = glance(markers, unlinked_halves(blocks[places]), covariates.basis)
        if relatives is None and excess > 0:
            with suppress(king.Undecidable):
                relatives = king.search(cohort, SECOND_DEGREE, seed)
        relatives = relatives or Relatives.none(n_samples)
        if excess > 0 and excess > min(Families(relatives).excess, _SMALL_FAMILIES):
            return cls(relatives, markers, blocks[places], places)
        return cls(relatives)

    def tables(self, cohort: Genotyped) -> dict[str, pd.DataFrame]:
        """OUT.kin_pairs.tsv and OUT.kin_markers.tsv, if they have rows. Neither depends on the trait."""
        ones, others = (
            cohort.samples[["FID", "IID"]].take(side).add_suffix(number).reset_index(drop=True)
            for number, side in zip("12", self.relatives.pairs.T, strict=True)
        )
        markers = cohort.variants.take(self.places)[["CHROM", "POS", "ID"]].reset_index(drop=True)
        tables = {
            "kin_pairs": ones.join(others).assign(KINSHIP=self.relatives.kinship),
            "kin_markers": markers.assign(BLOCK=self.homes),
        }
        return {name: table for name, table in tables.items() if len(table)}

    def axes(self, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What all chromosomes have in common, such as a breed's sire families: (k, n), and their eigenvalues (k,).

        Relatives share an environment by their pedigree, and not by the segments that they happen to have got. So
        the axes come from LD between chromosomes alone, and each sample takes the mean of a cluster of similar ones.
        `scales` (m,) standardise the markers.
        """
        assert self.markers is not None
        markers, n = self.markers, self.markers.n_samples
        parts = self.homes if np.ptp(self.homes) else unlinked_halves(self.homes)
        across, count = np.zeros((len(parts),) * 2), axis_count(n, len(parts))
        for span in chunks(len(parts), n):
            own, later = np.arange(span.start, span.stop), np.arange(span.start, len(parts))
            products = markers.cross(own, later) * scales[own, None] * scales[later] / n
            across[span, span.start :] = products * (parts[own, None] != parts[later])
            across[span.start :, span] = across[span, span.start :].T
        start = np.random.default_rng(0).standard_normal((count + count // 4, len(parts)))
        found = lanczos(lambda vectors: vectors @ across, start, count, _LANCZOS_STEPS)
        axes = markers.dot(found.vectors[:count] * scales)
        return _cluster_means(axes.T, 2 * count).T / axes.std(axis=1, keepdims=True), found.values[
            : len(axes)
        ]


def glance(markers: Matrix, halves: np.ndarray, covariates: np.ndarray) -> float:
    """By how much n times the r² of unlinked markers surely exceeds 1, beyond the `covariates` (c, n)."""
    ones, others = (
        own[:: 1 + len(own) // _GLANCED] for own in (np.flatnonzero(halves == 0), np.flatnonzero(halves == 1))
    )
    both, n = markers.take(np.append(ones, others)), markers.n_samples
    places, basis = np.arange(both.n_variants), inverse_root(covariates @ covariates.T).T @ covariates
    loadings = both.tdot(basis)
    products = np.vstack([both.cross(places[span], places) for span in chunks(len(places), n)])
    squares = products.diagonal().copy()
    products -= loadings.T @ loadings
    squares = np.where(products.diagonal() > 0.01 * squares, products.diagonal(), np.inf)
    r2, first = products**2 / squares / squares[:, None], len(ones)
    # A variant that is mapped to the wrong chromosome is no kinship.
    across = np.minimum(r2[:first, first:], _OUTLIER * np.median(r2[:first, first:]))
    error = np.sqrt(2 * r2[:first, :first].mean() * r2[first:, first:].mean())
    return float((n - len(basis)) * across.mean() - 1 - max(_LEAST_EXCESS, _ERRORS * error))


def _cluster_means(points: np.ndarray, count: int) -> np.ndarray:
    """`points` (n, k), each moved to the centre of its cluster: k-means, from centres that lie far apart."""
    squares, chosen = np.vecdot(points, points), [0]
    distances = np.full(len(points), np.inf)
    for _ in range(count - 1):
        np.minimum(
            distances, squares - 2 * (points @ points[chosen[-1]]) + squares[chosen[-1]], out=distances
        )
        chosen.append(int(distances.argmax()))
    centres = points[chosen]
    for _ in range(_LLOYD_STEPS):
        nearest = (np.vecdot(centres, centres) / 2 - points @ centres.T).argmin(axis=1)
        clusters = np.unique(nearest, return_inverse=True)[1]
        centres = (
            np.array([np.bincount(clusters, each) for each in points.T]).T / np.bincount(clusters)[:, None]
        )
    return centres[clusters]
