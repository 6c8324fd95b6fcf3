"""Which pairs are scanned."""

from dataclasses import dataclass

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix

# Pairs times samples. A core does about 10¹¹ of these a second.
MAX_PRODUCTS = 1e16
# A pair is tested if, without LD, this many samples would carry the minor alleles of both its variants.
LEAST_CARRIERS = 10


def check_size(n_pairs: int, n_samples: int) -> None:
    if n_pairs * n_samples > MAX_PRODUCTS:
        raise InputError(
            f"{n_pairs:,} pairs × {n_samples:,} samples is above the limit of 10¹⁶; "
            "take fewer variants with --extract, --chr or --maf, or give --focus"
        )


@dataclass(frozen=True)
class Pairs:
    """The pairs to scan. Each of the first `n_leading` variants of `order` pairs with later ones, if common enough.

    `shares` has the share of the samples that carry each variant's minor allele, and `places` each variant's base
    pair along the genome, or NaN. Both follow `order`.
    """

    order: np.ndarray
    n_leading: int
    shares: np.ndarray
    places: np.ndarray
    least_share: float
    gap: float

    @classmethod
    def of(cls, cohort: Cohort, focus: np.ndarray | None, gap: float) -> "Pairs":
        """`focus` (p,) marks the variants of which a pair must hold one. `gap` is in base pairs."""
        matrix, variants = cohort.matrix, cohort.variants
        shares, focus = _carrier_shares(matrix), np.ones(len(variants), bool) if focus is None else focus
        places = variants.CHROM.factorize()[0] * 2.0**40 + variants.POS.to_numpy()
        places[(variants.POS <= 0) | (variants.CHROM == "0")] = np.nan
        # With like frequencies together, whole blocks of rare pairs are skipped.
        order = np.lexsort((-shares, ~focus))
        least = LEAST_CARRIERS / matrix.n_samples
        return cls(order, int(focus.sum()), shares[order], places[order], least, min(gap, 2.0**39))

    def count(self) -> int:
        """The number of pairs that are common enough, including those that are too close together."""
        leading, others = self.shares[: self.n_leading], self.shares[self.n_leading :]
        among, beyond = (
            (-each).searchsorted(-self.least_share / leading, "right") for each in (leading, others)
        )
        return int(np.maximum(among - np.arange(1, len(leading) + 1), 0).sum() + beyond.sum())

    def partners(self, block: np.ndarray) -> np.ndarray:
        """The positions that pair with any of the increasing positions `block`."""
        later = self.shares[block[0] + 1 :]
        return block[0] + 1 + np.flatnonzero(later >= self.least_share / self.shares[block].max())

    def includes(self, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
        is_near = np.abs(self.places[ones] - self.places[others]) < self.gap
        return (ones < others) & (self.shares[others] >= self.least_share / self.shares[ones]) & ~is_near


def _carrier_shares(matrix: Matrix) -> np.ndarray:
    """(p,): the share of samples with a minor allele, under Hardy–Weinberg equilibrium."""
    if not matrix.holds_genotypes:
        # Other predictors have no alleles. (Σx²)² / Σx⁴ counts the samples that carry a column.
        parts = np.array_split(np.arange(matrix.n_variants), 1 + (matrix.n_variants * matrix.n_samples >> 20))
        squares = (matrix.decode(part) ** 2 for part in parts)
        return np.concatenate([each.mean(axis=1) ** 2 / (each**2).mean(axis=1) for each in squares])
    return 1 - np.maximum(matrix.means / 2, 1 - matrix.means / 2) ** 2
