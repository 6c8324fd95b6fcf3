"""How an option is declared, and how it becomes a keyword of a function and reaches its group."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from inspect import Parameter
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, TypeVar, Union, cast, get_args, get_origin

from gwsel.errors import InputError

Bundle = TypeVar("Bundle")
Function = TypeVar("Function", bound=Callable[..., Any])
_NUMBERS: dict[Any, type] = {int: int, int | None: int, float: float, float | None: float}


def option(default: Any, help: str, metavar: str = "", **argument: Any) -> Any:
    """Declare a dataclass field that is also a flag, whose name is the field's with dashes.

    `within` bounds a number by an interval such as "[0, 1)", and the rest of `argument` goes to argparse's
    `add_argument`. A field whose default is False is a switch. The help ends with any default that it leaves out.
    """
    if default and "(default" not in help:
        help += f" (default: {default:g})" if isinstance(default, float) else f" (default: {default})"
    named = {"metavar": metavar} if metavar else {}
    return field(default=default, metadata={"help": help, **named, **argument})


def files_option(help: str, metavar: str = "FILE", type: type = Path) -> Any:
    return option(None, help, metavar, nargs="+", type=type)


def seed_option() -> Any:
    return option(1, "seed of all that is random", "N", within="[0, inf)")


def argument_of(option: Field[Any]) -> dict[str, Any]:
    """What argparse's `add_argument` takes for an option. A number has the type of its annotation."""
    argument = {key: value for key, value in option.metadata.items() if key != "within"}
    if option.default is False:
        argument["action"] = "store_true"
    if option.type in _NUMBERS:
        argument["type"] = _NUMBERS[option.type]
    return argument


@dataclass(frozen=True)
class Group:
    """The options under one heading of the help, which is the docstring of a subclass.

    Each value is held to the choices and bounds of its declaration, and then `check` runs.
    """

    def __post_init__(self) -> None:
        for each in fields(self):
            name, value, rules = each.name, getattr(self, each.name), each.metadata
            if value is None and each.default is None:
                continue
            if choices := list(rules.get("choices", ())):
                require(value in choices, name, value, "one of " + ", ".join(choices))
            if "within" in rules:
                _require_within(rules["within"], name, value)
                if _NUMBERS.get(each.type) is int:
                    require(value % 1 == 0, name, value, "a whole number")
                    object.__setattr__(self, name, int(value))
        self.check()

    def check(self) -> None:
        """Refuse what no declaration can: values that do not go together, or that have a form of their own."""


def _require_within(interval: str, name: str, value: Any) -> None:
    low, high = interval[1:-1].split(", ")
    takes_low, takes_high = interval[0] == "[", interval[-1] == "]"
    words = f"at least {low}" if takes_low else f"above {low}"
    if high != "inf" and takes_low and takes_high:
        words = f"between {low} and {high}"
    elif high != "inf":
        words += f" and at most {high}" if takes_high else f" and below {high}"
    ends = [float(end) for end, is_taken in ((low, takes_low), (high, takes_high)) if is_taken]
    holds = isinstance(value, Real) and (float(low) < float(value) < float(high) or value in ends)
    require(holds, name, value, words)


def flag(name: str) -> str:
    """The command-line spelling of a field."""
    return "--" + name.replace("_", "-")


def require(condition: bool, name: str, value: object, expected: str) -> None:
    """Refuse the value of one option."""
    if not condition:
        raise InputError(f"{flag(name)} must be {expected}, not {value!r}")


def listed(given: Any) -> list[str]:
    """The words of one value or several, each of which may be a list with commas, such as "10,100"."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [word.strip() for item in items if item is not None for word in str(item).split(",")]


def hint(word: str, known: Iterable[str], shown: Callable[[str], str] = str) -> str:
    """The end of a message about a wrong word, which names a right one only if it may be a slip of that."""
    word, known = word.lower(), list(known)
    # Two swapped letters are a large part of a short word, so they are looked for apart.
    swaps = {word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1)}
    close = [each for each in known if each in swaps] or difflib.get_close_matches(word, known, 1, 0.8)
    return f"; did you mean {shown(close[0])}?" if close else ""


def split_options(keywords: Mapping[str, Any], *groups: type) -> tuple[Any, ...]:
    """Build each group from the keywords that name its fields."""
    known = [each.name for group in groups for each in fields(group)]
    for keyword in keywords:
        if keyword not in known:
            raise TypeError(f"unknown option {keyword!r}{hint(keyword, known, repr)}")
    return tuple(
        group(**{each.name: keywords[each.name] for each in fields(group) if each.name in keywords})
        for group in groups
    )


def groups_of(bundle: type) -> list[type]:
    """The groups in a dataclass that holds all the options of one task. A group stands for itself."""
    if any(each.metadata for each in fields(bundle)):
        return [bundle]
    return [cast(type, each.type) for each in fields(bundle)]


def parse_options(bundle: type[Bundle], keywords: Mapping[str, Any]) -> Bundle:
    return bundle(*split_options(keywords, *groups_of(bundle)))


def takes(*bundles: type, also: Iterable[Field[Any]] = (), but: str = "") -> Callable[[Function], Function]:
    """Spell out a function's `**keywords` in its signature and its docstring.

    They are the options of the bundles and those in `also`, less the one named in `but`. The function
    keeps the bundles' `groups`, of which the command makes its flags.
    """

    def spell_out(function: Any) -> Any:
        function.groups = [group for bundle in bundles for group in groups_of(bundle)]
        sections = [(group.__doc__, fields(group)) for group in function.groups] + [("Others", tuple(also))]
        signature = inspect.signature(function)
        parameters = dict(list(signature.parameters.items())[:-1])
        lines = [inspect.cleandoc(function.__doc__ or "")]
        for title, options in sections:
            lines += [f"\n{title}:"] if options else []
            for option in (each for each in options if each.name != but):
                lines.append(f"    {option.name}: {meaning(option)}")
                keyword = Parameter(
                    option.name, Parameter.KEYWORD_ONLY, default=option.default, annotation=spelt(option.type)
                )
                parameters.setdefault(option.name, keyword)
        function.__signature__ = signature.replace(parameters=list(parameters.values()))
        function.__doc__ = "\n".join(lines)
        return function

    return spell_out


def meaning(option: Field[Any]) -> str:
    """The help of the flag, with its choices."""
    choices = ", ".join(map(str, option.metadata.get("choices", ())))
    return option.metadata["help"].replace("%%", "%") + (f"; one of {choices}" if choices else "")


def spelt(annotation: Any) -> str:
    """A type as its source writes it."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return parts[1]
    if origin in (Union, UnionType):
        return " | ".join(map(spelt, parts))
    if origin is not None:
        return f"{origin.__name__}[{', '.join(map(spelt, parts))}]"
    if isinstance(annotation, ForwardRef):
        return annotation.__forward_arg__
    names = {NoneType: "None", Ellipsis: "..."}
    return names.get(annotation) or getattr(annotation, "__name__", str(annotation))
