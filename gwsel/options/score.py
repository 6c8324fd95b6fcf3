"""All that `score` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.options.base import option, require
from gwsel.options.genotypes import GenotypeOptions
from gwsel.options.resources import MachineOptions
from gwsel.options.trait import TraitOptions
from gwsel.options.types import IdList

KEYS = ("auto", "position", "id")
MIN_MATCHED = 0.75


@dataclass(frozen=True)
class MatchOptions:
    """Matching the model's variants"""

    match_by: str = option(
        "auto",
        "what names a variant, beside its alleles (default: its position, or its ID if the builds differ)",
        choices=KEYS,
    )
    same_strand: bool = option(
        False, "the genotypes are on the model's strand: flip nothing, keep A/T and C/G"
    )
    min_matched: float | None = option(
        None,
        f"refuse if the variants found carry less than this share of the score's variance "
        f"(default: {MIN_MATCHED}, or 1 for a model fitted on an array)",
        type=float,
        metavar="X",
    )

    def __post_init__(self) -> None:
        require(self.match_by in KEYS, "match_by", self.match_by, "auto, position or id")
        least = self.min_matched
        require(least is None or 0 <= least <= 1, "min_matched", least, "between 0 and 1")


@dataclass(frozen=True)
class SampleOptions:
    """Samples"""

    keep: IdList | None = option(
        None, "score only the samples listed", nargs="+", action="extend", metavar="FILE"
    )
    remove: IdList | None = option(
        None, "drop the samples listed", nargs="+", action="extend", metavar="FILE"
    )


@dataclass(frozen=True)
class PredictOptions:
    genotypes: GenotypeOptions
    samples: SampleOptions
    matching: MatchOptions
    resources: MachineOptions


@dataclass(frozen=True)
class ScoreOptions(PredictOptions):
    trait: TraitOptions
