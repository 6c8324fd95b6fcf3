"""Dominance and interaction terms, offered to a search as further columns of its matrix."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from gwsel.errors import InputError
from gwsel.genotypes.composed import ComposedMatrix, PairMatrix, heterozygosity
from gwsel.genotypes.counts import count_calls
from gwsel.genotypes.matrix import ADDITIVE, DOMINANCE, PAIR, Matrix, Terms
from gwsel.models.problem import make_trainings
from gwsel.runtime.options.model import GridOptions
from gwsel.runtime.resources import granted, using
from gwsel.selection.method import Task
from gwsel.selection.methods.lasso import Lasso
from gwsel.selection.saved import kept

log = logging.getLogger(__name__)

# A term that rests on fewer samples would outrank real ones once it is standardised, as a singleton does.
LEAST_CARRIERS = 10


def add_terms(task: Task) -> Task:
    """The same task with the terms that its options ask for. Each fit may use only the pairs that it chose."""
    cohort, options = task.cohort, task.options.terms
    variants = np.arange(cohort.matrix.n_variants)
    if not (options.dominance or options.interactions):
        return task
    blocks: list[tuple[int, Any, np.ndarray]] = [(ADDITIVE, cohort.matrix, np.c_[variants, variants])]
    chosen = []
    if options.dominance:
        blocks.append(_dominance(cohort.matrix, granted().budget.surplus // 2))
    if options.interactions:
        name = "_".join(["parents", *map(str, task.settings.values())])
        chosen = kept(task.state, name, lambda: _first_selected(task, int(options.interactions or 0)))
        blocks.append(_pairs(cohort.matrix, chosen, partial(kept, task.state, f"pairs_of_{name}")))
    matrix, terms = _compose(blocks)
    log.info(
        "Offering %s dominance terms and %s pairs",
        *(f"{np.count_nonzero(terms.kinds == kind):,}" for kind in (DOMINANCE, PAIR)),
    )
    factors = [
        np.where(
            terms.kinds == ADDITIVE,
            own[terms.parents[:, 0]],
            np.where(own > 0, own, 1)[terms.parents].mean(1),
        )
        for own in task.factors
    ]
    for own, allowed in zip(factors, chosen, strict=False):
        own[(terms.kinds == PAIR) & ~np.isin(terms.parents, allowed).all(axis=1)] = np.inf
    included = [training.family.weights > 0 for training in task.trainings]
    trainings = make_trainings(replace(cohort, matrix=matrix), included)
    return replace(task, validation=replace(task.validation, trainings=trainings), factors=factors)


def _compose(blocks: list[tuple[int, Any, np.ndarray]]) -> tuple[Matrix, Terms]:
    """Join the blocks with each dominance term after its variant: the solver expects correlated columns together."""
    kinds, parts, parents = zip(*(block for block in blocks if len(block[2])), strict=True)
    owners, joined = np.repeat(np.arange(len(parts)), list(map(len, parents))), np.vstack(parents)
    order = np.lexsort((joined[:, 0], np.take(kinds, owners) == PAIR))
    terms = Terms(np.take(kinds, owners[order]), joined[order])
    return ComposedMatrix(list(parts), owners[order], terms), terms


def _dominance(matrix: Matrix, room: int) -> tuple[int, Any, np.ndarray]:
    """The dominance terms. A variant needs enough of each genotype, or its term would only repeat the additive one."""
    if not matrix.holds_genotypes:
        raise InputError("--dominance needs genotypes, but the array holds more than 0, 1, 2 and NaN")
    varied = np.flatnonzero(count_calls(*matrix.packed()).min(axis=1) >= LEAST_CARRIERS)
    return (
        DOMINANCE,
        heterozygosity(matrix.take(varied), room) if len(varied) else None,
        np.c_[varied, varied],
    )


def _first_selected(task: Task, count: int) -> list[np.ndarray]:
    """For each fit, the first `count` variants to enter its own additive lasso; all, if there are no more."""
    usable = [
        np.flatnonzero(np.isfinite(factors) & (training.deviations > 0))
        for training, factors in zip(task.trainings, task.factors, strict=True)
    ]
    if max(map(len, usable)) <= count:
        return usable
    additive = task.on_grid(GridOptions(no_early_stop=True))
    entered: list[dict[int, None]] = [{} for _ in usable]
    # This path ends soon, so steps ahead would be in vain.
    with using(replace(granted(), divided=replace(granted().budget, lookahead=1, knots=0))):
        for curve, step in Lasso(additive, [1.0]).steps():
            curve.steps.append(step)
            for own, training, estimate in zip(entered, task.trainings, step.estimates, strict=True):
                own.update(dict.fromkeys(training.ranked(estimate).tolist()))
            if min(map(len, entered)) >= count:
                break
    return [np.sort(np.array(list(own)[:count], np.int64)) for own in entered]


def _pairs(matrix: Matrix, chosen: list[np.ndarray], keep: Callable[..., Any]) -> tuple[int, Any, np.ndarray]:
    """Products of centred variants: they do not depend on which allele is counted, and a missing call gives 0."""
    variants = np.unique(np.concatenate(chosen))
    values = matrix.decode(variants)
    # Saved steps refer to pairs by number, and rounding could make a later run offer other pairs.
    pairs = np.column_stack(keep(lambda: _common_pairs(values, map(variants.searchsorted, chosen))))
    return PAIR, PairMatrix.of(values, pairs), variants[pairs]


def _common_pairs(values: np.ndarray, chosen: Iterable[np.ndarray]) -> list[np.ndarray]:
    """The first and the second rows of `values` in each pair that one fit has chosen, if it has enough carriers."""
    listed = {pair for own in chosen for pair in combinations(own.tolist(), 2)}
    first, second = np.array(sorted(listed), np.int64).reshape(-1, 2).T
    powers = values**2
    squares = powers @ powers.T
    powers **= 2
    # For a term that is equal in m samples and 0 in the others, (Σq²)² / Σq⁴ is m.
    is_common = (squares**2 > LEAST_CARRIERS * (powers @ powers.T))[first, second]
    return [first[is_common], second[is_common]]
