from dataclasses import replace

import numpy as np
import pytest

from gwsel.genotypes import sharing
from gwsel.genotypes.passes import Pass, sweep
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import MemorySegment
from gwsel.genotypes.sharing import admitted, in_turns, wait_for_all
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import granted, using

ROWS = Rows.of(Encoding.CALLS, 8, MemorySegment(5, Encoding.CALLS.row_bytes(8)))


def company(work, n_items):
    """The results, and how many passes each sweep served."""
    sizes = []

    def counted(passes):
        sizes.append(len(passes))
        return sweep(passes)

    with using(replace(granted(), sweep=counted)):
        return in_turns(work, range(n_items), n_items), sizes


def a_pass(item):
    return Pass(ROWS, lambda addresses: np.full(len(addresses), item, np.int8)).run().tolist()


def test_all_share_what_comes_before_their_admission_and_groups_share_the_rest():
    def work(item):
        first = a_pass(item)
        with admitted(2):
            second = a_pass(item)
            wait_for_all()
            return first + second + a_pass(item)

    results, sizes = company(work, 5)
    assert results == [[item] * 3 * len(ROWS) for item in range(5)]
    assert sizes == [5, 2, 2, 2, 2, 1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_no_analysis_gets_its_turn_above_the_ceiling(monkeypatch, seed):
    """Each may grow by 1,000 in its turn, so the process never holds more than that beside the ceiling."""
    rng, held, peaks = np.random.default_rng(seed), {}, []
    for name in ("resident", "in_use"):
        monkeypatch.setattr(sharing, name, lambda: sum(held.values()))
    sizes_of = rng.choice([100, 200, 1000], (6, 5), p=[0.6, 0.3, 0.1])

    def work(item):
        with admitted(6, ceiling=900):
            for size in sizes_of[item]:
                held[item] = size
                peaks.append(sum(held.values()))
                assert a_pass(item) == [item] * len(ROWS)
            del held[item]

    sizes = company(work, 6)[1]
    assert max(peaks) <= 900 + 1000
    assert sum(sizes) == sizes_of.size > len(sizes)


def test_the_results_that_are_to_come_count(monkeypatch):
    for name in ("resident", "in_use"):
        monkeypatch.setattr(sharing, name, lambda: 0)

    def work(item):
        with admitted(4, ceiling=3 * len(ROWS)):
            return a_pass(item)

    assert company(work, 4)[1] == [1, 3]
