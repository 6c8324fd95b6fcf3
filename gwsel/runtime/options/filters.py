"""Which variants a method may use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gwsel.errors import InputError
from gwsel.runtime.options.base import option, require

FILTERS = ("marginal", "variance", "f-score", "mutual-information", "iterated", "forest", "pcs")
MAX_COMPONENTS = 500
MAX_TREES = 10_000
_USUAL_POOL = 1000


@dataclass(frozen=True)
class FilterOptions:
    """Filters (each runs inside every fold)"""

    screen_top: int | str | Sequence[int] | None = option(
        None,
        "fit only the N variants that the filter ranks first; CV chooses among several",
        metavar="N[,N...]",
    )
    filter: str | None = option(
        None, "how to rank them (default: marginal); pcs regresses on N principal components", choices=FILTERS
    )
    forest_pool: int | None = option(
        None,
        f"variants that the marginal filter hands to the forest (default: {_USUAL_POOL}, or twice N if more)",
        type=int,
        metavar="M",
    )
    forest_trees: int = option(100, "trees in the forest (default: 100)", type=int, metavar="T")

    def __post_init__(self) -> None:
        require(self.filter in (None, *FILTERS), "filter", self.filter, "one of " + ", ".join(FILTERS))
        trees = self.forest_trees
        require(trees in range(1, MAX_TREES + 1), "forest_trees", trees, f"a whole number up to {MAX_TREES}")
        if self.screen_top is None:
            if self.filter is not None:
                raise InputError(f"--filter {self.filter} needs --screen-top, the number to keep")
            return
        counts = self.counts
        # One spelling for each choice, since a checkpoint is known by its options.
        object.__setattr__(self, "screen_top", ",".join(map(str, counts)))
        object.__setattr__(self, "filter", self.filter or "marginal")
        require(
            self.pool >= counts[-1], "forest_pool", self.pool, f"at least the {counts[-1]} of --screen-top"
        )
        if self.filter == "pcs":
            require(
                counts[-1] <= MAX_COMPONENTS, "screen_top", counts[-1], f"at most {MAX_COMPONENTS} for pcs"
            )

    def check_use(self, method: str, stability: int) -> None:
        """Components are a method of their own, which only the default gives way to."""
        if self.filter == "pcs" and (stability or method != "lasso"):
            clash = "--stability" if stability else f"--method {method}"
            raise InputError(
                f"--filter pcs regresses on components and selects no variants; leave out {clash}"
            )

    @property
    def counts(self) -> list[int]:
        """The numbers to keep, increasing; none without a filter."""
        given = self.screen_top
        if given is None:
            return []
        items = (
            given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
        )
        texts = [str(item).strip().removesuffix(".0") for item in items]
        # 1,000 is more likely a thousand than 1 and 0.
        sound = bool(texts) and all(text.isdecimal() and text[0] != "0" for text in texts)
        require(sound, "screen_top", given, "whole numbers from 1, such as 1000 or 10,100,1000")
        return sorted({int(text) for text in texts})

    @property
    def pool(self) -> int:
        return max(_USUAL_POOL, 2 * self.counts[-1]) if self.forest_pool is None else self.forest_pool


def filter_note(summary: dict[str, Any]) -> str:
    """What the log and the report say of a fit with --screen-top."""
    name = summary.get("filter", "marginal")
    kept = "principal components" if name == "pcs" else f"variants by the {name} filter"
    return f"A hard filter was used: each fit saw only the first {summary['screen_top']:,} {kept} of its own samples"
