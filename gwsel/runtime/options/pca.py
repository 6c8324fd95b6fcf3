"""All that `pca` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.runtime.options.types import Table

USUAL_COUNT = 10


@dataclass(frozen=True)
class ComponentOptions:
    """Principal components"""

    pcs: int | str = option(
        AUTO,
        f"write the first K components (default: auto, those that are ancestry, and {USUAL_COUNT} at least)",
        metavar="auto|K",
    )
    kinship: Table | None = option(
        None, "plink2 .kin0 table, in place of the search for relatives", metavar="FILE"
    )
    seed: int = option(1, "seed of all that is random (default: 1)", type=int, metavar="N")

    def __post_init__(self) -> None:
        require(self.structure.pcs != 0, "pcs", self.pcs, "auto or at least 1")
        require(self.seed >= 0, "seed", self.seed, "at least 0")

    @property
    def structure(self) -> StructureOptions:
        return StructureOptions(self.pcs, self.kinship)


@dataclass(frozen=True)
class PcaOptions:
    genotypes: GenotypeOptions
    subsets: SubsetOptions
    components: ComponentOptions
    resources: ResourceOptions
