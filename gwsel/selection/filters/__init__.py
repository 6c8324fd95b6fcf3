"""Filters: which variants each fit may use, decided on that fit's own samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gwsel.options.fit import FitOptions
from gwsel.selection.marginal import keep_top
from gwsel.solvers.problem import Training


@dataclass(frozen=True)
class Candidate:
    """One way to filter. `factors` has the penalty factors (p,) of each training; inf bars a variant.

    `settings` tell it from the other candidates, as further columns of OUT.cv.tsv.
    """

    factors: list[np.ndarray]
    settings: dict[str, Any] = field(default_factory=dict)


def candidates(
    trainings: Sequence[Training], factors: np.ndarray, options: FitOptions
) -> Iterator[Candidate]:
    """The method runs on each in turn, and CV chooses among all. `factors` (p,) are the user's."""
    count = options.filters.screen_top
    yield Candidate([keep_top(training, factors, count) if count else factors for training in trainings])
