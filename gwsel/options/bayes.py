"""What --method bayes takes."""

from dataclasses import dataclass

from gwsel.options.base import option, require

FIRST_SWEEPS = 40


@dataclass(frozen=True)
class BayesOptions:
    """Bayesian selection (--method bayes)"""

    prevalence: float | None = option(
        None,
        "share of cases in the population, for a heritability on the liability scale",
        type=float,
        metavar="K",
    )
    max_sweeps: int = option(
        250,
        "most sweeps over the genome, if the chains have not converged (default: 250)",
        type=int,
        metavar="N",
    )

    def __post_init__(self) -> None:
        share, sweeps = self.prevalence, self.max_sweeps
        require(share is None or 0 < share < 1, "prevalence", share, "above 0 and below 1")
        require(
            sweeps >= FIRST_SWEEPS and sweeps % 1 == 0,
            "max_sweeps",
            sweeps,
            f"a whole number from {FIRST_SWEEPS}",
        )
        object.__setattr__(self, "max_sweeps", int(sweeps))
