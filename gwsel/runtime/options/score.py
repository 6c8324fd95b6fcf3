"""All that `score` and `transfer` take."""

from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, files_option, option
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.resources import MachineOptions
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.runtime.options.trait import TraitOptions, prevalence_option
from gwsel.runtime.options.types import AnyGenotypes, IdList

KEYS = ("auto", "position", "id")
MIN_MATCHED = 0.75


@dataclass(frozen=True)
class AlleleOptions(Group):
    """Matching variants"""

    match_by: str = option(
        "auto",
        "what names a variant, beside its alleles (default: its position, or its ID if the builds differ)",
        choices=KEYS,
    )
    same_strand: bool = option(
        False, "the genotypes are on the model's strand: flip nothing, keep A/T and C/G"
    )


@dataclass(frozen=True)
class MatchOptions(AlleleOptions):
    """Matching the model's variants"""

    min_matched: float | None = option(
        None,
        f"refuse if the variants found carry less than this share of the score's variance "
        f"(default: {MIN_MATCHED}, or 1 for a model fitted on an array)",
        metavar="X",
        within="[0, 1]",
    )


@dataclass(frozen=True)
class SampleOptions(Group):
    """Samples"""

    keep: IdList | None = files_option("score only the samples listed")
    remove: IdList | None = files_option("drop the samples listed")


@dataclass(frozen=True)
class EvaluationOptions(Group):
    """Judging the score"""

    prevalence: float | None = prevalence_option("R²")
    pcs: int | str = option(
        AUTO,
        "adjust for the first K of the cohort's own components (default: auto, any ancestry that the covariates "
        "and the model's components lack)",
        "auto|K",
    )
    training_genotypes: AnyGenotypes | None = files_option(
        "the fit's genotypes, to find relatives of its samples (default, with a trait: the files that it names)"
    )
    ignore_relatives: bool = option(False, "do not look for relatives of the training samples")

    @property
    def structure(self) -> StructureOptions:
        return StructureOptions(self.pcs)

    def check(self) -> None:
        self.structure.check()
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
