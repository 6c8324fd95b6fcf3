"""The rules that read a curve."""

import numpy as np
import pytest

import gwsel
from gwsel.selection.choice import Curve, Step, Validation
from gwsel.selection.folds import Folds
from tests.support.oracle import linked_copies


def test_one_odd_fold_does_not_decide_for_an_impatient_curve():
    validation = Validation(Folds([], list(np.arange(4)[:, None])), [], np.ones(4))
    steps = [Step(1, [], np.array([1, 1, 1, 9.0]), 1), Step(0.5, [], np.array([1.2, 1.2, 1.2, 7]), 1)]
    assert [Curve(validation, 1, steps, is_impatient=each).choose("min") for each in (False, True)] == [1, 0]


def test_a_path_ends_though_few_variants_can_hardly_overfit_many_samples():
    copies = linked_copies(40_000, 30, missing=0)
    y = copies[:, 3] + np.random.default_rng(0).normal(size=len(copies))
    stopped, whole = (
        gwsel.fit(copies, y, **grid)
        for grid in ({}, {"n_lambda": 141, "lambda_min_ratio": 1e-4, "no_early_stop": True})
    )
    assert len(stopped.cv) < 110
    assert stopped.summary["lambda"] == pytest.approx(whole.summary["lambda"])
