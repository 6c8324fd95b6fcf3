"""The methods, families and penalties, by the names that options give them."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any


class Registry:
    """Each module of `package` holds the class of its own name, and is imported only when that is asked for.

    `base` and the modules that start with an underscore are shared code. A class from outside gwsel joins
    when it is defined with a name, as in `class Huber(Family, name="huber")`.
    """

    def __init__(self, package: str) -> None:
        self._package, self._classes = package, dict[str, Any]()
        files = Path(__file__).parents[2].joinpath(*package.split(".")).glob("[!_]*.py")
        self._own = sorted(file.stem.replace("_", "-") for file in files if file.stem != "base")

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._own, *self._classes]))

    def __getitem__(self, name: str) -> Any:
        if name not in self._classes:
            import_module(f"gwsel.{self._package}.{name.replace('-', '_')}")
        return self._classes[name]

    def add(self, name: str | None, member: Any) -> None:
        if name is not None:
            member.name, self._classes[name] = name, member


METHODS = Registry("selection.methods")
FAMILIES = Registry("models.families")
PENALTIES = Registry("models.penalties")
