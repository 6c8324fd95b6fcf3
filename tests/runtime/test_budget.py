from dataclasses import replace

import pytest

from gwsel.runtime.budget import Shape, divide, regrouped
from gwsel.runtime.resources import Resources, using

SHAPE = Shape(100_000, 200_000, 5 * 10**9, 2, 11, 11, 16, 50_000, n_pcs=20)


@pytest.mark.parametrize("gibibytes", [3, 4, 5])
def test_a_pass_serves_more_once_the_components_are_known(gibibytes):
    with using(Resources(2, gibibytes << 30)):
        budget, known = divide(SHAPE, 0), replace(SHAPE, n_pcs=0)
        later = regrouped(budget, SHAPE, known)
    size = budget.traits_at_once * SHAPE.trait_bytes(1, budget.knots)
    assert SHAPE.shared_bytes(2) + size + budget.room <= gibibytes << 30
    assert later.traits_at_once * later.knots > budget.traits_at_once * budget.knots
    assert later.traits_at_once * known.trait_bytes(1, later.knots) <= size
