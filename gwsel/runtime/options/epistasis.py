"""All that `epistasis` takes."""

from dataclasses import dataclass

from gwsel.runtime.options.base import Group, files_option, option
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.resources import MachineOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.options.types import IdList

NULL_SURVIVORS = 100


@dataclass(frozen=True)
class PairOptions(Group):
    """Pairs"""

    focus: IdList | None = files_option("test only the pairs that hold a variant listed here")
    gap: float = option(1000.0, "skip pairs that are less than this many kb apart", "KB", within="[0, inf]")
    max_r2: float = option(0.1, "skip pairs whose r² is above this", "X", within="[0, 1]")
    screen_p: float | None = option(
        None,
        f"the screen's p-value at which a pair gets the exact test (default: {NULL_SURVIVORS} over all pairs)",
        "P",
        within="(0, 1]",
    )


@dataclass(frozen=True)
class EpistasisOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    pairs: PairOptions
    resources: MachineOptions
