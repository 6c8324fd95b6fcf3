"""The inflation of the genome-wide test, and the false discovery rate over loci."""

import numpy as np

from gwsel.association.ld import GATHERED
from gwsel.cohort.genome import Genome
from gwsel.genotypes.matrix import Matrix
from gwsel.loci.background import Scan
from gwsel.loci.signals import Signals
from gwsel.runtime.resources import parallel
from gwsel.stats.significance import benjamini_hochberg, genomic_inflation, normal_deviate, normal_log_p

# With fewer variants, or within one region of these base pairs, the median test may well be a signal's.
_LEAST_VARIANTS, _LEAST_SPAN = 100, 10_000_000
_MOST_RETESTED = 25_000


def locus_strength(strength: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The greatest `strength` in each locus, in the order of `np.unique(leads)`."""
    distinct, loci = np.unique(leads, return_inverse=True)
    greatest = np.zeros(len(distinct))
    np.maximum.at(greatest, loci, strength)
    return greatest


def q_values(z: np.ndarray, n_tests: int) -> np.ndarray:
    """For each locus's |z|, the least false discovery rate at which it is a discovery.

    Each false locus has a null variant as its lead, so at a threshold t there are at most `n_tests` · t of them
    on average. That bound is divided by the number of loci that pass, and not of variants.
    """
    return np.minimum(benjamini_hochberg(np.exp(normal_log_p(z)) * n_tests / max(len(z), 1)), 1)


def passing_deviate(z: np.ndarray, n_tests: int, fdr: float) -> float:
    """The |z| that a discovery among `z` needs."""
    count = max(int((q_values(z, n_tests) <= fdr).sum()), 1)
    return float(normal_deviate(np.log(fdr * count / max(n_tests, 1))))


def can_measure_inflation(genome: Genome, z: np.ndarray) -> bool:
    places = genome.coordinates[genome.placed]
    is_region = 2 * len(places) > len(z) and np.ptp(places) < _LEAST_SPAN
    return bool(np.count_nonzero(~np.isnan(z)) >= _LEAST_VARIANTS and not is_region)


def median_inflation(z: np.ndarray) -> float:
    return genomic_inflation(-normal_log_p(np.nanmedian(np.abs(z), keepdims=True)) / np.log(10))


def inflation_beyond(matrix: Matrix, scan: Scan, found: list[Signals], least: float) -> float:
    """λ_GC without the signals of |z| ≥ `least`: their echoes in LD raise the median, but are no confounding."""
    raw = median_inflation(scan.z)
    retested = np.arange(0, len(scan.z), -(-len(scan.z) // _MOST_RETESTED))
    z = scan.z.copy()

    def retest(signals: Signals) -> None:
        strong = signals.entered[signals.strength[signals.entered] >= least]
        if not len(strong):
            return
        block = scan.blocks[signals.variants[0]]
        background, variants = scan.backgrounds[block], retested[scan.blocks[retested] == block]
        # Each signal keeps an effect of the size of noise: removing all of it would deflate its neighbours.
        beta, error = signals.beta[strong], signals.error[strong]
        fitted = matrix.gather(signals.variants[strong]).dot(beta - np.sign(beta) * error * np.sqrt(raw))
        change = background.projected(fitted) * background.curvature
        noise = background.residual @ background.residual / background.curvature.sum()
        for part in np.array_split(variants, 1 + len(variants) // GATHERED):
            z[part] -= matrix.gather(part).tdot(change) * scan.error[part] / noise

    parallel(retest, found)
    return raw * min(median_inflation(z[retested]) / median_inflation(scan.z[retested]), 1)
