"""How `scan` tests other genotypes than those of a fit."""

from dataclasses import dataclass

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.resources import BatchOptions
from gwsel.runtime.options.types import Fits


@dataclass(frozen=True)
class StreamOptions(BatchOptions):
    """Imputed data"""

    batch: str = option(
        "1/1", "with --model, test only the K-th of N parts of the genome, as in a job array", metavar="K/N"
    )
    model: Fits | None = option(
        None,
        "test against the backgrounds of the fits that had these --out, with their traits, and stream the genotypes",
        nargs="+",
        metavar="PREFIX",
    )

    def __post_init__(self) -> None:
        part, parts = self.numbers
        require(1 <= part <= parts, "batch", self.batch, "K/N with 1 ≤ K ≤ N")
