"""All that `fit` takes, as flags and as keywords."""

from dataclasses import Field, dataclass, fields, replace
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import flag, require
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.loci import FineMappingOptions, LociOptions, StabilityOptions
from gwsel.runtime.options.model import (
    BayesOptions,
    FilterOptions,
    GridOptions,
    MethodOptions,
    PenaltyOptions,
    TermOptions,
    TuningOptions,
)
from gwsel.runtime.options.resources import BatchOptions, ResourceOptions
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.runtime.options.sumstats import GwasOptions
from gwsel.runtime.options.trait import TraitOptions

_FOR_ALL_METHODS = ("method", "refit", "penalty_factors", "no_early_stop")
# What has no meaning for statistics, and what has none without a cohort. A group stands for all its options.
_NOT_FOR_GWAS = (
    "refit",
    "penalty",
    "mcp_gamma",
    "groups",
    "ridge_solver",
    FilterOptions,
    TermOptions,
    StabilityOptions,
)
_OF_A_COHORT = (
    TraitOptions,
    "kinship",
    "kinship_cutoff",
    "ignore_relatives",
    "fold_file",
    "batch",
    "scheduler",
)


@dataclass(frozen=True)
class DataOptions:
    """What is analysed. These reach the results only through the cohort that they give."""

    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions


@dataclass(frozen=True)
class ModelOptions:
    """All else that the results depend on."""

    gwas: GwasOptions
    method: MethodOptions
    bayes: BayesOptions
    penalty: PenaltyOptions
    filters: FilterOptions
    terms: TermOptions
    grid: GridOptions
    tuning: TuningOptions
    structure: StructureOptions
    stability: StabilityOptions
    loci: LociOptions
    fine_mapping: FineMappingOptions


@dataclass(frozen=True)
class FitOptions(ModelOptions, DataOptions):
    """Its own groups say where and in how many parts a fit is run, which changes no result."""

    batch: BatchOptions
    resources: ResourceOptions

    def __post_init__(self) -> None:
        if self.method.method == "ridge":
            require(self.penalty.l1_ratios in ([0], [1]), "l1_ratio", self.penalty.l1_ratio, "0 for ridge")
            object.__setattr__(self, "method", replace(self.method, method="lasso"))
            object.__setattr__(self, "penalty", replace(self.penalty, l1_ratio=0))
        self.filters.check_use(self.method.method, self.stability.stability)
        self.terms.check_use(self.method.method, self.filters.filter, self.penalty.l1_ratios)
        if self.method.refit and (self.terms.dominance or self.terms.interactions):
            raise InputError(
                "--refit tests additive effects, so it cannot take --dominance or --interactions"
            )
        if self.gwas.sumstats is not None:
            require(
                self.method.method in ("lasso", "bayes"),
                "method",
                self.method.method,
                "lasso, ridge or bayes with --sumstats",
            )
            for name in self._given(_NOT_FOR_GWAS):
                raise InputError(f"a fit with --sumstats has no use for {flag(name)}")

    def check_without_cohort(self) -> None:
        given = [name for name in self._given(_OF_A_COHORT) if name != "family"]
        for name in [*given, *["pcs"] * (self.structure.pcs not in (0, AUTO))]:
            raise InputError(
                f"{flag(name)} needs a cohort beside --sumstats; give its genotypes with --bfile or the like"
            )

    def _given(self, among: tuple[Any, ...]) -> list[str]:
        return [
            field.name
            for group in vars(self).values()
            for field in fields(group)
            if (type(group) in among or field.name in among) and _is_given(group, field)
        ]

    @property
    def method_name(self) -> str:
        """Regression on components is asked for as a filter."""
        return "pcs" if self.filters.filter == "pcs" else self.method.method

    def for_some_methods(self) -> list[str]:
        """The options that are given and that not every method takes."""
        given = self._given((MethodOptions, BayesOptions, PenaltyOptions, GridOptions))
        return [name for name in given if name not in _FOR_ALL_METHODS]


def _is_given(group: Any, field: Field[Any]) -> bool:
    if field.name == "l1_ratio":
        return group.l1_ratios != [1]
    value = getattr(group, field.name)
    return value is not None if field.default is None else value != field.default
