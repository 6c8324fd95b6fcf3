"""Forward selection of the independent signals."""

import numpy as np

from gwsel.loci.signals import find_signals
from tests.support.cohorts import random_copies
from tests.support.loci import mapped, plainly_tested


def test_chance_signals_do_not_let_in_ever_more():
    """Among 3,000 null variants about eight reach a z of 3. Each takes a share of the noise in 200 samples."""
    cohort = mapped(random_copies(200, 3000), np.random.default_rng(0).normal(size=200), per_chromosome=3000)
    (signals,) = find_signals(plainly_tested(cohort), [np.arange(3000)], 3.0)
    assert 2 <= len(signals.entered) <= 20
