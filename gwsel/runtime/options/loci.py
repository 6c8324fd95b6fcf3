"""What is made of a chosen model: its loci, their credible sets, and the stability of its variants."""

from dataclasses import dataclass

from gwsel.runtime.options.base import Group, option
from gwsel.runtime.options.types import FilePath

MAX_SUBSAMPLES = 10_000


@dataclass(frozen=True)
class LociOptions(Group):
    """Loci"""

    fdr: float = option(0.05, "false discovery rate among the confident loci", "Q", within="(0, 1)")
    genes: FilePath | None = option(
        None, "GFF3, GTF or BED file: adds each locus's overlapping and nearest genes", "FILE"
    )


@dataclass(frozen=True)
class FineMappingOptions(Group):
    """Fine-mapping"""

    no_fine_mapping: bool = option(False, "make no credible sets and no inclusion probabilities")
    credible_level: float = option(
        0.95, "the probability that a credible set holds its causal variant", "P", within="[0.5, 1)"
    )

    @property
    def level(self) -> float | None:
        """That of the credible sets, if there are any."""
        return None if self.no_fine_mapping else self.credible_level


@dataclass(frozen=True)
class StabilityOptions(Group):
    """Stability selection"""

    stability: int = option(
        0,
        "count how often each variant is selected in B half-samples; 100 is usual",
        "B",
        within=f"[0, {MAX_SUBSAMPLES}]",
    )
    stability_threshold: float = option(
        0.75, "selection frequency from which a variant is stable", "F", within="(0.5, 1]"
    )
    stability_false: float = option(
        1.0, "bound on the expected number of false stable variants", "E", within="(0, inf)"
    )
