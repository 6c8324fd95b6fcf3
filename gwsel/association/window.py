"""One test of all the variants in a window: its strongest, judged by the strongest ones of the permuted trait.

As in FastQTL (Ongen et al. 2016), a curve through those gives p-values far below one in the number of permutations.
"""

from dataclasses import dataclass, replace

import numpy as np

from gwsel.association.marginal import NullModel
from gwsel.cohort.relatives import Relatives
from gwsel.genotypes.matrix import Matrix
from gwsel.models.adjustment import Adjustment
from gwsel.models.problem import Training
from gwsel.stats import normal_log_p

# All permutations are made only where the first few leave the p-value between these, where decisions are taken.
_AT_ONCE, _FEWEST, _MOST, _IN_DOUBT = 64, 128, 1024, np.log([1e-5, 0.1])
_LEAST_SCALE = 0.01
# A gene that even its lead's own tail puts below this keeps the curve's p-value: its signal has widened that tail.
_BEYOND_DOUBT = np.log(1e-9)


@dataclass(frozen=True)
class WindowTest:
    """`log_p` is that of the window, whose strongest variant is `lead`.

    `z` (p,) has each variant's deviate, on the scale that the permutations show.
    """

    log_p: float
    lead: int
    z: np.ndarray


def permutation_bytes(n_samples: int, n_variants: int) -> int:
    return _AT_ONCE * (28 * n_samples + 16 * n_variants)


def excess_of_relatives(residual: np.ndarray, relatives: Relatives | None) -> float:
    """A score varies more by as much as relatives are alike in the trait, since their genotypes are alike too."""
    alike = 0.0 if relatives is None else 4 * relatives.kinship @ residual[relatives.pairs].prod(axis=1)
    return max(1 + alike / (residual @ residual), 0.5)


def window_test(
    training: Training, shares: np.ndarray, distinct: np.ndarray, rng: np.random.Generator
) -> WindowTest:
    """`shares` (p,) is what each variant explains of the variance that the covariates leave. Samples weigh alike.

    The variants that are not among the `distinct` are copies of one that is.
    """
    residual = training.null.residual / np.linalg.norm(training.null.residual)
    ratios = _likelihood_ratios(shares, training.freedom - 1)
    lead, maxima = int(ratios.argmax()), np.zeros(0)
    matrix = training.matrix.take(distinct)
    inverse = 1 / (training.deviations[distinct] * np.float32(len(residual) ** 0.5))
    for count in (_FEWEST, _MOST):
        more = (_strongest(matrix, residual, inverse, rng) for _ in range(len(maxima), count, _AT_ONCE))
        scale, n_tests = _fit_maxima(maxima := np.concatenate([maxima, *more]))
        single = normal_log_p(np.sqrt(scale * ratios[lead]))
        log_p = np.log(n_tests) + single
        if log_p > -30:
            log_p = np.log(-np.expm1(n_tests * np.log1p(-np.exp(single))))
        if not _IN_DOUBT[0] < log_p < _IN_DOUBT[1]:
            break
    if log_p < _IN_DOUBT[1] and (floor := np.log(n_tests) + _log_excess(training, lead)) > _BEYOND_DOUBT:
        log_p = max(log_p, min(floor, _IN_DOUBT[1]))
    return WindowTest(float(log_p), lead, np.sqrt(scale * ratios))


def _log_excess(training: Training, lead: int) -> float:
    """The log of what a variant's own tail has beyond the normal one.

    Where a few carriers meet a few large values, as in a trait that is mostly zero, it is heavier than the curve's.
    """
    fixed, null, own = training.fixed, training.null, training.matrix.take(np.array([lead]))
    model = NullModel(fixed, null, Adjustment.at(fixed, null), np.zeros((own.n_samples, 0)))
    skewed, normal = (each.test(own)[2, 0] for each in (model, replace(model, is_plain=True)))
    return skewed + np.log(-np.expm1(normal - skewed)) if skewed > normal else -np.inf


def _likelihood_ratios(shares: np.ndarray, freedom: int) -> np.ndarray:
    return -freedom * np.log1p(-shares.clip(1e-15, 1 - 1e-7))


def _strongest(
    matrix: Matrix, residual: np.ndarray, inverse: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The largest χ² of each of some permutations. `inverse` (p,) scales the variants to length 1."""
    sketch = matrix.sketch(rng.permuted(np.tile(residual, (_AT_ONCE, 1)), axis=1))
    products = sketch.products
    largest = np.abs(np.multiply(products, inverse, out=products), out=products).max(axis=1)
    return _likelihood_ratios(largest**2 / (sketch.vectors[0].var() * len(residual)), len(residual) - 2)


def _fit_maxima(maxima: np.ndarray) -> tuple[float, float]:
    """The likeliest s and m, if s times each of `maxima` is the largest of m independent χ². Outliers lower s."""
    from scipy.special import erfc

    low, high = _LEAST_SCALE, 1.0
    for _ in range(4):
        scales = low * (high / low) ** np.linspace(0, 1, 9)
        below = np.log1p(-erfc(np.sqrt(np.outer(scales, maxima / 2)))).mean(axis=1)
        best = int(np.argmax(np.log(scales) / 2 - scales * maxima.mean() / 2 - np.log(-below) - below))
        low, high = scales[max(best - 1, 0)], scales[min(best + 1, 8)]
    return scales[best], -1 / below[best]
