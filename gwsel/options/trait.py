"""Which trait is analysed, and what is adjusted for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gwsel.errors import InputError
from gwsel.options.base import option, require

FAMILIES = ("gaussian", "binomial", "cox", "hinge")


@dataclass(frozen=True)
class TraitOptions:
    """Trait and covariates"""

    pheno: Any = option(None, "table of traits (default: the .fam's sixth column)", metavar="FILE")
    pheno_name: str | Sequence[str] | None = option(
        None, "traits to analyse, as A,B or all (default: the table's only trait)", nargs="+", metavar="NAME"
    )
    covar: Any = option(None, "table of covariates, which are never penalised", metavar="FILE")
    covar_name: str | Sequence[str] | None = option(
        None, "covariates to use, as A,B or PC1-PC10 (default: all)", nargs="+", metavar="NAME"
    )
    categorical: str | Sequence[str] | None = option(
        None, "covariates whose values are categories even if they are numbers", nargs="+", metavar="NAME"
    )
    family: str | None = option(None, "kind of model (default: from the trait's values)", choices=FAMILIES)
    event_name: str | None = option(
        None, "column of events (1) and censorings (0) for a Cox model; the trait is the time", metavar="NAME"
    )
    sample_weights: Any = option(None, "table of sample weights: FID IID WEIGHT", metavar="FILE")
    inverse_normal: bool = option(False, "replace a quantitative trait by the normal quantiles of its ranks")
    no_input_missing_phenotype: bool = option(False, "read -9 in traits and covariates as a number")

    def __post_init__(self) -> None:
        family = self.family
        require(family in (None, *FAMILIES), "family", family, "one of " + ", ".join(FAMILIES))
        if self.event_name is not None:
            require(family in (None, "cox"), "family", family, "cox when --event-name is given")
            object.__setattr__(self, "family", "cox")
        elif family == "cox":
            raise InputError("--family cox needs --event-name, the column that tells events from censorings")
        if self.inverse_normal:
            require(self.family in (None, "gaussian"), "family", self.family, "gaussian for --inverse-normal")
