"""Which trait is analysed, and what is adjusted for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, files_option, listed, option, require
from gwsel.runtime.options.registry import FAMILIES
from gwsel.runtime.options.types import IdList, Table, Tables


def numbers_and_names(given: Any) -> tuple[list[float], list[str]]:
    """The numbers and the other words in one value or several, which may be lists such as "-3,-1"."""
    words = listed(given)
    numbers = [word for word in words if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word)]
    return list(map(float, numbers)), [word for word in words if word and word not in numbers]


@dataclass(frozen=True)
class TraitOptions(Group):
    """Trait and covariates"""

    pheno: Table | None = option(None, "table of traits (default: the .fam's sixth column)", "FILE")
    pheno_name: str | Sequence[str] | None = option(
        None, "traits to analyse, as A,B or all (default: the table's only trait)", "NAME", nargs="+"
    )
    covar: Tables | None = option(None, "tables of covariates, which are never penalised", "FILE", nargs="+")
    covar_name: str | Sequence[str] | None = option(
        None, "covariates to use, as A,B or PC1-PC10 (default: all)", "NAME", nargs="+"
    )
    categorical: str | Sequence[str] | None = option(
        None, "further covariates, whose values are categories even if they are numbers", "NAME", nargs="+"
    )
    condition: str | Sequence[str] | None = option(
        None, "variants whose copies are further covariates, as rs1,rs2", "ID", nargs="+"
    )
    condition_list: IdList | None = files_option("the same for the variants listed")
    family: str | None = option(None, "kind of model (default: from the trait's values)", choices=FAMILIES)
    event_name: str | None = option(
        None, "column of events (1) and censorings (0) for a Cox model; the trait is the time", "NAME"
    )
    sample_weights: Table | None = option(None, "table of sample weights: FID IID WEIGHT", "FILE")
    inverse_normal: bool = option(False, "replace a quantitative trait by the normal quantiles of its ranks")
    no_input_missing_phenotype: bool = option(False, "take no number for a missing code, not even -9")
    input_missing_phenotype: float | str | Sequence[float | str] | None = option(
        None, "numbers that mean a missing trait or covariate, as -3,-1 (default: -9)", "X", nargs="+"
    )
    real_values: float | str | Sequence[float | str] | None = option(
        None, "numbers that look like codes but are real, or columns without codes", "X", nargs="+"
    )

    def check(self) -> None:
        missing, words = numbers_and_names(self.input_missing_phenotype)
        require(not words, "input_missing_phenotype", ",".join(words), "numbers")
        for code in set(missing).intersection(numbers_and_names(self.real_values)[0]):
            raise InputError(f"{code:g} is in both --input-missing-phenotype and --real-values")
        family = self.family
        kind = family and FAMILIES[family].kind
        if self.event_name is not None:
            require(kind in (None, "survival"), "family", family, "cox when --event-name is given")
            object.__setattr__(self, "family", family or "cox")
            kind = "survival"
        elif kind == "survival":
            raise InputError(
                f"--family {family} needs --event-name, the column that tells events from censorings"
            )
        if self.inverse_normal:
            require(kind in (None, "quantitative"), "family", self.family, "gaussian for --inverse-normal")


# These also say how the covariates of new samples are read.
CODE_OPTIONS = [
    each
    for each in fields(TraitOptions)
    if each.name in ("input_missing_phenotype", "real_values", "no_input_missing_phenotype")
]


def prevalence_option(figure: str) -> Any:
    return option(
        None,
        f"share of cases in the population, to give the {figure} on the liability scale",
        "K",
        within="(0, 1)",
    )
