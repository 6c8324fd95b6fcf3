"""All that `transfer` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.options.genotypes import GenotypeOptions
from gwsel.options.resources import MachineOptions
from gwsel.options.score import AlleleOptions


@dataclass(frozen=True)
class TransferOptions:
    genotypes: GenotypeOptions
    matching: AlleleOptions
    resources: MachineOptions
