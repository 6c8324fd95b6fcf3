"""All that `fit` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.errors import InputError
from gwsel.options.batch import BatchOptions
from gwsel.options.filters import FilterOptions
from gwsel.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.options.interactions import TermOptions
from gwsel.options.loci import LociOptions
from gwsel.options.model import GridOptions, MethodOptions, PenaltyOptions, TuningOptions
from gwsel.options.resources import ResourceOptions
from gwsel.options.stability import StabilityOptions
from gwsel.options.structure import StructureOptions
from gwsel.options.trait import TraitOptions


@dataclass(frozen=True)
class FitOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    method: MethodOptions
    penalty: PenaltyOptions
    filters: FilterOptions
    terms: TermOptions
    grid: GridOptions
    tuning: TuningOptions
    structure: StructureOptions
    stability: StabilityOptions
    loci: LociOptions
    batch: BatchOptions
    resources: ResourceOptions

    def __post_init__(self) -> None:
        self.filters.check_use(self.method.method, self.stability.stability)
        self.terms.check_use(self.method.method, self.filters.filter, self.penalty.l1_ratios)
        if self.method.refit and (self.terms.dominance or self.terms.interactions):
            raise InputError(
                "--refit tests additive effects, so it cannot take --dominance or --interactions"
            )
