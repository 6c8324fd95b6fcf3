"""Write gwsel/__init__.pyi and docs/reference.md from the declarations of the options and the public names.

python scripts/write_reference.py            # after a change to an option, a function or a result class
python scripts/write_reference.py --check    # exit status 1 if either file is out of date
"""

import dataclasses
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import gwsel
from gwsel.interfaces.cli.commands import COMMANDS
from gwsel.runtime.options import types
from gwsel.runtime.options.base import flag, meaning, spelt

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(gwsel, name) for name in gwsel.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
CLASSES = {name: each for name, each in PUBLIC.items() if inspect.isclass(each)}
ALIASES = {name: get_args(each)[2] for name, each in vars(types).items() if get_origin(each) is Annotated}
NOTICE = "Written by scripts/write_reference.py from the declarations in the package. Do not edit."
# The names that a signature may use beside the aliases and the public classes.
IMPORTS = {
    "collections.abc": "Callable Iterable Mapping Sequence",
    "os": "PathLike",
    "pathlib": "Path",
    "typing": "Any Literal overload",
    "numpy": "ndarray",
    "pandas": "DataFrame Series",
    "gwsel.runtime.options.types": " ".join(sorted(ALIASES)),
}


def parameters(function: Any, options: bool = True) -> list[str]:
    """As source code. Without `options`, one word stands for them all."""
    signature = inspect.signature(function)
    own = inspect.getargs(function.__code__).args
    words = []
    for name, each in signature.parameters.items():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if name not in own and not options:
            return [*words, "**options"]
        annotation = "" if each.annotation is each.empty else f": {spelt(each.annotation)}"
        default = getattr(each.default, "__name__", repr(each.default))
        words.append(name + annotation + ("" if each.default is each.empty else f" = {default}"))
    return words


def returned(function: Any) -> str:
    return spelt(inspect.signature(function).return_annotation)


def definition(name: str, words: list[str], result: str) -> str:
    """The head of a function, with as many parameters on a line as fit."""
    if len(line := f"def {name}({', '.join(words)}) -> {result}:") <= 110:
        return line
    unbroken = " ".join(f"{word},".replace(" ", "\0") for word in words)
    lines = textwrap.wrap(unbroken, 106, break_long_words=False, break_on_hyphens=False)
    return "\n    ".join([f"def {name}(", *lines]).replace("\0", " ") + f"\n) -> {result}:"


def declaration(name: str, function: Any) -> str:
    """A function that returns one result or several gets an overload for each."""
    words, result = parameters(function), returned(function)
    text = (function.__doc__ + "\n").replace("\\", "\\\\")
    docstring = "\n" + textwrap.indent(f'"""{inspect.cleandoc(text)}\n"""', "    ")
    one, _, several = result.partition(" | ")
    if not several or "pheno_name" not in inspect.signature(function).parameters:
        return definition(name, words, result) + docstring

    def overload(names: str, result: str) -> str:
        chosen = [f"pheno_name: {names}" if word.startswith("pheno_name:") else word for word in words]
        return "@overload\n" + definition(name, chosen, result)

    first = overload('Literal["all"] | list[str] | tuple[str, ...]', several)
    return f"{first} ...\n{overload('str | None = None', one)}{docstring}"


def stub() -> Iterator[str]:
    yield f'# {NOTICE}\n# fmt: off\n# ruff: noqa\n# mypy: disable-error-code="overload-overlap"'
    imports = [f"from {module} import {', '.join(names.split())}" for module, names in IMPORTS.items()]
    yield "\n".join(imports + [f"from {each.__module__} import {n} as {n}" for n, each in CLASSES.items()])
    yield "__version__: str"
    yield from (declaration(name, function) for name, function in FUNCTIONS.items())
    for name in ("predict", "reselect"):
        yield declaration(f"_{name}", getattr(gwsel.FitResult, name)).replace("self,", "self: FitResult,", 1)


def table(header: str, rows: list[list[str]]) -> str:
    lines = [header.split(", "), ["---"] * len(header.split(", ")), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def link(title: str) -> str:
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return f"[{title}](#{anchor})"


def prose(documented: Any) -> str:
    """A docstring without the options that `takes` adds, and with its aligned arguments as a list."""
    text = re.split(r"\n\n.*:\n    \w+: ", inspect.getdoc(documented) or "")[0]
    return re.sub(r"(?m)^(\w+): +", r"- `\1`: ", text)


def headings() -> dict[type, str]:
    """Of each group of options. Where groups share a title, the first function that takes it tells them apart."""
    titles: dict[type, str] = {}
    for name, function in ({name: each.function for name, each in COMMANDS.items()} | FUNCTIONS).items():
        for group in getattr(function, "groups", ()):
            title = group.__doc__.partition(" (")[0]
            titles.setdefault(group, f"{title} of {name}" if title in titles.values() else title)
    return titles


def tasks(titles: dict[type, str]) -> Iterator[str]:
    for name in COMMANDS | FUNCTIONS:
        function = FUNCTIONS.get(name) or COMMANDS[name].function
        yield f"### {name}\n\n{prose(function)}"
        if name in FUNCTIONS:
            head = definition(name, parameters(function, options=False), returned(function))
            yield f"```text\n{head[4:-1]}\n```"
        if name in COMMANDS and (own := COMMANDS[name].flags.items()):
            rows = [[f"`{flag(keyword)} {each['metavar']}`", each["help"]] for keyword, each in own]
            yield table(f"Flag of `gwsel {name}`, Meaning", rows)
        if groups := getattr(function, "groups", ()):
            yield "Options: " + ", ".join(link(titles[group]) for group in groups) + "."


def options(titles: dict[type, str]) -> Iterator[str]:
    for group, title in titles.items():
        yield f"### {title}"
        if note := (group.__doc__ or "").partition(" (")[2].removesuffix(")"):
            yield f"{note[0].upper()}{note[1:]}."
        rows = [
            [
                "`" + f"{flag(each.name)} {each.metadata.get('metavar', '')}".strip() + "`",
                f"`{spelt(each.type)}`",
                f"`{each.default!r}`",
                meaning(each),
            ]
            for each in dataclasses.fields(group)
        ]
        yield table("Flag, Type in Python, Default, Meaning", rows)


def members(cls: type, meanings: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        yield field.name, spelt(field.type), meanings.get(field.name, "")
    for name, value in inspect.getmembers(cls):
        if isinstance(value, property):
            yield name, returned(value.fget), prose(value)
        elif isinstance(value, cached_property):
            yield name, returned(value.func), prose(value.func)
        elif inspect.isfunction(value):
            words = [
                re.sub(r": .*?( = |$)", lambda found: found[1].strip(), w) for w in parameters(value, False)
            ]
            yield f"{name}({', '.join(words[1:])})", returned(value), prose(value)


def classes() -> Iterator[str]:
    """A line `name: meaning` in the docstring of a dataclass, or of its base, describes that field."""
    for name, cls in CLASSES.items():
        text, meanings = prose(cls), {}
        if dataclasses.is_dataclass(cls):
            described = re.compile(r"(?m)^- `(\w+)`: (.*(?:\n .*)*)\n?")
            meanings = dict(described.findall("\n".join(map(prose, cls.__mro__[::-1]))))
            text = described.sub("", text).strip()
        yield f"### {name}\n\n{text}"
        rows = [
            [f"`{m}`", f"`{kind}`", " ".join(t.split())]
            for m, kind, t in members(cls, meanings)
            if m[0] != "_"
        ]
        if rows:
            yield table("Member, Type, Meaning", rows)


def reference() -> Iterator[str]:
    titles = headings()
    yield f"# Reference\n\n<!-- {NOTICE} -->"
    yield (
        f"This page lists the {link('Commands and functions')}, their {link('Options')}, and the\n"
        f"{link('Classes')}. In Python an option is a keyword with underscores, so that\n"
        '`--pheno-name height` becomes `pheno_name="height"`. These types stand for the inputs:'
    )
    yield table("Type, Is", [[f"`{name}`", text] for name, text in ALIASES.items()])
    yield from ("## Commands and functions", *tasks(titles), "## Options", *options(titles))
    yield from ("## Classes", *classes())


def main(*flags: str) -> int:
    for name, parts in (("gwsel/__init__.pyi", stub), ("docs/reference.md", reference)):
        path, text = ROOT / name, "\n\n".join(parts()) + "\n"
        if "--check" not in flags:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            print(f"{name} is out of date: run python scripts/write_reference.py", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
