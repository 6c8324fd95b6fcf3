"""All that `simulate` takes, as flags and as keywords."""

from dataclasses import dataclass

from gwsel.runtime.options.base import Group, option, require, seed_option
from gwsel.runtime.options.resources import MachineOptions


@dataclass(frozen=True)
class PopulationOptions(Group):
    """Samples and genotypes"""

    samples: int = option(5000, "number of samples", "N", within="[2, inf)")
    variants: int = option(20_000, "number of variants", "N", within="[1, inf)")
    missing: float = option(0.005, "share of calls that are missing", "X", within="[0, 1)")
    rare: float = option(
        0.0, "share of variants with a frequency of 0.001 to 0.01 (default: 0)", "X", within="[0, 1]"
    )
    fst: float = option(0.0, "Fst between the two halves of the cohort (default: 0)", "F", within="[0, 1)")
    siblings: int = option(1, "full siblings in each family (default: 1, unrelated)", "K", within="[1, inf)")
    seed: int = seed_option()

    def check(self) -> None:
        require(self.siblings <= self.samples, "siblings", self.siblings, "at most --samples")


@dataclass(frozen=True)
class ArchitectureOptions(Group):
    """Traits"""

    causal: int = option(20, "number of causal variants", "N", within="[0, inf)")
    h2: float = option(0.5, "heritability, beyond the covariates", "X", within="[0, 1]")
    prevalence: float = option(0.2, "share of samples that are cases", "X", within="(0, 1)")
    shift: float = option(
        0.0,
        "what the second half's environment adds to the trait, in SDs (default: 0)",
        "D",
        within="[-100, 100]",
    )


@dataclass(frozen=True)
class SimulateOptions:
    population: PopulationOptions
    architecture: ArchitectureOptions
    resources: MachineOptions

    def __post_init__(self) -> None:
        causal, variants = self.architecture.causal, self.population.variants
        require(causal <= variants, "causal", causal, f"at most the {variants} of --variants")
