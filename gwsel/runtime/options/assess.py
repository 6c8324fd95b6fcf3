"""What `assess` takes beside the options of `fit`, and the methods that it compares."""

import dataclasses
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import Group, argument_of, flag, listed, option, parse_options, require
from gwsel.runtime.options.fit import FitOptions

SCHEMES = ("nested", "cv", "split", "loo")
MAX_REPEATS = 100
MAX_RANDOM_SETS = 10_000
_MOST_PARTS = 100
_SWITCH = {"yes": True, "no": False}
# Methods that are compared have the same samples, variants and folds.
_SHARED_GROUPS = ("genotypes", "trait", "subsets", "structure", "batch", "resources", "loci", "stability")
_SHARED_FIELDS = ("folds", "fold_file", "seed")


@dataclass(frozen=True)
class AssessmentOptions(Group):
    """Assessment"""

    compare: str | Sequence[str] | Mapping[str, str | Mapping[str, Any]] | None = option(
        None,
        "methods to assess on the same folds, each with its own options: lasso ridge 'ols screen-top=10,100'",
        "METHOD",
        nargs="+",
    )
    scheme: str = option(
        "nested",
        "nested CV; plain CV, tuned on the folds it reports; train, validation and test; or leave-one-out "
        "(default: nested)",
        choices=SCHEMES,
    )
    repeats: int = option(1, "draw the folds or the split this often", "R", within=f"[1, {MAX_REPEATS}]")
    split: str | Sequence[float] | None = option(
        None, "shares of train, validation and test (default: 60,20,20)", "A,B,C"
    )
    random_sets: int = option(
        0,
        "rank each selected set among B random ones of like allele frequencies",
        "B",
        within=f"[0, {MAX_RANDOM_SETS}]",
    )

    def check(self) -> None:
        require(self.repeats == 1 or self.scheme != "loo", "repeats", self.repeats, "1 for leave-one-out")
        if self.split is not None:
            require(self.scheme in ("nested", "split"), "scheme", self.scheme, "split when --split is given")
            object.__setattr__(self, "scheme", "split")
            _ = self.parts

    @property
    def parts(self) -> list[int]:
        """The split in its smallest whole numbers."""
        given = "60,20,20" if self.split is None else self.split
        try:
            shares = [Fraction(float(item)).limit_denominator(10_000) for item in listed(given)]
        except (ValueError, OverflowError):
            shares = []
        require(len(shares) == 3 and min(shares) > 0, "split", given, "three shares such as 60,20,20")
        n_parts = math.lcm(*((share / sum(shares)).denominator for share in shares))
        require(n_parts <= _MOST_PARTS, "split", given, "in whole percent")
        return [int(n_parts * share / sum(shares)) for share in shares]


def parse_methods(keywords: Mapping[str, Any]) -> tuple[AssessmentOptions, dict[str, FitOptions]]:
    """Each method by its name. Its own options override the keywords, which hold for all."""
    own = {field.name for field in dataclasses.fields(AssessmentOptions)}
    assessment = AssessmentOptions(**{name: keywords[name] for name in own & set(keywords)})
    common, given = {name: keywords[name] for name in set(keywords) - own}, assessment.compare
    if given is None:
        options = parse_options(FitOptions, common)
        return assessment, {"ridge" if options.penalty.l1_ratios == [0] else options.method_name: options}
    if not isinstance(given, Mapping):
        given = {" ".join(str(text).split()): text for text in ([given] if isinstance(given, str) else given)}
    require(bool(given), "compare", assessment.compare, "at least one method")
    methods = {}
    for name, method in given.items():
        try:
            require(name != "covariates", "compare", name, "another name, since that is the baseline's")
            methods[str(name)] = parse_options(FitOptions, common | _overrides(method))
        except InputError as error:
            raise InputError(f"--compare {name!r}: {error}") from None
    return assessment, methods


def _overrides(method: Mapping[str, Any] | str) -> dict[str, Any]:
    """The keywords in a mapping, or in a text such as `forward select=bic`."""
    fields = {
        field.name: field
        for group in dataclasses.fields(FitOptions)
        if group.name not in _SHARED_GROUPS
        for field in dataclasses.fields(group.type)  # type: ignore[arg-type]
        if field.name not in _SHARED_FIELDS
    }
    keywords = dict(method) if isinstance(method, Mapping) else _words(str(method))
    for name, value in keywords.items():
        if name not in fields:
            raise InputError(f"{name} is not an option of one method; those are {', '.join(fields)}")
        if isinstance(value, str):
            is_switch = fields[name].default is False
            try:
                keywords[name] = (
                    _SWITCH[value] if is_switch else argument_of(fields[name]).get("type", str)(value)
                )
            except (KeyError, ValueError):
                raise InputError(f"{value!r} is not a value of {flag(name)}") from None
    return keywords


def _words(text: str) -> dict[str, Any]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(str(error)) from None
    if words and "=" not in words[0]:
        words[0] = f"method={words[0]}"
    if not words or not all("=" in word for word in words):
        raise InputError("write a method and then OPTION=VALUE, as in 'lasso filter=f-score screen-top=100'")
    keywords = {}
    for name, value in (word.split("=", 1) for word in words):
        if (name := name.lstrip("-").replace("-", "_")) in keywords:
            raise InputError(f"{flag(name)} is given twice, but it takes one value")
        keywords[name] = value
    return keywords
