"""What every analysis starts from."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gwsel.cohort.relatives import Relatives
from gwsel.cohort.subsets import log_exclusions
from gwsel.genotypes.matrix import Matrix
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.runtime.options.registry import FAMILIES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trait:
    """`values` is float64, one an analysed sample: 0 or 1 for a binary trait.

    For survival, `values` is the time, and `event` is 1.0 for an event and 0.0 for a censoring.
    """

    name: str
    family: str
    values: np.ndarray
    event: np.ndarray | None = None

    @property
    def kind(self) -> str:
        """One of quantitative, binary and survival."""
        return FAMILIES[self.family].kind


@dataclass(frozen=True)
class Genotyped:
    """The analysed samples and variants, both in file order.

    samples:    FID, IID (text).
    variants:   CHROM, ID, EFFECT_ALLELE, OTHER_ALLELE, REF (text), POS, ALT_INDEX, FREQ, INFO and PLOIDY.
                `chromosome_set` says what the codes in CHROM mean. FREQ is `matrix.means / 2` before rounding.
    exclusions: {"samples": {reason: count}, "variants": {reason: count}}.
    inputs:     {option name: what was given}, for provenance.
    source_samples, source_variants: the increasing positions of both in the genotype files.
    sex:        1 male, 2 female or 0 unknown, as the genotype files give it.
    dropped:    the tables "dropped_samples" and "dropped_variants", of what QC left out.
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    matrix: Matrix
    exclusions: dict[str, dict[str, int]]
    inputs: dict[str, object]
    source_samples: np.ndarray
    source_variants: np.ndarray
    sex: np.ndarray
    chromosome_set: ChromosomeSet
    dropped: dict[str, pd.DataFrame] = field(default_factory=dict, kw_only=True)

    def report(self) -> None:
        for noun, excluded in self.exclusions.items():
            log_exclusions(noun, excluded)
        log.info("Analysing %s samples and %s variants", f"{len(self.samples):,}", f"{len(self.variants):,}")

    def on(self, *chromosomes: str) -> np.ndarray:
        """Mask of the variants on chromosomes such as "X" and "Y", however the file spells them."""
        return self.chromosome_set.on(self.variants.CHROM, *chromosomes)

    def per_copy(self, variants: np.ndarray | slice) -> np.ndarray:
        """The factor from an effect on the matrix to that of one allele copy. It is 2 where one copy is stored as 2."""
        return 2 / self.variants.PLOIDY.to_numpy()[variants]


@dataclass(frozen=True)
class Cohort(Genotyped):
    """Genotyped samples with a trait.

    covariates: float64 columns named as in OUT.fixed.tsv, without the intercept; of full rank with it.
    weights:    positive sample weights with mean 1.
    relatives:  None if they were not looked for, or could not be told.
    n_pcs:      how many of the last covariates are principal components. `loadings` is their OUT.loadings.tsv.
    families:   a number for each large family, and for each other sample; None if there are none, or none are known.
    """

    trait: Trait
    covariates: pd.DataFrame
    weights: np.ndarray
    relatives: Relatives | None = None
    n_pcs: int = 0
    loadings: pd.DataFrame | None = None
    families: np.ndarray | None = None

    @property
    def components(self) -> np.ndarray:
        """(n, n_pcs)."""
        return self.covariates.iloc[:, self.covariates.shape[1] - self.n_pcs :].to_numpy(float)

    @property
    def given_covariates(self) -> pd.DataFrame:
        """Those that are not the fit's own components."""
        return self.covariates.iloc[:, : self.covariates.shape[1] - self.n_pcs]
