"""The methods, families and penalties, by the names that options give them."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any


class Registry:
    """`homes` has, for each of gwsel's own classes, its module in `package`, which is imported only when asked for.

    A class from outside gwsel joins when it is defined with a name, as in `class Huber(Family, name="huber")`.
    """

    def __init__(self, package: str, homes: dict[str, str]) -> None:
        self._package, self._homes, self._classes = package, homes, dict[str, Any]()

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*sorted(self._homes), *self._classes]))

    def __getitem__(self, name: str) -> Any:
        if name not in self._classes:
            import_module(f"gwsel.{self._package}.{self._homes[name]}")
        return self._classes[name]

    def add(self, name: str | None, member: Any) -> None:
        if name is not None:
            member.name, self._classes[name] = name, member


METHODS = Registry(
    "selection.methods",
    {name: name for name in ("lasso", "ridge", "bayes")}
    | dict.fromkeys(("adaptive", "relaxed"), "two_stage")
    | dict.fromkeys(("ols", "backward", "best-subset"), "by_size")
    | dict.fromkeys(("forward", "stepwise", "l0"), "forward"),
)
FAMILIES = Registry("models", dict.fromkeys(("gaussian", "binomial", "cox", "hinge"), "families"))
PENALTIES = Registry("models", dict.fromkeys(("lasso", "mcp", "group"), "penalties"))
