"""All that `scan` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.options.resources import ResourceOptions
from gwsel.options.trait import TraitOptions


@dataclass(frozen=True)
class ScanOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    resources: ResourceOptions
