"""Filters: which variants each fit may use, decided on that fit's own samples.

A statistic (p,) is of each variant alone. NaN marks a variant that has none.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gwsel.genotypes.counts import count_calls_by_group
from gwsel.genotypes.encode import batch_size, batches
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.sharing import in_turns
from gwsel.io.optional import import_optional
from gwsel.ld.neighbours import Neighbours
from gwsel.models.adjustment import Adjustment
from gwsel.models.descent import fit_jointly
from gwsel.models.problem import Training, is_penalised
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import FilterOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.choice import Choice
from gwsel.selection.method import Task
from gwsel.selection.saved import kept

log = logging.getLogger(__name__)

# A trait with more values than this is cut into this many classes of equal size.
N_CLASSES = 4
# Impurity importance is mostly noise in the last splits, and they take most of the time.
LEAST_LEAF = 10
_LIBRARY = 96 << 20


def memory(shape: Shape, options: FitOptions) -> int:
    """The fewest bytes that a filter needs: to rank for one fit, and to hold each fit's penalty factors."""
    own, n, p = options.filters, shape.n_samples, shape.n_variants
    if own.filter in (None, "pcs"):
        return 0
    # scikit-learn itself, the decoded pool and its copies, and the trees' nodes.
    by_sample = 12 * min(p, own.pool) + 160 * own.forest_trees // LEAST_LEAF + 100 * granted().threads
    forest = _LIBRARY + by_sample * n if own.filter == "forest" else 0
    return max(_ranking_bytes(n, p, 1 + shape.n_covariates), forest) + 16 * shape.n_fits * p


def _ranking_bytes(n_samples: int, n_variants: int, rank: int) -> int:
    return 8 * (n_variants + n_samples) * (24 + 3 * rank)


def candidates(task: Task) -> Iterator[Task]:
    """One task for each value of --screen-top. The method runs on each, and CV chooses among all their models."""
    filters, factors = task.options.filters, task.factors[-1]
    if filters.filter in (None, "pcs"):
        yield task
        return
    rank = partial(rankings, task.trainings, factors, filters, task.options.tuning.seed, task.spare)
    ranked = kept(task.state, "rankings", rank)
    for count in filters.counts:
        allowed = [keeping(ranking[:count], factors) for ranking in ranked]
        yield replace(task, factors=allowed, settings={"SCREEN_TOP": count})
        if count >= max(map(len, ranked)):
            return


def rankings(
    trainings: Sequence[Training], factors: np.ndarray, options: FilterOptions, seed: int, spare: int
) -> list[np.ndarray]:
    """For each training, its best penalised variants in order, as many as the largest --screen-top.

    `spare` bytes limit how many fits share each pass.
    """
    name, count, matrix = options.filter, options.counts[-1], trainings[0].matrix
    log.info("Ranking the variants by the %s filter, in each of %d fits", name, len(trainings))
    at_once = spare // _ranking_bytes(matrix.n_samples, matrix.n_variants, len(trainings[0].fixed.span))
    if name == "iterated":
        return in_turns(partial(iterated_ranking, factors=factors, count=count), trainings, at_once)
    if name == "forest":
        pools = rankings(trainings, factors, FilterOptions(options.pool), seed, spare)
        grow = partial(forest_ranking, n_trees=options.forest_trees, seed=seed)
        return [ranking[:count] for ranking in map(grow, trainings, pools)]
    statistic = STATISTICS[str(name)]
    return in_turns(lambda training: top(statistic(training), factors, count), trainings, at_once)


def keeping(variants: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Penalty factors that bar every penalised variant but these."""
    barred = factors > 0
    barred[variants] = False
    return np.where(barred, np.inf, factors)


def chosen_count(choice: Choice) -> int | None:
    """The number of variants or components that CV chose to keep; None without a filter."""
    count = (choice.curve.settings | choice.step.figures).get("SCREEN_TOP")
    return None if count is None else int(count)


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
    return r2 / np.maximum(1 - r2, np.finfo(float).eps) * (training.n_fitted - 2)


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
    variants = np.flatnonzero(is_penalised(factors) & ~np.isnan(strengths))
    if count < len(variants):
        variants = variants[strengths[variants] >= np.partition(strengths[variants], -count)[-count]]
    return variants[np.argsort(-strengths[variants], kind="stable")[:count]]


def iterated_ranking(training: Training, factors: np.ndarray, count: int) -> np.ndarray:
    """Screen what the variants kept so far leave unexplained, after Fan and Lv's ISIS.

    Each round doubles the number kept, so the first N do not depend on `count`.
    """
    matrix, neighbours = training.matrix, Neighbours(training.matrix)
    scores = Adjustment.at(training.fixed, training.null).scores(matrix)
    score, information = scores.score, scores.information
    information[training.deviations == 0] = np.nan
    kept, free = np.zeros(0, np.int64), np.flatnonzero(factors == 0)
    while len(kept) < count:
        if len(held := np.concatenate([free, kept])):
            matrix.hold(held)
            neighbours.add(held)
            score = matrix.tdot(fit_jointly(training, held, neighbours).predictor.residual[None])[0]
        more = top(score**2 / information, factors, max(1, len(kept)))
        if not len(more):
            break
        information[more] = np.nan
        kept = np.concatenate([kept, more])
    return kept[:count]


def forest_ranking(training: Training, pool: np.ndarray, n_trees: int, seed: int) -> np.ndarray:
    """The `pool` by random-forest importance, the greatest first. The trees predict what the covariates leave."""
    ensemble = import_optional("sklearn.ensemble", "sklearn")
    if not len(pool):
        return pool
    samples, residual = np.flatnonzero(training.family.weights), training.null.residual
    weights, pool = training.family.weights[samples], np.sort(pool)
    forest = ensemble.RandomForestRegressor(
        n_trees,
        max_features="sqrt",
        min_samples_leaf=LEAST_LEAF,
        random_state=seed % 2**32,
        n_jobs=granted().threads,
    )
    values = training.matrix.decode(pool, np.float32).take(samples, axis=1).T
    target = residual[samples] / weights / training.family.scale
    forest.fit(values, target, sample_weight=weights if np.ptp(weights) else None)
    return pool[np.argsort(-forest.feature_importances_, kind="stable")]
