"""What --method bayes takes."""

from collections.abc import Mapping
from dataclasses import dataclass

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.trait import check_prevalence, prevalence_option
from gwsel.runtime.options.types import Table

FIRST_SWEEPS = 36


@dataclass(frozen=True)
class BayesOptions:
    """Bayesian selection (--method bayes)"""

    variant_features: Table | Mapping[str, float] | None = option(
        None,
        "numbers by variant, such as annotations or another study's p-values; their weight is learnt",
        metavar="FILE",
    )
    prevalence: float | None = prevalence_option("heritability")
    max_sweeps: int = option(
        200,
        "most sweeps over the genome, if the chains have not converged (default: 200)",
        type=int,
        metavar="N",
    )

    def __post_init__(self) -> None:
        check_prevalence(self.prevalence)
        sweeps = self.max_sweeps
        require(
            sweeps >= FIRST_SWEEPS and sweeps % 1 == 0,
            "max_sweeps",
            sweeps,
            f"a whole number from {FIRST_SWEEPS}",
        )
        object.__setattr__(self, "max_sweeps", int(sweeps))
