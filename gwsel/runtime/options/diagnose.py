"""All that `diagnose` takes, as flags and as keywords."""

from dataclasses import dataclass
from typing import ClassVar

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.model import GridOptions, PenaltyOptions, TuningOptions
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.options.structure import StructureOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.options.types import IdList

MAX_REPLICATES = 10_000


@dataclass(frozen=True)
class DiagnosticOptions:
    """Diagnostics"""

    USUAL_CAUSAL: ClassVar[int] = 20

    support: IdList | None = option(
        None,
        "variants for the irrepresentable condition: IDs, or a table ID BETA (default: the chosen model)",
        metavar="FILE",
    )
    replicates: int = option(
        10, "simulated traits for bias and variance; 0 for none (default: 10)", type=int, metavar="N"
    )
    causal: int | None = option(
        None,
        f"causal variants of those traits (default: {USUAL_CAUSAL}, or a quarter of the variants if that is fewer)",
        type=int,
        metavar="N",
    )
    heritability: float = option(0.5, "their heritability (default: 0.5)", type=float, metavar="H")

    def __post_init__(self) -> None:
        count = self.replicates
        require(
            count != 1 and count in range(MAX_REPLICATES + 1),
            "replicates",
            count,
            f"0, or 2 to {MAX_REPLICATES}",
        )
        require(self.causal is None or self.causal >= 1, "causal", self.causal, "at least 1")
        require(0 <= self.heritability < 1, "heritability", self.heritability, "at least 0 and below 1")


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
