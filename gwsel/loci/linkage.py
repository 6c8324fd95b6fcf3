"""Linkage disequilibrium, as the squared correlation of allele counts."""

from dataclasses import dataclass

import numpy as np

from gwsel.cohort.genome import Genome
from gwsel.genotypes.matrix import Matrix

# Variants that one task holds, and genotypes that are decoded at a time.
GATHERED = 4096
_DECODED = 1 << 20
_ROUGH_SAMPLES = 1024
LINKED_R2 = 0.1
# A cohort's reach is the first of these distances, in base pairs, at which the mean r² is below `LINKED_R2`.
_REACHES = (250_000, 500_000, 1_000_000, 1_500_000, 2_000_000, 3_000_000, 4_000_000, 5_000_000)
_PAIRS, _FEWEST_PAIRS = 400, 20
# Two unlinked variants reach 20 times their mean r² about once in 100,000 pairs.
_CHANCE, _MOST_BY_CHANCE = 20, 0.3


@dataclass(frozen=True)
class Linkage:
    """How far LD extends in a cohort, in base pairs, and the r² that unlinked variants reach by chance.

    Both are small in a large outbred cohort, and large among relatives or in a population with few founders.
    """

    reach: int
    chance: float

    @classmethod
    def of(cls, matrix: Matrix, genome: Genome) -> "Linkage":
        count, places = len(genome.order), genome.coordinates[genome.order]
        ranks = np.unique(np.arange(_PAIRS) * count // _PAIRS)

        def mean_r2(firsts: np.ndarray, seconds: np.ndarray) -> float:
            return float(pair_r2(matrix, genome.order[firsts], genome.order[seconds]).mean())

        unlinked = mean_r2(ranks, (ranks + count // 2) % count)
        ranks = ranks[genome.located[genome.order[ranks]]]
        for reach in _REACHES:
            partners = np.minimum(np.searchsorted(places, places[ranks] + reach), count - 1)
            gaps = places[partners] - places[ranks]
            usable = (reach <= gaps) & (gaps <= 2 * reach)
            if (
                usable.sum() < _FEWEST_PAIRS
                or mean_r2(ranks[usable], partners[usable]) - unlinked < LINKED_R2
            ):
                break
        return cls(reach, min(_CHANCE * unlinked, _MOST_BY_CHANCE))


def window_r2(matrix: Matrix, variants: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For each row (j, start, stop) of `windows`, the r² of `variants[j]` with `variants[start:stop]`.

    Rows are left-aligned and padded with 0. Only the variants that the windows name are read.
    """
    out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))

    def task(rows: np.ndarray) -> None:
        centres, starts, stops = windows[rows].T
        others = np.minimum(starts[:, None] + np.arange((stops - starts).max()), stops[:, None] - 1)
        needed = np.union1d(centres, others)
        centres, others = np.searchsorted(needed, centres), np.searchsorted(needed, others)
        columns = matrix.gather(variants[needed])
        products = columns.neighbour_products(np.column_stack([centres, others[:, 0], others[:, -1] + 1]))
        squares = columns.tdot(np.ones(matrix.n_samples), power=2)
        # A variant that does not vary is linked to none.
        squares = np.where(squares > 0, squares, np.inf)
        out[rows, : products.shape[1]] = products**2 / (squares[centres, None] * squares[others])

    filled, threads = np.flatnonzero(windows[:, 2] > windows[:, 1]), matrix.resources.threads
    if len(filled):
        n_tasks = min(len(filled), threads * (1 + out.size // (GATHERED * threads)))
        matrix.resources.map(task, np.array_split(filled, n_tasks))
    return np.minimum(out, 1)


def pair_r2(matrix: Matrix, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    windows = 2 * np.arange(len(ones))[:, None] + [0, 1, 2]
    return window_r2(matrix, np.column_stack([ones, others]).ravel(), windows).ravel()


def rough_r2(matrix: Matrix, variants: np.ndarray) -> np.ndarray:
    """(k, k): the r² of all pairs, over evenly spaced samples; NaN for a variant that is constant among them."""
    step = -(-matrix.n_samples // _ROUGH_SAMPLES)
    batches = np.array_split(variants, min(len(variants), 1 + len(variants) * matrix.n_samples // _DECODED))
    values = matrix.resources.map(lambda batch: matrix.decode(batch, np.float32)[:, ::step].copy(), batches)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.atleast_2d(np.corrcoef(np.vstack(values))) ** 2
