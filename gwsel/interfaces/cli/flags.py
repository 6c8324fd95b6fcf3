"""The parser: its flags from the declarations in `gwsel.runtime.options`, its help, and files of flags."""

import argparse
import dataclasses
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import Any, NoReturn

from gwsel import __version__
from gwsel.errors import InputError
from gwsel.interfaces.cli.commands import COMMANDS
from gwsel.runtime.options.base import argument_of, flag, hint

# Every command that takes one of these shows it among its common flags.
_COMMON = ("--pfile", "--vcf", "--bgen", "--threads", "--memory")
# What one of these lists is kept, so more lists keep more. Whoever repeats the flag expects to keep less.
_NARROWING = ("keep", "extract", "extract_range", "chr", "focus")


class Parser(argparse.ArgumentParser):
    """No flag is overridden by a later one: lists add up, unless they narrow, and any other repeat is refused.

    After parsing, `words` is the command line with each @FILE replaced by its words, and `files` are those files.
    """

    def __init__(self, prog: str, usage: str, summary: str, examples: Iterable[str]) -> None:
        super().__init__(
            prog,
            f"{prog} {usage}",
            "\n  gwsel ".join([f"{summary}\n\nExample:", *examples]),
            epilog="@FILE stands for the flags that FILE holds.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            add_help=False,
            allow_abbrev=False,
        )
        self.common = self.add_argument_group("Common flags")
        self.common.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
        self.register("action", None, _Store)
        # Before Python 3.13, argparse takes -3,-1 and -1e9 for flags.
        self._negative_number_matcher = re.compile(r"-\.?\d")
        self._places: dict[str, str] = {}

    def show_first(self, owner: "Parser", words: list[str]) -> None:
        """List among the common flags of the help those of `owner` that are in `words`, in its order."""
        shown = self.common._group_actions
        named = [each for each in owner._actions if each.option_strings[0] in words and each not in shown]
        shown[:] = sorted(shown + named, key=lambda each: each.dest == "out")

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
                self._gather(_read_words(path))
                continue
            if word == "range" and before and f"{self.words[-1]}-range" in known:
                word = f"{self.words.pop()}-range"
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
            if self.dest in _NARROWING:
                parser.error(
                    f"{option_string} is given twice, and the second would widen the first; give it once, "
                    "with all that is to be kept"
                )
            values = [*getattr(namespace, self.dest), *values]
        parser.given.add(self.dest)
        setattr(namespace, self.dest, values)


def _read_words(path: Path) -> Iterator[tuple[str, str]]:
    """Each word of the file as a shell would split it, and the file and line where it stands."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise InputError(f"cannot read the file of flags {path}: {cause}") from None
    for number, line in enumerate(text.split("\n"), 1):
        place, line = f"{path}, line {number}", line.rstrip().removesuffix("\\")
        lexer = shlex.shlex(stream := StringIO(line), posix=True)
        # shlex itself would start a comment within a word, as in run#2.
        lexer.whitespace_split, lexer.commenters = True, ""
        while line[stream.tell() :].lstrip()[:1] not in ("", "#"):
            try:
                yield next(lexer), place
            except ValueError as error:
                raise InputError(f"{place}: {str(error).lower()}") from None


def parser_of(name: str) -> Parser:
    """An option that is not given is left out of the namespace, so the defaults are the Python API's."""
    command = COMMANDS[name]
    parser = Parser(f"gwsel {name}", "[options] [@FILE ...]", command.summary, [f"{name} {command.example}"])
    for keyword, argument in command.flags.items():
        parser.common.add_argument(flag(keyword), **argument)
    for group in getattr(command.function, "groups", ()):
        section = parser.add_argument_group(group.__doc__)
        for field in dataclasses.fields(group):
            section.add_argument(flag(field.name), default=argparse.SUPPRESS, **argument_of(field))
    parser.show_first(parser, [*command.example.split(), *command.common.split(), *_COMMON])
    return parser


def parser_of_commands() -> Parser:
    """What `gwsel` takes where no command follows. It only shows the help or the version, or refuses."""
    examples = [f"{name} {COMMANDS[name].example}" for name in ("fit", "scan", "score", "demo")]
    parser = Parser("gwsel", "COMMAND [options] [@FILE ...]", "Genome-wide variable selection.", examples)
    parser.show_first(parser_of("fit"), ["--bfile", "--pheno", "--pheno-name", "--covar", "--out", *_COMMON])
    listed = parser.add_subparsers(
        title="Commands (each has its own --help)", metavar="COMMAND", parser_class=argparse.ArgumentParser
    )
    for name, command in COMMANDS.items():
        listed.add_parser(name, help=command.summary)
    parser.common.add_argument("--version", action="version", version=f"gwsel {__version__}")
    return parser
