"""How loci are called and annotated."""

from dataclasses import dataclass

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.types import FilePath


@dataclass(frozen=True)
class LociOptions:
    """Loci"""

    fdr: float = option(
        0.05, "false discovery rate among the confident loci (default: 0.05)", type=float, metavar="Q"
    )
    genes: FilePath | None = option(
        None, "GFF3, GTF or BED file: adds each locus's overlapping and nearest genes", metavar="FILE"
    )

    def __post_init__(self) -> None:
        require(0 < self.fdr < 1, "fdr", self.fdr, "above 0 and below 1")
