"""The result of `gwsel.simulate`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Where a simulated cohort is, and what is true of it.

    prefix:  that of its files.
    truth:   the causal variants, with BETA, the effect of one copy on `quant`.
    samples: each sample's IDs, population, genetic value, covariates and traits.
    """

    prefix: str
    truth: pd.DataFrame
    samples: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"<Simulation at {self.prefix}: {len(self.samples)} samples, {len(self.truth)} causal variants>"
        )

    @property
    def inputs(self) -> dict[str, Any]:
        """The keywords that give this cohort to `gwsel.fit` or `gwsel.scan`, but for `pheno_name`."""
        return {"bfile": self.prefix, "pheno": f"{self.prefix}.pheno", "covar": f"{self.prefix}.covar"}
