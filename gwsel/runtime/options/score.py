"""All that `score` and `transfer` take."""

from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.resources import MachineOptions
from gwsel.runtime.options.trait import TraitOptions, check_prevalence, prevalence_option
from gwsel.runtime.options.types import AnyGenotypes, IdList

KEYS = ("auto", "position", "id")
MIN_MATCHED = 0.75


@dataclass(frozen=True)
class AlleleOptions:
    """Matching variants"""

    match_by: str = option(
        "auto",
        "what names a variant, beside its alleles (default: its position, or its ID if the builds differ)",
        choices=KEYS,
    )
    same_strand: bool = option(
        False, "the genotypes are on the model's strand: flip nothing, keep A/T and C/G"
    )

    def __post_init__(self) -> None:
        require(self.match_by in KEYS, "match_by", self.match_by, "auto, position or id")


@dataclass(frozen=True)
class MatchOptions(AlleleOptions):
    """Matching the model's variants"""

    min_matched: float | None = option(
        None,
        f"refuse if the variants found carry less than this share of the score's variance "
        f"(default: {MIN_MATCHED}, or 1 for a model fitted on an array)",
        type=float,
        metavar="X",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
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
class EvaluationOptions:
    """Judging the score"""

    prevalence: float | None = prevalence_option("R²")
    training_genotypes: AnyGenotypes | None = option(
        None,
        "the fit's genotypes, to find relatives of its samples (default, with a trait: the files that it names)",
        nargs="+",
        action="extend",
        metavar="FILE",
    )
    ignore_relatives: bool = option(False, "do not look for relatives of the training samples")

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        if self.ignore_relatives and self.training_genotypes is not None:
            raise InputError(
                "--training-genotypes finds relatives and --ignore-relatives ignores them; leave one out"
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
    evaluation: EvaluationOptions


@dataclass(frozen=True)
class TransferOptions:
    genotypes: GenotypeOptions
    matching: AlleleOptions
    resources: MachineOptions
