"""The call of a fit, noted so that it can be made again."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from gwsel.errors import InputError
from gwsel.io.formats import SUFFIXES
from gwsel.io.paths import user_path
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.fit import DataOptions, FitOptions, ModelOptions
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.reselect import IN_RESULT, names_files
from gwsel.runtime.state import pack_json, unpack_json


def call_of(genotypes: Any, options: FitOptions, lambdas: Iterable[float] | None) -> dict[str, Any]:
    """The keywords of a fit, for JSON. What stood for a file may hold samples' values, so it is only named."""
    values: dict[str, Any] = {"lambdas": lambdas}
    files = {} if genotypes is None else {"genotypes": _paths(genotypes, True)}
    for group in (getattr(options, each.name) for each in (*fields(DataOptions), *fields(ModelOptions))):
        for option in fields(group):
            if (value := getattr(group, option.name)) is None or option.name in IN_RESULT:
                continue
            if names_files(option):
                files[option.name] = _paths(value, group is options.genotypes)
            else:
                values[option.name] = (
                    list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
                )
    return unpack_json(pack_json({"values": values, "files": files, "folder": os.fspath(Path.cwd())}))


def _paths(given: Any, are_prefixes: bool) -> str | list[str] | None:
    """None for anything but files, such as a list of IDs."""
    items = as_list(given)
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    if not (are_prefixes or all(os.path.exists(user_path(item)) for item in items)):  # noqa: PTH110
        return None
    paths = [os.fspath(user_path(item)) for item in items]
    return paths if isinstance(given, list | tuple) else paths[0]


def part_of(call: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    """The `call` with only these keywords."""
    return dict(call) | {
        kind: {name: value for name, value in call[kind].items() if name in names}
        for kind in ("values", "files")
    }


def keywords_of(call: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of that `call`, with the genotypes among them, and with those that are `given` in their place."""
    genotypes = {"genotypes", *SUFFIXES}
    replaced = {*given, *(genotypes | {"sample"} if genotypes & set(given) else ())}
    files = {name: paths for name, paths in call["files"].items() if name not in replaced}
    if absent := [name for name, paths in files.items() if paths is None]:
        raise InputError(
            f"the fit was not given {' and '.join(absent)} as files, and keeps no copy; give the same again"
        )
    # A project that has moved as a whole is taken to be in the working folder.
    folder = Path(call["folder"])
    folder = folder if os.path.isdir(folder) and not folder.samefile(".") else Path()  # noqa: PTH112
    for name, paths in files.items():
        files[name] = [folder / path for path in paths] if isinstance(paths, list) else folder / paths
        for path in as_list(files[name]) if name not in (*genotypes, "sample") else ():
            if not os.path.isfile(path):  # noqa: PTH113
                raise InputError(f"the fit read {path}, which is gone; say where it is now with {flag(name)}")
    return call["values"] | files | dict(given)
