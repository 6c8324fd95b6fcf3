"""What is made of a chosen model: its loci, their credible sets, and the stability of its variants."""

from dataclasses import dataclass
from math import inf

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.types import FilePath

MAX_SUBSAMPLES = 10_000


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


@dataclass(frozen=True)
class FineMappingOptions:
    """Fine-mapping"""

    no_fine_mapping: bool = option(False, "make no credible sets and no inclusion probabilities")
    credible_level: float = option(
        0.95,
        "the probability that a credible set holds its causal variant (default: 0.95)",
        type=float,
        metavar="P",
    )

    def __post_init__(self) -> None:
        require(
            0.5 <= self.credible_level < 1, "credible_level", self.credible_level, "at least 0.5 and below 1"
        )


@dataclass(frozen=True)
class StabilityOptions:
    """Stability selection"""

    stability: int = option(
        0, "count how often each variant is selected in B half-samples; 100 is usual", type=int, metavar="B"
    )
    stability_threshold: float = option(
        0.75, "selection frequency from which a variant is stable (default: 0.75)", type=float, metavar="F"
    )
    stability_false: float = option(
        1.0, "bound on the expected number of false stable variants (default: 1)", type=float, metavar="E"
    )

    def __post_init__(self) -> None:
        count, threshold = self.stability, self.stability_threshold
        require(
            count in range(MAX_SUBSAMPLES + 1), "stability", count, f"a whole number up to {MAX_SUBSAMPLES}"
        )
        require(0.5 < threshold <= 1, "stability_threshold", threshold, "above 0.5 and at most 1")
        require(0 < self.stability_false < inf, "stability_false", self.stability_false, "above 0")
