"""All that `scan` takes, as flags and as keywords."""

from dataclasses import dataclass, replace

from gwsel.errors import InputError
from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.loci import FineMappingOptions
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.options.streaming import StreamOptions
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.runtime.options.trait import TraitOptions

TESTS = ("mixed", "plain")


@dataclass(frozen=True)
class AssociationOptions:
    """The test"""

    test: str = option(
        "mixed",
        "beside a background of the other chromosomes, or as plink2 --glm (default: mixed)",
        choices=TESTS,
    )
    seed: int = option(1, "seed of all that is random (default: 1)", type=int, metavar="N")

    def __post_init__(self) -> None:
        require(self.test in TESTS, "test", self.test, "mixed or plain")
        require(self.seed >= 0, "seed", self.seed, "at least 0")

    @property
    def is_plain(self) -> bool:
        return self.test == "plain"


@dataclass(frozen=True)
class ScanOptions:
    genotypes: GenotypeOptions
    trait: TraitOptions
    subsets: SubsetOptions
    association: AssociationOptions
    structure: StructureOptions
    stream: StreamOptions
    fine_mapping: FineMappingOptions
    resources: ResourceOptions

    def __post_init__(self) -> None:
        if self.stream.model is None and (self.stream, self.fine_mapping) != (
            StreamOptions(),
            FineMappingOptions(),
        ):
            raise InputError("in a scan, --batch and the flags of fine-mapping need --model")
        if self.association.is_plain and self.structure.kinship is not None:
            raise InputError("--test plain treats all samples as unrelated, so it has no use for --kinship")
        if self.association.is_plain and self.structure.pcs == AUTO:
            object.__setattr__(self, "structure", replace(self.structure, pcs=0))
