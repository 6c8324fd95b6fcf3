"""The rules that read a curve."""

import numpy as np

from gwsel.selection.choice import Curve, Step, Validation
from gwsel.selection.folds import Folds


def test_one_odd_fold_does_not_decide_for_an_impatient_curve():
    validation = Validation(Folds([], list(np.arange(4)[:, None])), [], np.ones(4))
    steps = [Step(1, [], np.array([1, 1, 1, 9.0]), 1), Step(0.5, [], np.array([1.2, 1.2, 1.2, 7]), 1)]
    assert [Curve(validation, 1, steps, is_impatient=each).choose("min") for each in (False, True)] == [1, 0]
