"""The statistics of a GWAS, variant by variant of a panel, and the scale that puts them beside its LD."""

import logging
from dataclasses import dataclass

import numpy as np

log = logging.getLogger(__name__)

# This share of the variants is taken to have been measured in all samples: if their N is given, or only implied.
_COMPLETE, _COMPLETE_IMPLIED = 0.01, 0.1
# How many of its standard errors a panel's variance may be off by chance.
_CHANCE = 4
# Drift is measured on variants of at least this frequency, which imputation seldom blurs, if there are so many.
_COMMON, _FEWEST_COMMON = 0.1, 1000
# A frequency is another variant's at this χ². If more than this share are, the column means something else.
_OTHER_FREQUENCY, _MOST_OTHER = 30, 0.05


@dataclass(frozen=True)
class Gwas:
    """All arrays are (p,), for the variants of a panel and its effect alleles.

    beta, se:  of one unit of the panel's matrix, or NaN where the GWAS lacks the variant.
    n:         each variant's own sample size, if the table has one. It may be the effective size.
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

    @property
    def lacks_size(self) -> bool:
        return self.n is None and self.size is None

    def sizes(self, frequencies: np.ndarray, variances: np.ndarray, n_panel: int) -> tuple[np.ndarray, float]:
        """Each variant's sample size (p,) and the whole study's, given its frequency and variance in the panel.

        A standard error implies a size. That stands in for one that is not given, and replaces one that is clearly too
        large: that of a poorly imputed variant, or the sum of unequal numbers of cases and controls.
        """
        variances = np.where(variances > 0, variances, np.nan)
        implied = 1 / (self.se**2 * variances)
        if self.is_binary:
            implied *= 4 / self._gains(frequencies, implied)
        if self.n is not None and np.isfinite(self.n * implied).any():
            implied *= (ratio := np.nanmedian(self.n / implied))
            most = implied * (1 + _CHANCE / np.sqrt(n_panel * variances))
            sizes = np.where(np.isnan(self.n), implied, np.minimum(self.n, most))
            if self.is_binary and self.size is None:
                sizes /= max(ratio, 1)
            return sizes, float(np.nanquantile(sizes, 1 - _COMPLETE))
        # The variances of common variants are the surest.
        whole = np.nanquantile(
            implied[variances >= np.nanmedian(variances + 0 * implied)], 1 - _COMPLETE_IMPLIED
        )
        if (size := self.size) is None:
            size, unit = whole, "log odds ratios" if self.is_binary else "in standard deviations of the trait"
            log.info(
                "The standard errors imply N = %s, if the effects are %s; or give --n", f"{size:,.0f}", unit
            )
        return implied * (size / whole), float(size)

    def _gains(self, frequencies: np.ndarray, implied: np.ndarray) -> np.ndarray:
        """(p,): how far each odds ratio has raised its `implied` size, by the variance of the variant in the cases.

        That counts the more the rarer they are, and not at all in a score test, so its power is learnt.
        """
        beta = np.nan_to_num(self.beta).clip(-3, 3)
        logs = beta - 2 * np.log1p(frequencies * np.expm1(beta))
        weights = np.where(np.isfinite(implied), frequencies * (1 - frequencies), 0)
        offsets = np.nan_to_num(np.log(implied / np.nanmedian(implied)))
        return np.exp(logs * np.clip(weights * logs @ offsets / (weights * logs @ logs + 1e-12), -1, 1))

    def drift(self, frequencies: np.ndarray, variances: np.ndarray, n_panel: int) -> float:
        """A lower bound on Fst between the study and a panel of these `frequencies` and `variances` (p,).

        A standard error implies a variance, which drift changes the more the further a frequency is from a half.
        Unequal samples change all alike. So this needs neither N nor the table's frequencies, which are often
        those of another panel.
        """
        common = np.flatnonzero((np.abs(frequencies - 0.5) < 0.5 - _COMMON) & (self.se * variances > 0))
        if len(common) < _FEWEST_COMMON:
            return 0.0
        logs = np.log(self.se[common] ** 2 * variances[common])
        squares, levers = (logs - np.median(logs)) ** 2, 1 / (frequencies * (1 - frequencies))[common]
        squares, levers = np.minimum(squares, np.quantile(squares, 0.999)), levers - levers.mean()
        total = max(levers @ levers, 1)
        error = np.linalg.norm(levers * (squares - squares.mean())) / total
        return float(max(levers @ squares / total - 2 * error - 1 / (2 * n_panel), 0) / 2)

    def has_other_frequency(self, frequencies: np.ndarray, error: float) -> np.ndarray:
        """(p,): where the study's frequency is not the panel's, whose `error` is about 1 / its samples."""
        own = frequencies if self.freq is None else self.freq
        middle = (own + frequencies) / 2
        is_other = (own - frequencies) ** 2 > _OTHER_FREQUENCY * (error + 0.005) * middle * (1 - middle)
        return is_other & (is_other.sum() <= _MOST_OTHER * np.isfinite(own).sum())
