"""How an option is declared, and how keyword arguments reach their groups."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, cast

from gwsel.errors import InputError

Bundle = TypeVar("Bundle")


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
