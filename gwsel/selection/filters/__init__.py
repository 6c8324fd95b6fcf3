"""Filters: which variants each fit may use, decided on that fit's own samples."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gwsel.genotypes.sharing import in_turns
from gwsel.models.problem import Training
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.model import FilterOptions
from gwsel.selection.choice import Choice
from gwsel.selection.filters.forest import forest_bytes, forest_rankings
from gwsel.selection.filters.iterated import iterated_ranking
from gwsel.selection.filters.univariate import STATISTICS, top
from gwsel.selection.saved import kept
from gwsel.selection.task import Task

log = logging.getLogger(__name__)


def memory(shape: Shape, options: FitOptions) -> int:
    """The fewest bytes that a filter needs: to rank for one fit, and to hold each fit's penalty factors."""
    own, n, p = options.filters, shape.n_samples, shape.n_variants
    if own.filter in (None, "pcs"):
        return 0
    forest = forest_bytes(n, min(p, own.pool), own.forest_trees) if own.filter == "forest" else 0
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
    at_once = spare // _ranking_bytes(matrix.n_samples, matrix.n_variants, len(trainings[0].fixed.basis))
    if name == "iterated":
        return in_turns(partial(iterated_ranking, factors=factors, count=count), trainings, at_once)
    if name == "forest":
        pools = rankings(trainings, factors, FilterOptions(options.pool), seed, spare)
        return [ranking[:count] for ranking in forest_rankings(trainings, pools, options.forest_trees, seed)]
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
