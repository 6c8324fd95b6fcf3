"""An option is held to its declaration, whether it comes as a flag or as a keyword."""

from dataclasses import fields
from math import inf, nan

import numpy as np
import pytest

from gwsel.errors import InputError
from gwsel.interfaces.cli.commands import COMMANDS
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.model import TuningOptions

GROUPS = dict.fromkeys(group for each in COMMANDS.values() for group in getattr(each.function, "groups", ()))
# The groups that `reselect` derives from a fit's are checked when they join that fit's options.
BOUNDED = [
    (group, each)
    for group in GROUPS
    for each in fields(group)
    if "within" in each.metadata and hasattr(group, "check")
]


def test_every_bounded_option_refuses_what_lies_outside():
    assert len(BOUNDED) > 40
    for group, option in BOUNDED:
        interval = option.metadata["within"]
        low, high = map(float, interval[1:-1].split(","))
        outside = [low - 0.5, nan, "1", -inf]
        outside += [low] * (interval[0] == "(") + [high] * (interval[-1] == ")") + [high + 1] * (high < inf)
        for value in outside:
            with pytest.raises(InputError, match=f"^{flag(option.name)} must be"):
                group(**{option.name: value})


def test_a_count_is_a_whole_number_of_any_type():
    assert [type(TuningOptions(folds=each).folds) for each in (2, 5.0, np.int64(3))] == [int] * 3
    with pytest.raises(InputError, match=r"--folds must be a whole number, not 2\.5"):
        TuningOptions(folds=2.5)


def test_a_choice_is_one_of_those_declared():
    with pytest.raises(InputError, match="--select must be one of min, 1se, aic, bic, ebic, not 'best'"):
        TuningOptions(select="best")
