"""How an option is declared, and how it becomes a keyword of a function and reaches its group."""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, fields
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, TypeVar, Union, cast, get_args, get_origin

from gwsel.errors import InputError

Bundle = TypeVar("Bundle")
Function = TypeVar("Function", bound=Callable[..., Any])


def option(default: Any, help: str, **argument: Any) -> Any:
    """Declare a dataclass field that is also a flag; `argument` goes to argparse's `add_argument`.

    The flag is the field's name with dashes. A field whose default is False is a switch.
    """
    return dataclasses.field(default=default, metadata={"help": help, **argument})


def flag(name: str) -> str:
    """The command-line spelling of a field."""
    return "--" + name.replace("_", "-")


def require(condition: bool, name: str, value: object, expected: str) -> None:
    """Refuse the value of one option."""
    if not condition:
        raise InputError(f"{flag(name)} must be {expected}, not {value!r}")


def hint(word: str, known: Iterable[str], shown: Callable[[str], str] = str) -> str:
    """The end of a message about a wrong word, which names the nearest right one if any is near."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.5)
    return f"; did you mean {shown(close[0])}?" if close else ""


def split_options(keywords: Mapping[str, Any], *groups: type) -> tuple[Any, ...]:
    """Build each group from the keywords that name its fields."""
    names = [[field.name for field in dataclasses.fields(group)] for group in groups]
    known = [name for group in names for name in group]
    for keyword in keywords:
        if keyword not in known:
            raise TypeError(f"unknown option {keyword!r}{hint(keyword, known, repr)}")
    return tuple(
        group(**{name: keywords[name] for name in fields if name in keywords})
        for group, fields in zip(groups, names, strict=True)
    )


def groups_of(bundle: type) -> list[type]:
    """The groups in a dataclass that holds all the options of one task. A group stands for itself."""
    if any(field.metadata for field in dataclasses.fields(bundle)):
        return [bundle]
    return [cast(type, field.type) for field in dataclasses.fields(bundle)]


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
