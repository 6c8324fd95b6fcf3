from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from gwsel.errors import InputError
from gwsel.pipeline.memory import fit_need, trait_bytes
from gwsel.runtime import budget as module
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import Need, Shape, divide, grant_with_pcs, mebibytes, regrouped, require_pcs
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import Resources, grant, granted, using

SHAPE = Shape(
    100_000, 200_000, 5 * 10**9, 2, n_fits=11, n_paths=11, n_traits=16, most_selected=50_000, n_pcs=20
)
LASSO = parse_options(FitOptions, {})


@pytest.fixture(autouse=True)
def small_process(monkeypatch):
    monkeypatch.setattr(module, "resident", lambda: 100 * MIB)


def least_of(shape, need, **resources):
    with using(Resources(2, 1 << 50, **resources)):
        return divide(shape, need).least


def readings(budget):
    """Of the file, for paths of 30 residuals and 6 other passes."""
    return len(range(0, SHAPE.n_traits, budget.traits_at_once)) * (6 + 30 / budget.knots)


@pytest.mark.parametrize("gibibytes", [4, 5, 6])
def test_a_pass_serves_more_once_the_components_are_known(gibibytes):
    need_of = partial(fit_need, options=LASSO)
    with using(Resources(2, gibibytes << 30)):
        budget = divide(SHAPE, need := need_of(SHAPE))
        later = [regrouped(budget, SHAPE, need_of, SHAPE.n_traits, n_pcs) for n_pcs in (20, 0)]
        own = need_of(known := replace(SHAPE, n_pcs=0))
    size = budget.traits_at_once * trait_bytes(SHAPE, 1, budget.knots)
    assert least_of(SHAPE, Need(need.work, room=0)) + size + budget.room <= gibibytes << 30
    assert readings(later[1]) < readings(later[0]) <= readings(budget)
    last = later[1]
    assert last.ceiling + own.work + trait_bytes(known, 1, last.knots) < gibibytes << 30
    assert last.room + last.traits_at_once * own.waiting(last.knots) < last.ceiling
    assert last.room == budget.room


@pytest.mark.parametrize("seed", range(40))
def test_the_shares_never_add_up_to_more_than_the_budget(seed):
    rng = np.random.default_rng(seed)
    n, p, n_traits, work, method, piece = (int(10 ** rng.uniform(0, most)) for most in (6, 6, 2, 9, 9, 6))
    shape = replace(SHAPE, n_samples=n, n_variants=p, genotype_bytes=n * p // 4, n_traits=n_traits)
    trait = partial(trait_bytes, shape)
    need = [Need(work, piece=piece), Need(work, trait=trait), Need(work, trait=trait, method=method)][
        seed % 3
    ]
    least = least_of(shape, need)
    with using(Resources(2, least - 1)), pytest.raises(InputError, match=f"--memory {mebibytes(least)}$"):
        divide(shape, need)
    for memory in (least, int(1.1 * least), 3 * least, 1000 * least):
        with using(Resources(2, memory)):
            budget = divide(shape, need)
        shares = least_of(shape, Need(work, room=0)) + 2 * budget.piece * need.piece
        shares += min(budget.room, shape.genotype_bytes)
        if need.trait:
            each = trait(1, budget.knots) if budget.knots else trait(budget.lookahead, 1)
            shares += budget.traits_at_once * (each + budget.spare)
        assert shares <= memory and budget.peak <= memory
        assert budget.room >= min(need.room, shape.genotype_bytes) and budget.spare >= need.method
        assert budget.is_streamed == (budget.room < shape.genotype_bytes) or need.trait


def test_what_a_session_holds_counts_unless_the_budget_is_for_a_job(monkeypatch):
    alone = least_of(SHAPE, Need())
    monkeypatch.setattr(module, "resident", lambda: 5 << 30)
    assert alone + (4 << 30) < least_of(SHAPE, Need(), held=5 << 30) < alone + (6 << 30)
    assert least_of(SHAPE, Need(), held=5 << 30, is_for_a_job=True) == alone


def test_a_tight_budget_holds_fewer_components_and_names_the_least_for_more():
    def need_of(shape):
        return fit_need(shape, LASSO)

    leasts = [least_of(each := replace(SHAPE, n_pcs=count), need_of(each)) for count in range(21)]
    for count in (6, 11, 20):
        with using(Resources(2, leasts[count])):
            assert grant_with_pcs(SHAPE, need_of, are_auto=True).n_pcs == count
            require_pcs(count)
            for more in range(count + 1, 21):
                with pytest.raises(InputError, match=f"the {more} components.* {mebibytes(leasts[more])}$"):
                    require_pcs(more)
    small = replace(SHAPE, n_samples=5000)
    for shape, are_auto, least in (
        (SHAPE, True, leasts[6]),
        (SHAPE, False, leasts[20]),
        (small, True, least_of(small, need_of(small))),
    ):
        with using(Resources(2, least - 1)), pytest.raises(InputError, match=f" {mebibytes(least)}$"):
            grant_with_pcs(shape, need_of, are_auto)


def test_a_budget_is_granted_until_its_run_ends():
    with using(Resources(1, 1 << 30)):
        with using(granted()):
            grant(budget := divide(Shape(100, 100), Need()))
            assert (granted().budget, granted().room) == (budget, budget.room)
        assert granted().budget != budget
