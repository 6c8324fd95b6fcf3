"""All that `scan` takes, as flags and as keywords."""

from dataclasses import dataclass, replace

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, option, require, seed_option
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.loci import FineMappingOptions
from gwsel.runtime.options.resources import BatchOptions, ResourceOptions
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.runtime.options.trait import TraitOptions
from gwsel.runtime.options.types import FilePath, Fits

TESTS = ("mixed", "plain")


@dataclass(frozen=True)
class AssociationOptions(Group):
    """The test"""

    test: str = option(
        "mixed", "beside a background of the other chromosomes, or as plink2 --glm", choices=TESTS
    )
    seed: int = seed_option()

    @property
    def is_plain(self) -> bool:
        return self.test == "plain"


@dataclass(frozen=True)
class StreamOptions(BatchOptions):
    """Imputed data"""

    batch: str = option(
        "1/1", "with --model, test only the K-th of N parts of the genome, as in a job array", "K/N"
    )
    model: Fits | None = option(
        None,
        "test against the backgrounds of the fits that had these --out, with their traits, and stream the genotypes",
        "PREFIX",
        nargs="+",
    )

    def check(self) -> None:
        part, parts = self.numbers
        require(1 <= part <= parts, "batch", self.batch, "K/N with 1 ≤ K ≤ N")
        if self.model is None and parts > 1:
            raise InputError("in a scan, --batch and its parts need --model")


@dataclass(frozen=True)
class RegionOptions(FineMappingOptions):
    """Regions and credible sets"""

    genes: FilePath | None = option(
        None, "GFF3, GTF or BED file: adds each region's overlapping and nearest genes", "FILE"
    )


@dataclass(frozen=True)
class ScanOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    association: AssociationOptions
    structure: StructureOptions
    stream: StreamOptions
    regions: RegionOptions
    resources: ResourceOptions

    def __post_init__(self) -> None:
        if self.association.is_plain and self.structure.kinship is not None:
            raise InputError("--test plain treats all samples as unrelated, so it has no use for --kinship")
        if self.association.is_plain and self.structure.pcs == AUTO:
            object.__setattr__(self, "structure", replace(self.structure, pcs=0))
