"""Filters: which variants each fit may use, decided on that fit's own samples."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gwsel.filters.forest import forest_rankings
from gwsel.filters.iterated import iterated_ranking
from gwsel.filters.univariate import STATISTICS, top
from gwsel.options.filters import FilterOptions
from gwsel.solvers.problem import Training
from gwsel.tuning.choice import Choice
from gwsel.tuning.task import Task
from gwsel.tuning.turns import in_turns

log = logging.getLogger(__name__)


def candidates(task: Task) -> Iterator[Task]:
    """The task as each way to filter leaves it. The method runs on each in turn, and CV chooses among all."""
    filters, factors = task.options.filters, task.factors[-1]
    if filters.filter in (None, "pcs"):
        yield task
        return
    ranked = rankings(task.trainings, factors, filters, task.options.tuning.seed)
    for count in filters.counts:
        kept = [keeping(ranking[:count], factors) for ranking in ranked]
        yield replace(task, factors=kept, settings={"SCREEN_TOP": count})
        if count >= max(map(len, ranked)):
            return


def rankings(
    trainings: Sequence[Training], factors: np.ndarray, options: FilterOptions, seed: int
) -> list[np.ndarray]:
    """For each training, as many penalised variants as --screen-top may need, the best first."""
    name, count, matrix = options.filter, options.counts[-1], trainings[0].matrix
    log.info("Ranking the variants by the %s filter, in each of %d fits", name, len(trainings))
    size = 8 * (matrix.n_variants + matrix.n_samples) * (16 + 2 * len(trainings[0].fixed.basis))
    if name == "iterated":
        return in_turns(partial(iterated_ranking, factors=factors, count=count), trainings, size)
    if name == "forest":
        pools = rankings(trainings, factors, FilterOptions(options.pool), seed)
        return [ranking[:count] for ranking in forest_rankings(trainings, pools, options.forest_trees, seed)]
    statistic = STATISTICS[str(name)]
    return in_turns(lambda training: top(statistic(training), factors, count), trainings, size)


def keeping(variants: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Penalty factors that bar every penalised variant but these."""
    barred = factors > 0
    barred[variants] = False
    return np.where(barred, np.inf, factors)


def chosen_count(choice: Choice) -> int | None:
    """The number of variants or components that CV chose to keep; None without a filter."""
    count = (choice.curve.settings | choice.step.figures).get("SCREEN_TOP")
    return None if count is None else int(count)
