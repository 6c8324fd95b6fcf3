"""All that `epistasis` takes."""

from dataclasses import dataclass
from pathlib import Path

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.resources import MachineOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.options.types import IdList

NULL_SURVIVORS = 100


@dataclass(frozen=True)
class PairOptions:
    """Pairs"""

    focus: IdList | None = option(
        None,
        "test only the pairs that hold a variant listed here",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
    )
    gap: float = option(
        1000.0, "skip pairs that are less than this many kb apart (default: 1000)", type=float, metavar="KB"
    )
    max_r2: float = option(0.1, "skip pairs whose r² is above this (default: 0.1)", type=float, metavar="X")
    screen_p: float | None = option(
        None,
        f"the screen's p-value at which a pair gets the exact test (default: {NULL_SURVIVORS} over all pairs)",
        type=float,
        metavar="P",
    )

    def __post_init__(self) -> None:
        require(self.gap >= 0, "gap", self.gap, "at least 0")
        require(0 <= self.max_r2 <= 1, "max_r2", self.max_r2, "between 0 and 1")
        require(
            self.screen_p is None or 0 < self.screen_p <= 1,
            "screen_p",
            self.screen_p,
            "above 0 and at most 1",
        )


@dataclass(frozen=True)
class EpistasisOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    pairs: PairOptions
    resources: MachineOptions
