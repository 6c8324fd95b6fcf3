"""Statistics of each variant alone, over the samples of one fit. NaN marks a variant that has none."""

import numpy as np

from gwsel.genotypes.counts import count_calls_by_group
from gwsel.genotypes.encode import batch_size, batches
from gwsel.genotypes.matrix import Matrix
from gwsel.models.adjustment import Adjustment
from gwsel.models.problem import Training
from gwsel.runtime.resources import parallel

# A trait with more values than this is cut into this many classes of equal size.
N_CLASSES = 4


def variance(training: Training) -> np.ndarray:
    return np.where(training.deviations > 0, training.deviations.astype(np.float64) ** 2, np.nan)


def outcome(training: Training) -> np.ndarray:
    """(n,): the trait, centred, as the loss sees it. For Cox that is the martingale residual."""
    _, residual = training.family.evaluate(np.zeros(training.matrix.n_samples))
    values = residual * training.inverse_weights
    return values - training.family.weights @ values


def score_statistic(training: Training) -> np.ndarray:
    """Proportional to the score test with the covariates; for a quantitative trait, to the partial r²."""
    scores = Adjustment.at(training.fixed, training.null).scores(training.matrix)
    return np.where(training.deviations > 0, scores.score**2 / scores.information, np.nan)


def f_score(training: Training) -> np.ndarray:
    """The F of a regression on the variant alone. For two classes that is also the F of an ANOVA."""
    weights, values = training.family.weights, outcome(training)
    covariance = training.matrix.tdot((weights * values)[None])[0]
    r2 = covariance**2 / (variance(training) * (weights @ values**2))
    return r2 / np.maximum(1 - r2, np.finfo(float).eps) * (np.count_nonzero(weights) - 2)


def mutual_information(training: Training) -> np.ndarray:
    """The mutual information of genotype and trait class, in nats, times the share of samples with a call.

    Without that share, the variants with the fewest calls would come first by chance alone.
    """
    samples = np.flatnonzero(training.family.weights)
    classes = _classes(training, samples)
    counts = _cross_counts(training.matrix, [samples[classes == each] for each in np.unique(classes)])
    x_log_x = np.arange(len(samples) + 1) * np.log(np.arange(len(samples) + 1).clip(1))
    by_class, by_genotype = counts.sum(axis=1), counts.sum(axis=0)
    information = x_log_x[counts].sum(axis=(0, 1)) + x_log_x[by_class.sum(axis=0)]
    information -= x_log_x[by_class].sum(axis=0) + x_log_x[by_genotype].sum(axis=0)
    return np.where(training.deviations > 0, information.clip(0) / len(samples), np.nan)


def _classes(training: Training, samples: np.ndarray) -> np.ndarray:
    trait = training.family.trait
    values = (trait.values if trait.event is None else outcome(training))[samples]
    levels, classes = np.unique(values, return_inverse=True)
    if len(levels) <= N_CLASSES:
        return classes
    # By mid-rank, so that a value which most samples share does not swallow its neighbours on one side.
    sizes = np.bincount(classes)
    return ((sizes.cumsum() - sizes / 2) * N_CLASSES // len(values)).astype(int)[classes]


def _cross_counts(matrix: Matrix, groups: list[np.ndarray]) -> np.ndarray:
    """(groups, 3, p): how many of each group have each genotype, or lie in each third of another predictor."""
    if matrix.holds_genotypes:
        rows, stored = matrix.packed()
        return count_calls_by_group(rows, [stored[each] for each in groups])
    samples, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])

    def count(span: slice) -> np.ndarray:
        values = matrix.decode(np.arange(span.start, span.stop))[:, samples]
        low, high = np.quantile(values, [1 / 3, 2 / 3], axis=1, keepdims=True)
        thirds = (values > low).astype(np.int8) + (values >= high)
        return np.add.reduceat(thirds.T[:, None] == np.arange(3)[:, None], starts, dtype=np.int64)

    spans = batches(slice(0, matrix.n_variants), batch_size(matrix.n_samples))
    return np.concatenate(parallel(count, spans), axis=-1)


STATISTICS = {
    "marginal": score_statistic,
    "variance": variance,
    "f-score": f_score,
    "mutual-information": mutual_information,
}


def top(strengths: np.ndarray, factors: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the penalised variants that have a statistic: the strongest first, ties in file order."""
    variants = np.flatnonzero((factors > 0) & np.isfinite(factors) & ~np.isnan(strengths))
    if count < len(variants):
        variants = variants[strengths[variants] >= np.partition(strengths[variants], -count)[-count]]
    return variants[np.argsort(-strengths[variants], kind="stable")[:count]]
