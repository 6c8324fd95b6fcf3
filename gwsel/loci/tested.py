"""All that loci and credible sets are found from: the tests of some variants, and their LD."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gwsel.association.background import Background
from gwsel.caching import cached_property
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import Linkage
from gwsel.stats import normal_deviate


@dataclass(frozen=True, eq=False)
class Tested:
    """Any m variants, in any order: a whole genome, or some stretches of one.

    variants:  CHROM, POS, ID, EFFECT_ALLELE, OTHER_ALLELE and FREQ, and PLOIDY unless all are diploid.
    matrix:    their genotypes, which give the LD.
    beta:      (m,) the effect of one unit of the matrix, or NaN without a test.
    strength:  (m,) −log10 P.
    blocks:    (m,) the block of the `background` that each was tested against.
    inflation: what small effects all over the genome multiply a χ² by. Stretches must give it, and only they.
    share:     how much of the stretches is here, if their weakest variants were left out.
    filled:    the variants whose missing calls were filled in after their tests.
    """

    variants: pd.DataFrame
    matrix: Matrix
    beta: np.ndarray
    strength: np.ndarray
    background: Background
    blocks: np.ndarray
    linkage: Linkage
    inflation: float | None = None
    share: float = 1.0
    filled: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def has_gaps(self) -> bool:
        return self.inflation is not None

    @cached_property
    def genome(self) -> Genome:
        return Genome.of(self.variants)

    @cached_property
    def z(self) -> np.ndarray:
        """(m,): the signed normal deviates of the p-values."""
        return np.copysign(normal_deviate(-np.log(10) * self.strength), self.beta)

    @cached_property
    def n_tests(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.z)))

    def per_copy(self, variants: np.ndarray) -> np.ndarray:
        """The factor from an effect on the matrix to that of one allele copy."""
        return 2 / np.asarray(self.variants.take(variants).get("PLOIDY", 2))
