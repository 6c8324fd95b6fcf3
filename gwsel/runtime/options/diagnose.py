"""All that `diagnose` takes, as flags and as keywords."""

from dataclasses import dataclass
from typing import ClassVar

from gwsel.runtime.options.base import Group, option, require
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.model import GridOptions, PenaltyOptions, TuningOptions
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.options.structure import StructureOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.options.types import IdList

MAX_REPLICATES = 10_000


@dataclass(frozen=True)
class DiagnosticOptions(Group):
    """Diagnostics"""

    USUAL_CAUSAL: ClassVar[int] = 20

    support: IdList | None = option(
        None,
        "variants for the irrepresentable condition: IDs, or a table ID BETA (default: the chosen model)",
        "FILE",
    )
    replicates: int = option(
        10, "simulated traits for bias and variance; 0 for none", "N", within=f"[0, {MAX_REPLICATES}]"
    )
    causal: int | None = option(
        None,
        f"causal variants of those traits (default: {USUAL_CAUSAL}, or a quarter of the variants if that is fewer)",
        "N",
        within="[1, inf)",
    )
    heritability: float = option(0.5, "their heritability", "H", within="[0, 1)")

    def check(self) -> None:
        require(self.replicates != 1, "replicates", 1, f"0, or 2 to {MAX_REPLICATES}")


@dataclass(frozen=True)
class DiagnoseOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    diagnostics: DiagnosticOptions
    penalty: PenaltyOptions
    grid: GridOptions
    tuning: TuningOptions
    structure: StructureOptions
    resources: ResourceOptions
