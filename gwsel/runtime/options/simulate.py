"""All that `simulate` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.runtime.options.base import option, require
from gwsel.runtime.options.resources import MachineOptions


@dataclass(frozen=True)
class PopulationOptions:
    """Samples and genotypes"""

    samples: int = option(5000, "number of samples (default: 5000)", type=int, metavar="N")
    variants: int = option(20_000, "number of variants (default: 20000)", type=int, metavar="N")
    missing: float = option(
        0.005, "share of calls that are missing (default: 0.005)", type=float, metavar="X"
    )
    rare: float = option(
        0.0, "share of variants with a frequency of 0.001 to 0.01 (default: 0)", type=float, metavar="X"
    )
    fst: float = option(0.0, "Fst between the two halves of the cohort (default: 0)", type=float, metavar="F")
    siblings: int = option(1, "full siblings in each family (default: 1, unrelated)", type=int, metavar="K")
    seed: int = option(1, "seed of all that is random (default: 1)", type=int, metavar="N")

    def __post_init__(self) -> None:
        for name, least in (("samples", 2), ("variants", 1), ("siblings", 1), ("seed", 0)):
            value = getattr(self, name)
            require(
                hasattr(value, "__index__") and value >= least, name, value, f"a whole number from {least}"
            )
        require(0 <= self.missing < 1, "missing", self.missing, "at least 0 and below 1")
        require(0 <= self.rare <= 1, "rare", self.rare, "between 0 and 1")
        require(0 <= self.fst < 1, "fst", self.fst, "at least 0 and below 1")
        require(self.siblings <= self.samples, "siblings", self.siblings, "at most --samples")


@dataclass(frozen=True)
class ArchitectureOptions:
    """Traits"""

    causal: int = option(20, "number of causal variants (default: 20)", type=int, metavar="N")
    h2: float = option(0.5, "heritability, beyond the covariates (default: 0.5)", type=float, metavar="X")
    prevalence: float = option(0.2, "share of samples that are cases (default: 0.2)", type=float, metavar="X")
    shift: float = option(
        0.0,
        "what the second half's environment adds to the trait, in SDs (default: 0)",
        type=float,
        metavar="D",
    )

    def __post_init__(self) -> None:
        require(hasattr(self.causal, "__index__") and self.causal >= 0, "causal", self.causal, "a count")
        require(0 <= self.h2 <= 1, "h2", self.h2, "between 0 and 1")
        require(0 < self.prevalence < 1, "prevalence", self.prevalence, "above 0 and below 1")
        require(abs(self.shift) <= 100, "shift", self.shift, "between -100 and 100")


@dataclass(frozen=True)
class SimulateOptions:
    population: PopulationOptions
    architecture: ArchitectureOptions
    resources: MachineOptions

    def __post_init__(self) -> None:
        causal, variants = self.architecture.causal, self.population.variants
        require(causal <= variants, "causal", causal, f"at most the {variants} of --variants")
