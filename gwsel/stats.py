"""p-values as natural logarithms, so that none underflows, and their corrections for many tests."""

import numpy as np

# Below this a float no longer has all its digits.
_SMALLEST = 1e-290
_MEDIAN_CHI_SQUARE = 0.45493642311957283
# The standard errors on either side of a 95% interval.
Z_95 = 1.959963984540054


def normal_log_p(z: np.ndarray) -> np.ndarray:
    """The log of the two-sided p-value of `z`."""
    from scipy.special import log_ndtr

    return log_ndtr(-np.abs(z)) + np.log(2)


def normal_neg_log10_p(z: np.ndarray) -> np.ndarray:
    """-log10 of the two-sided p-value of `z`. It is 0, and not -0, where `z` is 0."""
    return np.abs(normal_log_p(z)) / np.log(10)


def normal_deviate(log_p: np.ndarray) -> np.ndarray:
    """The |z| of a two-sided p-value."""
    from scipy.special import ndtri_exp

    return -ndtri_exp(log_p - np.log(2))


def student_log_p(t: np.ndarray, freedom: int | np.ndarray) -> np.ndarray:
    """The log of the two-sided p-value of `t`, with `freedom` degrees of freedom."""
    from scipy.special import betaln, stdtr

    p = 2 * stdtr(freedom, -np.abs(t))
    log_p, far = np.log(np.maximum(p, _SMALLEST)), p < _SMALLEST
    # The incomplete beta function as a series in freedom / t², whose terms shrink a hundredfold out here.
    half = np.broadcast_to(freedom, t.shape)[far] / 2
    ratio = 2 * half / t[far] ** 2
    series = np.ones_like(ratio)
    for k in range(5, -1, -1):
        series = 1 - (k + 0.5) / (half + 1 + k) * ratio * series
    log_p[far] = np.log1p(ratio) / 2 - half * np.log1p(1 / ratio) + np.log(series / half) - betaln(half, 0.5)
    return log_p


def benjamini_hochberg(p: np.ndarray, n_tests: int, n_stronger: int = 0) -> np.ndarray:
    """The least false discovery rate at which each test is a discovery, as far as these `p` tell. A NaN stays NaN.

    They are some of `n_tests`, of which `n_stronger` have a smaller p-value than any here.
    """
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))][::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(p[order] * n_tests / (n_stronger + np.arange(len(order), 0, -1)))
    return np.minimum(adjusted, 1)


def genomic_inflation(neg_log10_p: np.ndarray) -> float:
    """λ_GC: the χ² of the median p-value, over what it is under the null."""
    return float(normal_deviate(-np.log(10) * np.nanmedian(neg_log10_p)) ** 2 / _MEDIAN_CHI_SQUARE)


def median_inflation(z: np.ndarray) -> float:
    """λ_GC of normal deviates."""
    return float(np.nanmedian(np.abs(z)) ** 2 / _MEDIAN_CHI_SQUARE)
