"""The result of `gwsel.plan`."""

from dataclasses import dataclass
from datetime import timedelta

from gwsel.runtime.budget import mebibytes


@dataclass(frozen=True)
class Plan:
    """What a fit will need. Printed, it reads as the command shows it.

    memory:         the peak to expect, in bytes.
    least_memory:   the smallest budget that works, in bytes.
    seconds:        the wall time to expect.
    passes:         how often the genotypes will be gone through.
    threads:        the threads that the time assumes.
    n_traits:       the traits that can be fitted.
    n_samples:      the samples of the genotypes.
    n_variants:     the variants before QC.
    genotype_bytes: the size of the packed genotypes.
    is_streamed:    whether each pass reads them, since they do not fit in memory.
    """

    memory: int
    least_memory: int
    seconds: float
    passes: int
    threads: int
    n_traits: int
    n_samples: int
    n_variants: int
    genotype_bytes: int
    is_streamed: bool

    def __str__(self) -> str:
        held = "read at each pass" if self.is_streamed else "held in memory"
        least = f"the least that works is --memory {mebibytes(self.least_memory)}"
        clock = timedelta(seconds=round(self.seconds))
        return (
            f"Job:       {self.n_traits} trait(s), {self.n_samples:,} samples, {self.n_variants:,} variants before QC\n"
            f"Genotypes: {mebibytes(self.genotype_bytes)} MiB, {held}\n"
            f"Memory:    {mebibytes(self.memory)} MiB at most; {least}\n"
            f"Passes:    about {self.passes}\n"
            f"Time:      about {self.seconds:.0f} s ({clock}) on {self.threads} thread(s)"
        )
