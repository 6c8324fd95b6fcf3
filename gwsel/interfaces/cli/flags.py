"""The parser, and its flags from the declarations in `gwsel.runtime.options`."""

import argparse
import dataclasses
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from gwsel.errors import InputError
from gwsel.interfaces.cli.commands import COMMANDS
from gwsel.interfaces.cli.flag_files import read_words
from gwsel.runtime.options.base import flag, hint


class Parser(argparse.ArgumentParser):
    """No flag is overridden by a later one: lists add up, and a second value of any other is refused.

    After parsing, `words` is the command line with each @FILE replaced by its words, and `files` are those files.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.register("action", None, _Store)
        # Before Python 3.13, argparse takes -3,-1 and -1e9 for flags.
        self._negative_number_matcher = re.compile(r"-\.?\d")
        self._places: dict[str, str] = {}

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.given, self.words, self.files, self._places = set[str](), list[str](), list[Path](), {}
        try:
            self._gather((word, "") for word in args)
        except InputError as error:
            self.error(str(error))
        return super().parse_known_args(self.words, namespace)

    def _gather(self, words: Iterable[tuple[str, str]]) -> None:
        known = self._option_string_actions
        for word, place in words:
            before = known.get(self.words[-1]) if self.words else None
            # The one value of a flag is never a file of flags, as in --queue @server.
            if word.startswith("@") and not (before and before.nargs is None):
                path = Path(os.path.expanduser(word[1:]))  # noqa: PTH111 (Path's raises on ~nobody)
                if path in self.files:
                    raise InputError(f"the file of flags {path} is named twice")
                self.files.append(path)
                self._gather(read_words(path))
                continue
            self.words.append(word)
            name = word.partition("=")[0]
            if place:
                self._places[name] = place
            if re.fullmatch(r"--?[^\W\d][\w-]*", name) and name not in known:
                nearest = hint(name.lstrip("-"), [each.lstrip("-") for each in known], flag)
                raise InputError(f"{name} is not a flag of this command{nearest}")

    def located(self, message: str) -> str:
        """A message about a flag or a stray word, after the file and line that gave it, if one did."""
        about = re.match(r"(?:argument |unrecognized arguments: |(?=-))([^\s:]+)", message)
        place = about and self._places.get(about[1])
        return f"{place}: {message}" if place else message

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {self.located(message)} (see {self.prog} --help)\n")


class _Store(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if self.dest in parser.given:
            if self.nargs != "+":
                parser.error(f"{option_string} is given twice, but it takes one value")
            values = [*getattr(namespace, self.dest), *values]
        parser.given.add(self.dest)
        setattr(namespace, self.dest, values)


def parser_of(name: str) -> Parser:
    """An option that is not given is left out of the namespace, so the defaults are the Python API's."""
    command = COMMANDS[name]
    parser = Parser(
        prog=f"gwsel {name}",
        usage=f"gwsel {name} [options] [@FILE ...]",
        description=f"{command.summary} @FILE stands for the flags that FILE holds.",
    )
    for keyword, argument in command.flags.items():
        parser.add_argument(flag(keyword), **argument)
    for group in getattr(command.function, "groups", ()):
        section = parser.add_argument_group(group.__doc__)
        for field in dataclasses.fields(group):
            switch: dict[str, Any] = {"action": "store_true"} if field.default is False else {}
            section.add_argument(
                flag(field.name), default=argparse.SUPPRESS, **(switch | dict(field.metadata))
            )
    return parser
