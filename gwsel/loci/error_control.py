"""Which loci are discoveries: by their false discovery rate, or by genome-wide significance."""

import numpy as np

from gwsel.stats import benjamini_hochberg, normal_deviate, normal_log_p

GENOME_WIDE = 5e-8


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
    return benjamini_hochberg(np.exp(normal_log_p(z)), n_tests)


def passing_deviate(z: np.ndarray, n_tests: int, fdr: float | None) -> float:
    """The |z| that a discovery among `z` needs. Without an `fdr`, it is that of genome-wide significance."""
    if fdr is None:
        return float(normal_deviate(np.log(GENOME_WIDE)))
    count = max(int((q_values(z, n_tests) <= fdr).sum()), 1)
    return float(normal_deviate(np.log(fdr * count / max(n_tests, 1))))
