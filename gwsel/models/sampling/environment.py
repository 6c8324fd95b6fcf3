"""What relatives share beside their genes. Left out, it would pass for heritability."""

import numpy as np

from gwsel.cohort.relatives import Relatives

# Fewer pairs would neither bias a heritability nor tell how much they share.
_FEWEST_PAIRS, _LARGEST_HOUSEHOLD = 200, 50
# The shares of the environment's variance that a household may have. All are equally likely beforehand.
_SHARES = np.arange(0, 0.9, 0.005)


def households_of(relatives: Relatives | None) -> np.ndarray | None:
    """(n,): a number for each group of relatives, and for each other sample; None if there are few relatives."""
    if relatives is None or len(relatives.pairs) < _FEWEST_PAIRS:
        return None
    return relatives.groups(_LARGEST_HOUSEHOLD)


def draw_shared(
    households: np.ndarray, seen: np.ndarray, errors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(n,): a normal effect for each household, given the `errors` of the samples in the mask `seen`."""
    sizes, sums = np.bincount(households, seen).astype(int), np.bincount(households, errors * seen)
    # Households of one size differ only in their sums, so the likelihood needs one term for each size.
    each_size, ratios = np.arange(sizes.max() + 1), (_SHARES / (1 - _SHARES))[:, None]
    left = errors @ (errors * seen) - ratios / (1 + ratios * each_size) @ np.bincount(sizes, sums**2)
    logs = -(np.log1p(ratios * each_size) @ np.bincount(sizes) + sizes.sum() * np.log(left)) / 2
    drawn = (logs + rng.gumbel(size=len(logs))).argmax()
    noise, shrinks = left[drawn] / rng.chisquare(sizes.sum()), ratios[drawn] / (1 + ratios[drawn] * sizes)
    return (shrinks * sums + np.sqrt(shrinks * noise) * rng.standard_normal(len(sizes)))[households]
