"""The parser, and its flags from the declarations in `gwsel.options`."""

import argparse
import dataclasses
import re
from typing import Any, NoReturn

from gwsel.options.base import flag, groups_of


class Parser(argparse.ArgumentParser):
    """No flag is overridden by a later one: lists add up, and a second value of any other is refused."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Store)
        # Before Python 3.13, argparse takes -3,-1 and -1e9 for flags.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.given: set[str] = set()
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _Store(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if self.dest in parser.given:
            if self.nargs != "+":
                parser.error(f"{option_string} is given twice, but it takes one value")
            values = [*getattr(namespace, self.dest), *values]
        parser.given.add(self.dest)
        setattr(namespace, self.dest, values)


def add_options(parser: argparse.ArgumentParser, bundle: type) -> None:
    """A flag that is not given is left out of the namespace, so the defaults are the Python API's."""
    for group in groups_of(bundle):
        section = parser.add_argument_group(group.__doc__)
        for field in dataclasses.fields(group):
            switch: dict[str, Any] = {"action": "store_true"} if field.default is False else {}
            section.add_argument(
                flag(field.name), default=argparse.SUPPRESS, **(switch | dict(field.metadata))
            )


def add_out(parser: argparse.ArgumentParser, default: str = "gwsel") -> None:
    parser.add_argument(
        "--out", default=default, metavar="PREFIX", help=f"prefix of the files to write (default: {default})"
    )
