"""Principal components and relatives, and all that `pca` takes."""

from dataclasses import dataclass
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, option, require, seed_option
from gwsel.runtime.options.genotypes import GenotypeOptions, SubsetOptions
from gwsel.runtime.options.resources import ResourceOptions
from gwsel.runtime.options.types import Table

AUTO = "auto"
MAX_PCS, MOST_AUTO_PCS = 100, 20
# The boundary that KING draws between the second and the third degree.
SECOND_DEGREE = 0.0884
USUAL_COUNT = 10


def kinship_option() -> Any:
    return option(None, "plink2 .kin0 table, in place of the search for relatives", "FILE")


@dataclass(frozen=True)
class StructureOptions(Group):
    """Population structure and relatives"""

    pcs: int | str = option(
        AUTO,
        "add the first K principal components as covariates (default: auto, those that are ancestry)",
        "auto|K",
    )
    kinship: Table | None = kinship_option()
    kinship_cutoff: float = option(
        SECOND_DEGREE,
        f"keep pairs of at least this kinship in one fold (default: {SECOND_DEGREE}, second degree)",
        "X",
        within="(0, 0.5)",
    )
    ignore_relatives: bool = option(False, "draw the folds with no regard to relatives")

    def check(self) -> None:
        if isinstance(self.pcs, str) and self.pcs.isdecimal():
            object.__setattr__(self, "pcs", int(self.pcs))
        is_valid = self.pcs in (AUTO, *range(MAX_PCS + 1))
        require(is_valid, "pcs", self.pcs, f"auto or a whole number from 0 to {MAX_PCS}")
        if self.ignore_relatives and self.kinship is not None:
            raise InputError("--kinship lists relatives and --ignore-relatives ignores them; leave one out")

    @property
    def most_pcs(self) -> int:
        return MOST_AUTO_PCS if self.pcs == AUTO else int(self.pcs)


@dataclass(frozen=True)
class ComponentOptions(Group):
    """Principal components"""

    pcs: int | str = option(
        AUTO,
        f"write the first K components (default: auto, those that are ancestry, and {USUAL_COUNT} at least)",
        "auto|K",
    )
    kinship: Table | None = kinship_option()
    seed: int = seed_option()

    def check(self) -> None:
        require(self.structure.pcs != 0, "pcs", self.pcs, "auto or at least 1")

    @property
    def structure(self) -> StructureOptions:
        return StructureOptions(self.pcs, self.kinship)


@dataclass(frozen=True)
class PcaOptions:
    genotypes: GenotypeOptions
    subsets: SubsetOptions
    components: ComponentOptions
    resources: ResourceOptions
