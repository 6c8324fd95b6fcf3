"""The statistics of a GWAS, variant by variant of a panel, and the scale that puts them beside its LD."""

import logging
from dataclasses import dataclass

import numpy as np

log = logging.getLogger(__name__)

# This share of the variants is taken to have been measured in all samples: if their N is given, or only implied.
_COMPLETE, _COMPLETE_IMPLIED = 0.01, 0.1
# How many of its standard errors a panel's variance may be off by chance.
_CHANCE = 4


@dataclass(frozen=True)
class Gwas:
    """All arrays are (p,), for the variants of a panel and its effect alleles.

    beta, se:  of one unit of the panel's matrix, or NaN where the GWAS lacks the variant.
    n:         each variant's own sample size, if the table has one. For cases and controls it is the effective size.
    freq:      the frequency in the GWAS, if the table has one.
    size:      the largest sample size, if the user gives it.
    is_binary: whether the effects are log odds ratios.
    """

    beta: np.ndarray
    se: np.ndarray
    n: np.ndarray | None = None
    freq: np.ndarray | None = None
    size: float | None = None
    is_binary: bool = False

    def sizes(self, variances: np.ndarray, n_panel: int) -> tuple[np.ndarray, float]:
        """Each variant's sample size (p,) and the whole study's, given the `variances` (p,) in the panel.

        A standard error implies a size. That stands in for one that is not given, and replaces one that is clearly too
        large, as it is for a poorly imputed variant.
        """
        variances = np.where(variances > 0, variances, np.nan)
        implied = 1 / (self.se**2 * variances)
        if self.n is not None and np.isfinite(self.n * implied).any():
            implied *= np.nanmedian(self.n / implied)
            most = implied * (1 + _CHANCE / np.sqrt(n_panel * variances))
            sizes = np.where(np.isnan(self.n), implied, np.minimum(self.n, most))
            return sizes, float(np.nanquantile(sizes, 1 - _COMPLETE))
        # The variances of common variants are the surest.
        whole = np.nanquantile(
            implied[variances >= np.nanmedian(variances + 0 * implied)], 1 - _COMPLETE_IMPLIED
        )
        if (size := self.size) is None:
            size = whole * (4 if self.is_binary else 1)
            unit = "log odds ratios" if self.is_binary else "in standard deviations of the trait"
            log.info(
                "The standard errors imply N = %s, if the effects are %s; or give --n", f"{size:,.0f}", unit
            )
        return implied * (size / whole), float(size)
