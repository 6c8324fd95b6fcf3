"""The variants that tell of ancestry and relatedness."""

import numpy as np
import pandas as pd

from gwsel.cohort.model import Genotyped
from gwsel.ld.pruning import pruned

LEAST_MAF = 0.05
MOST_CANDIDATES = 200_000


def common_autosomal(cohort: Genotyped, most: int) -> np.ndarray:
    """Up to `most` common variants, evenly spread, in the order of the genome."""
    variants = cohort.variants
    codes, names = pd.factorize(variants.CHROM)
    usable = cohort.chromosome_set.are_autosomes(names)[codes]
    maf = 0.5 - np.abs(0.5 - cohort.matrix.means / 2)
    usable &= maf >= LEAST_MAF
    # An unplaced variant may lie on X, and has no neighbours to be pruned against. An array has no others.
    placed = usable & ~cohort.chromosome_set.on(names, "0")[codes] & (variants.POS.to_numpy() > 0)
    usable = placed if 2 * placed.sum() > usable.sum() else usable
    order = np.lexsort((variants.POS.to_numpy(), codes))
    order = order[usable[order]]
    return order[best_in_runs(maf[order], most)]


def pruned_markers(cohort: Genotyped, seed: int) -> np.ndarray:
    """Common autosomal variants in little LD. General predictors have no order to be neighbours in, so all are kept."""
    if not cohort.matrix.holds_genotypes:
        return np.arange(cohort.matrix.n_variants)
    markers = common_autosomal(cohort, MOST_CANDIDATES)
    return pruned(cohort.matrix, markers, pd.factorize(cohort.variants.CHROM.take(markers))[0], seed)


def best_in_runs(scores: np.ndarray, n_runs: int) -> np.ndarray:
    """Where `ranks_in_runs` would be 0, without its sorting."""
    runs = np.arange(len(scores)) * n_runs // max(len(scores), 1)
    np.maximum.at(highest := np.full(n_runs, -np.inf), runs, scores)
    places = np.flatnonzero(scores == highest[runs])
    return places[np.diff(runs[places], prepend=-1) > 0]


def ranks_in_runs(scores: np.ndarray, n_runs: int) -> np.ndarray:
    """Cut `scores` into runs of equal length, and give each its rank in its run: 0 for the highest."""
    runs = np.arange(len(scores)) * n_runs // max(len(scores), 1)
    ranks = np.empty(len(scores), np.int64)
    ranks[np.lexsort((-scores, runs))] = np.arange(len(scores)) - np.searchsorted(runs, runs)
    return ranks
