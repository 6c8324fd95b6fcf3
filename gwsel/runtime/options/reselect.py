"""All that `reselect` takes. An option that is None stays as it was in the fit."""

import re
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, flag, groups_of, option
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.loci import FineMappingOptions, LociOptions, StabilityOptions
from gwsel.runtime.options.model import RULES
from gwsel.runtime.options.resources import ResourceOptions

# These groups of a fit's options have no part in its search.
AFTER_SEARCH = (LociOptions, FineMappingOptions, StabilityOptions)
# A result holds what these files did, so they are not needed again.
IN_RESULT = ("fold_file", "lambdas", "sumstats", "ld", "n")


@dataclass(frozen=True)
class ChoiceOptions(Group):
    """Another model of the path (without any of these, the fit's own)"""

    select: str | None = option(None, "the rule that chooses it, as in fit", choices=RULES)
    at_lambda: float | None = option(None, "the model whose λ is nearest to this", "L", within="(0, inf)")
    at_size: int | None = option(
        None, "the last model before the path has more variants than this", "N", within="[0, inf)"
    )

    def check(self) -> None:
        if len(given := [flag(name) for name, value in vars(self).items() if value is not None]) > 1:
            raise InputError(f"{given[0]} and {given[1]} both choose the model; leave one out")


def names_files(option: Field[Any]) -> bool:
    return option.metadata.get("metavar") in ("FILE", "PREFIX")


def _again(name: str, title: str, options: Iterable[Field[Any]]) -> Any:
    """A group of these options of `fit` without their defaults. A switch is off unless it is given again."""

    def again(option: Field[Any]) -> tuple[str, Any, Any]:
        metadata = option.metadata | {"help": re.sub(r" \(default: .*\)$", "", option.metadata["help"])}
        kind: Any = option.type
        if option.default is False:
            return option.name, kind, field(default=False, metadata=metadata)
        return option.name, kind | None, field(default=None, metadata=metadata)

    return make_dataclass(name, map(again, options), frozen=True, namespace={"__doc__": title})


def _inputs() -> Iterable[Field[Any]]:
    for group in groups_of(FitOptions):
        if group not in (*AFTER_SEARCH, ResourceOptions):
            for each in fields(group):
                if group is GenotypeOptions or (names_files(each) and each.name not in IN_RESULT):
                    yield each


if TYPE_CHECKING:
    LookOptions: TypeAlias = Any
    InputOptions: TypeAlias = Any
else:
    LookOptions = _again(
        "LookOptions",
        "Loci and sets of a second look (a value that is not given stays as in the fit)",
        (each for group in AFTER_SEARCH for each in fields(group)),
    )
    InputOptions = _again(
        "InputOptions", "Inputs of the fit (needed only for files that have moved, and for arrays)", _inputs()
    )


@dataclass(frozen=True)
class ReselectOptions:
    choice: ChoiceOptions
    look: LookOptions
    inputs: InputOptions
    resources: ResourceOptions
