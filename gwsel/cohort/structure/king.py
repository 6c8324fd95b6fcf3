"""The search for relatives: count opposite homozygotes in all pairs, then run KING-robust on the few that pass."""

import logging
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gwsel.cohort.model import Genotyped
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure.markers import common_autosomal, ranks_in_runs
from gwsel.genotypes.counts import HARD_CALL_DISTANCE, count_calls
from gwsel.genotypes.encode import block_of, hard_calls
from gwsel.genotypes.rows import Rows
from gwsel.kernels import kinship as kernels
from gwsel.kernels.encoding import SLACK, Encoding
from gwsel.kernels.kinship import PLACES, SCREEN_WORDS, TILE, WORD
from gwsel.kernels.products import aligned_zeros
from gwsel.runtime.resources import granted, parallel

log = logging.getLogger(__name__)

MOST_MARKERS, LEAST_MARKERS = 8192, 500
# Each sample keeps its closest relatives only, so that memory is linear even if all are related.
MOST_PARTNERS = 64
_SCREEN = SCREEN_WORDS * WORD
# How many standard deviations a pair at the cut-off lies below the limits of the two screens.
_MARGINS = (1.5, 3.0)
_FALSE_PAIRS_A_SAMPLE = 0.01
# The cut-off is raised at most to the first degree's boundary, which must be this many standard errors.
_FIRST_DEGREE, _LEAST_ERRORS = 0.177, 2.5
_FEW_HETEROZYGOTES = 0.75  # as a share of the usual count
_NULL_PAIRS = 1000
_STRIPE = 256


class Undecidable(Exception):
    """The genotypes cannot tell relatives from others."""


@dataclass(frozen=True)
class Panel:
    """Markers as the kernels' `planes`. They come in runs that each span the genome, the most telling first.

    opposite: (markers,) the chance that two unrelated samples of one population are opposite homozygotes.
    early:    (markers,) whether the marker is in the first half of the genome.
    """

    planes: np.ndarray
    opposite: np.ndarray
    early: np.ndarray

    @classmethod
    def of(cls, cohort: Genotyped) -> "Panel":
        matrix = cohort.matrix
        if not matrix.holds_genotypes:
            raise Undecidable("the predictors are not genotypes")
        # At two bits a call, the panel takes up to a quarter of the memory budget.
        most = int(np.clip(granted().memory // matrix.n_samples, 2 * _SCREEN, MOST_MARKERS))
        markers = common_autosomal(cohort, most)
        if len(markers) >= LEAST_MARKERS:
            rows, samples = matrix.take(markers).packed()
            counts = count_calls(rows, samples)
            none, one, two = counts.T / matrix.n_samples
            # The two agree in Hardy–Weinberg equilibrium. Structure raises the first, and errors the second.
            opposite = np.minimum(2 * none * two, one**2 / 2)
            order = np.argsort(ranks_in_runs(opposite, _SCREEN), kind="stable")
            return cls(_planes(rows.take(order), samples), opposite[order], order < len(order) // 2)
        raise Undecidable(f"it needs {LEAST_MARKERS} common autosomal variants, and there are {len(markers)}")

    def noise(self, seed: int) -> tuple[float, float]:
        """A usual pair's standard error of kinship, and its count of heterozygotes.

        The two halves of the genome differ by chance alone, whatever a pair's ancestry, and LD adds to it.
        """
        rng, n = np.random.default_rng(seed), len(self.planes)
        first = rng.integers(n, size=_NULL_PAIRS)
        planes = self.planes[np.concatenate([first, (first + rng.integers(1, n, _NULL_PAIRS)) % n])]
        bits = np.pad(self.early, (0, planes.shape[2] * WORD - len(self.early)))
        early = np.packbits(bits, bitorder="little").view(np.uint64)
        (one, hets), (other, more_hets) = (
            np.array([kernels.king(half, pair, _NULL_PAIRS + pair) for pair in range(_NULL_PAIRS)]).T
            for half in (planes & early, planes & ~early)
        )
        known = (hets > 0) & (more_hets > 0)
        if known.mean() < 0.25:
            raise Undecidable("most samples have no heterozygous calls")
        error = np.median(np.abs(one[known] - other[known])) / 2 / NormalDist().inv_cdf(0.75)
        return float(error), float(np.median((hets + more_hets)[known]))


def find_relatives(cohort: Genotyped, cutoff: float, seed: int) -> Relatives | None:
    """Search the genotypes. None if they cannot tell."""
    try:
        return search(cohort, cutoff, seed)
    except Undecidable as reason:
        log.info("No search for relatives: %s; --kinship can list them", reason)
        return None


def search(cohort: Genotyped, cutoff: float, seed: int, first: int | None = None) -> Relatives:
    """The related pairs. The cut-off is raised if pairs would reach it by chance.

    A pair may be missed unless one of its samples is among the first `first`.
    """
    panel = Panel.of(cohort)
    error, hets = panel.noise(seed)
    if _LEAST_ERRORS * error > max(cutoff, _FIRST_DEGREE):
        raise Undecidable("the variants cover too little of the genome to tell relatives from others")
    errors = -NormalDist().inv_cdf(2 * _FALSE_PAIRS_A_SAMPLE / len(panel.planes))
    beyond_chance = min(errors * error, _FIRST_DEGREE)
    if round(beyond_chance, 3) > cutoff:
        cutoff = round(beyond_chance, 3)
        log.info("Kinship has a standard error of %.2g here, so its cut-off is raised to %g", error, cutoff)
    # A pair with many missing calls has a larger error, and must clear it by as much.
    least = (cutoff, beyond_chance * np.sqrt(_FEW_HETEROZYGOTES * hets))
    return Relatives(len(panel.planes), *_close_pairs(panel, least, first or len(panel.planes)), cutoff)


def _close_pairs(panel: Panel, least: tuple[float, float], first: int) -> tuple[np.ndarray, np.ndarray]:
    # Opposite homozygotes occur only where a pair shares no haplotype. Among outbred pairs of a given kinship, that
    # part of the genome is largest for those who are related through both parents.
    unshared = (1 - 2 * least[0]) ** 2
    expected = [unshared * panel.opposite[:count].sum() for count in (_SCREEN, 2 * _SCREEN)]
    limits = tuple(
        int(mean + margin * np.sqrt(mean)) for mean, margin in zip(expected, _MARGINS, strict=True)
    )
    n_samples = len(panel.planes)
    tiles = aligned_zeros((-(-n_samples // TILE), PLACES, TILE // WORD), np.uint64)
    parallel(lambda index: kernels.fill_tile(panel.planes, index * TILE, tiles[index]), range(len(tiles)))

    def stripe(start: int) -> tuple[np.ndarray, np.ndarray]:
        shape = min(_STRIPE, n_samples - start), MOST_PARTNERS
        partners, kinships = np.zeros(shape, np.int64), np.zeros(shape)
        kernels.search_pairs(panel.planes, tiles, start, limits, least, partners, kinships)
        found = kinships.nonzero()
        return np.column_stack([start + found[0], partners[found]]), kinships[found]

    pairs, kinships = zip(*parallel(stripe, range(0, first, _STRIPE)), strict=True)
    return np.concatenate(pairs), np.concatenate(kinships)


def _planes(rows: Rows, samples: np.ndarray) -> np.ndarray:
    n_words = -(-len(rows) // WORD)
    planes = np.zeros((len(samples), 2, max(n_words, SCREEN_WORDS)), np.uint64)
    slots = np.full(rows.n_samples, -1)
    slots[samples] = np.arange(len(samples))

    def fill(words: np.ndarray) -> None:
        for word in words:
            block = rows.fetch(slice(word * WORD, (word + 1) * WORD))
            if rows.encoding is Encoding.DOSAGES:
                calls, _ = hard_calls(block, rows.n_samples, HARD_CALL_DISTANCE)
                block = block_of(np.pad(calls, ((0, 0), (0, SLACK))))
            kernels.transpose_calls(block.addresses, slots, word, planes)

    parallel(fill, np.array_split(np.arange(n_words), granted().threads))
    return planes
