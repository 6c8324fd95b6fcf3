"""Stability selection."""

from dataclasses import dataclass
from math import inf

from gwsel.runtime.options.base import option, require

MAX_SUBSAMPLES = 10_000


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
