"""Who carries how many copies of X, Y and MT. QC, INFO, tests, fits and scores all go by this."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gwsel.genotypes.encode import blanked
from gwsel.genotypes.rows import Rows
from gwsel.io.chromosomes import FEMALE, HUMAN, MALE, ChromosomeSet

# The pseudoautosomal regions of the human X lie outside these positions, in GRCh36 to GRCh38.
_PAR1_END, _PAR2_START = 2_781_479, 154_584_238


@dataclass(frozen=True)
class Ploidy:
    """Masks of the variants on X, Y and MT, and of the samples that are male, female, or counted on Y.

    Every chromosome of a haploid species counts as MT does. `ends` are the variants of X that may be pseudoautosomal.
    """

    x: np.ndarray
    ends: np.ndarray
    y: np.ndarray
    mt: np.ndarray
    males: np.ndarray
    females: np.ndarray
    carriers: np.ndarray

    @classmethod
    def of(
        cls, variants: pd.DataFrame, species: ChromosomeSet, sex: np.ndarray, samples: np.ndarray | slice
    ) -> "Ploidy":
        """`variants` have CHROM and POS. `sex` covers the whole file, and the masks its `samples`."""
        chromosomes, positions = variants.CHROM, variants.POS.to_numpy()
        x, y = (species.on(chromosomes, name) & (not species.is_haploid) for name in ("X", "Y"))
        ends = (
            x & (species == HUMAN) & (positions > 0) & ((positions <= _PAR1_END) | (positions >= _PAR2_START))
        )
        mt = (species.ploidies(chromosomes) == 1) & ~y
        # Where no sex is known, counting only males would drop the whole of Y.
        males = sex[samples] == MALE
        return cls(x, ends, y, mt, males, sex[samples] == FEMALE, males | (not sex.any()))

    def take(self, variants: np.ndarray) -> "Ploidy":
        return replace(self, **{name: getattr(self, name)[variants] for name in ("x", "ends", "y", "mt")})

    def of_carriers(self, rows: Rows) -> Rows:
        """The rows, without the calls on Y that arrays and callers make for samples that have none."""
        return blanked(rows, self.y, ~self.carriers)

    def without_par(self, male_calls: np.ndarray) -> "Ploidy":
        """Take for autosomal those of the `ends` at which males are over half as often heterozygous as diploids.

        Imputation servers call these regions X, and their borders depend on the build. `male_calls` are (ends, 3).
        """
        none, one, two = male_calls.T.astype(float)
        x = self.x.copy()
        x[self.ends] = 4 * one * (none + one + two) <= (2 * none + one) * (2 * two + one)
        return replace(self, x=x)
