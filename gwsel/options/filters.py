"""Which variants a method may use."""

from dataclasses import dataclass

from gwsel.options.base import option, require


@dataclass(frozen=True)
class FilterOptions:
    """Filters (each runs inside every fold)"""

    screen_top: int | None = option(
        None,
        "fit only the N variants most correlated with the trait, chosen inside each fold",
        type=int,
        metavar="N",
    )

    def __post_init__(self) -> None:
        require(self.screen_top is None or self.screen_top >= 1, "screen_top", self.screen_top, "at least 1")
