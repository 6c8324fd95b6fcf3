"""All that `transfer` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.resources import MachineOptions
from gwsel.runtime.options.score import AlleleOptions


@dataclass(frozen=True)
class TransferOptions:
    genotypes: GenotypeOptions
    matching: AlleleOptions
    resources: MachineOptions
