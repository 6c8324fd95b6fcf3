from dataclasses import replace

import pytest

from gwsel.runtime.budget import Budget, Shape, regrouped

SHAPE = Shape(100_000, 200_000, 5 * 10**9, 2, 11, 11, 16, 50_000, n_pcs=20)


@pytest.mark.parametrize(("at_once", "knots"), [(2, 12), (3, 4), (6, 2)])
def test_more_traits_share_a_pass_once_they_turn_out_to_need_no_components(at_once, knots):
    budget, known = Budget(1 << 30, at_once, 1, 4 << 30, True, knots), replace(SHAPE, n_pcs=0)
    later = regrouped(budget, SHAPE, known)
    assert regrouped(budget, SHAPE, SHAPE) == budget
    assert later.traits_at_once > at_once or later.knots > knots
    assert later.traits_at_once * known.trait_bytes(1, later.knots) <= at_once * SHAPE.trait_bytes(1, knots)
    assert later.room == budget.room
