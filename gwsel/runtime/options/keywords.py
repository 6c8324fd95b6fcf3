"""Options as the keywords of a function, where `help` and tab completion find them."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, TypeVar, Union, get_args, get_origin

from gwsel.runtime.options.base import groups_of

Function = TypeVar("Function", bound=Callable[..., Any])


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
