"""Run the same work for many fits, with each of its passes shared by all of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from gwsel.genotypes.sharing import SharedPasses
from gwsel.models.problem import Training

Value = TypeVar("Value")


def in_turns(work: Callable[[Training], Value], trainings: Sequence[Training], at_once: int) -> list[Value]:
    """The result of `work` for each training. Only `at_once` of them run together, to bound the memory."""
    shared, at_once, results = SharedPasses(), max(1, at_once), {}

    def run(index: int) -> None:
        results[index] = work(trainings[index])

    for start in range(0, len(trainings), at_once):
        shared.run(partial(run, index) for index in range(len(trainings))[start : start + at_once])
    return [results[index] for index in range(len(trainings))]
