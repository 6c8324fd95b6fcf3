"""One job's share of many traits."""

import re
from dataclasses import dataclass

from gwsel.runtime.options.base import option, require


@dataclass(frozen=True)
class BatchOptions:
    """Many traits"""

    batch: str = option(
        "1/1", "fit only the K-th of N equal parts of the traits, as in a job array", metavar="K/N"
    )

    @property
    def numbers(self) -> tuple[int, int]:
        """K and N, or zeros."""
        match = re.fullmatch(r"(\d+)/(\d+)", self.batch)
        return (int(match[1]), int(match[2])) if match else (0, 0)

    def share(self, n_traits: int) -> list[int]:
        """The positions of this batch's traits."""
        part, parts = self.numbers
        require(
            1 <= part <= parts <= n_traits,
            "batch",
            self.batch,
            f"K/N with 1 ≤ K ≤ N ≤ {n_traits}, the traits",
        )
        return list(range((part - 1) * n_traits // parts, part * n_traits // parts))
