"""How confident loci are fine-mapped."""

from dataclasses import dataclass

from gwsel.runtime.options.base import option, require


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
