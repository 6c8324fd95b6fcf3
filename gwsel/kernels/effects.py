"""One effect of a region's fine-mapping, given the others. All is in units of z, as in `gwsel.loci.effects`."""

import numba
import numpy as np

from gwsel.kernels.jit import inner, kernel

_MOST_STEPS = 20
# Less than this share of the trait's variance, or of a variant's, is taken for rounding.
LEAST_LEFT = 0.02
# The library's log and exp take one number at a time. Series of so many terms run in vector registers, and are right
# to eleven digits: that of the log up to this share.
_TERMS, _SMALL = 9, 0.05


@numba.njit(inline="always")
def _exp(x: float) -> float:
    """For x ≤ 0."""
    x = max(x, -700.0)
    twos = np.rint(x / np.log(2))
    rest, total = x - twos * np.log(2), 1.0
    for term in range(_TERMS, 0, -1):
        total = 1 + total * (rest / term)
    return total * np.int64((np.int64(twos) + 1023) << 52).view(np.float64)


@kernel
def likelihood_ratios(squares: np.ndarray, n_samples: int) -> np.ndarray:
    """From the `squares` of linear deviates: the χ² once each has left the variance of normal errors."""
    ratios = np.empty(len(squares))
    for j in range(len(squares)):
        share, total = squares[j] / n_samples, 0.0
        for term in range(_TERMS, 0, -1):
            total = 1 / term + total * share
        ratios[j] = squares[j] * total
    for j in range(len(squares)):
        if squares[j] > _SMALL * n_samples:
            ratios[j] = -n_samples * np.log1p(-min(squares[j] / n_samples, 1 - 1e-9))
    return ratios


@kernel
def leave(
    z: np.ndarray, means: np.ndarray, fitted: np.ndarray, shrinkages: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """What effects leave when their sizes are fitted: of the deviates `z` (m,), and of their variances.

    Each effect has its posterior mean in `means` (k, m), and what that adds to the deviates in `fitted`. The third
    result is the χ² that they explain.
    """
    count, left, free, explained = len(means), z.copy(), np.ones(len(z)), 0.0
    gram, pulls, rows, factors = np.empty((count, count)), np.empty(count), fitted.copy(), np.empty(count)
    for one in range(count):
        pulls[one] = inner(means[one], z)
        for other in range(one + 1):
            gram[one, other] = inner(means[one], fitted[other])
        gram[one, one] /= shrinkages[one]
    # Each effect in turn is taken out of the later ones.
    for one in range(count):
        factors[one] = pulls[one] / gram[one, one]
        for j in range(len(z)):
            left[j] -= factors[one] * rows[one, j]
            free[j] -= rows[one, j] * rows[one, j] / gram[one, one]
        for later in range(one + 1, count):
            share = gram[later, one] / gram[one, one]
            pulls[later] -= share * pulls[one]
            for other in range(one + 1, later + 1):
                gram[later, other] -= share * gram[other, one]
            for j in range(len(z)):
                rows[later, j] -= share * rows[one, j]
    for one in range(count - 1, -1, -1):
        for later in range(one + 1, count):
            factors[one] -= gram[later, one] / gram[one, one] * factors[later]
        explained += factors[one] * (inner(means[one], z) + inner(means[one], left))
    for j in range(len(z)):
        free[j] = max(free[j], LEAST_LEFT)
    return left, free, explained


@kernel
def single_effect(
    left: np.ndarray,
    free: np.ndarray,
    trust: np.ndarray,
    noise: float,
    n_samples: int,
    odds: float,
    start: float,
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """One more effect on what others `leave`, with the share `noise` of the trait. Each variant has the prior `odds`.

    The prior's variance is the likeliest one, and the search for it begins at `start` unless that is 0. The results
    are each variant's probability and posterior mean, that variance, and the log of the Bayes factor.
    """
    squares, factors, largest = np.empty(len(left)), np.empty(len(left)), 0.0
    for j in range(len(left)):
        squares[j] = left[j] * left[j] / (free[j] * noise)
    squares = likelihood_ratios(squares, n_samples)
    for j in range(len(left)):
        squares[j] *= trust[j] * trust[j]
        largest = max(largest, squares[j])
    better = start if start else largest
    for _ in range(_MOST_STEPS):
        variance, shrink, total = better, better / (1 + better), 0.0
        for j in range(len(left)):
            factors[j] = _exp(shrink / 2 * (squares[j] - largest))
            total += factors[j]
        # The likelihood is highest where the prior expects the χ² that the posterior does.
        better = max(inner(factors, squares) / total - 1, 0.0)
        if abs(better - variance) <= 0.01 * variance:
            break
    log_unit = (shrink * largest - np.log1p(variance)) / 2
    log_total = np.logaddexp(-np.log(odds), log_unit + np.log(total))
    mean, scale = np.empty(len(left)), np.exp(log_unit - log_total)
    for j in range(len(left)):
        factors[j] *= scale
        # Products pass over zeros.
        mean[j] = shrink * left[j] / free[j] * factors[j] if factors[j] > 1e-7 else 0.0
    return factors, mean, variance, log_total - np.log(1 / odds + len(left))
