"""Check the inputs of a fit, and print the memory, passes and time that it will take."""

from datetime import timedelta
from typing import Any

import gwsel
from gwsel.cli.fit import configure
from gwsel.runtime.budget import mebibytes

__all__ = ["configure", "run"]


def run(**flags: Any) -> None:
    plan = gwsel.plan(verbose=True, **flags)
    held = "read at each pass" if plan.is_streamed else "held in memory"
    print(
        f"Job:       {plan.n_traits} trait(s), {plan.n_samples:,} samples, {plan.n_variants:,} variants before QC"
    )
    print(f"Genotypes: {mebibytes(plan.genotype_bytes)} MiB, {held}")
    least = f"the least that works is --memory {mebibytes(plan.least_memory)}"
    print(f"Memory:    {mebibytes(plan.memory)} MiB at most; {least}")
    print(f"Passes:    about {plan.passes}")
    print(
        f"Time:      about {plan.seconds:.0f} s ({timedelta(seconds=round(plan.seconds))}) on {plan.threads} thread(s)"
    )
