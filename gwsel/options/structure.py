"""Principal components and relatives."""

from dataclasses import dataclass
from typing import Any

from gwsel.errors import InputError
from gwsel.options.base import option, require

MAX_PCS = 100
# The boundary that KING draws between the second and the third degree.
SECOND_DEGREE = 0.0884


@dataclass(frozen=True)
class StructureOptions:
    """Population structure and relatives"""

    pcs: int = option(0, "add the first K principal components as covariates", type=int, metavar="K")
    kinship: Any = option(None, "plink2 .kin0 table, in place of the search for relatives", metavar="FILE")
    kinship_cutoff: float = option(
        SECOND_DEGREE,
        f"keep pairs of at least this kinship in one fold (default: {SECOND_DEGREE}, second degree)",
        type=float,
        metavar="X",
    )
    ignore_relatives: bool = option(False, "draw the folds with no regard to relatives")

    def __post_init__(self) -> None:
        require(self.pcs in range(MAX_PCS + 1), "pcs", self.pcs, f"a whole number from 0 to {MAX_PCS}")
        require(0 < self.kinship_cutoff < 0.5, "kinship_cutoff", self.kinship_cutoff, "above 0 and below 0.5")
        if self.ignore_relatives and self.kinship is not None:
            raise InputError("--kinship lists relatives and --ignore-relatives ignores them; leave one out")
