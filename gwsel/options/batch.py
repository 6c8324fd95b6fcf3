"""One job's share of many traits."""

import re
from dataclasses import dataclass

from gwsel.options.base import option, require


@dataclass(frozen=True)
class BatchOptions:
    """Many traits"""

    batch: str = option(
        "1/1", "fit only the K-th of N equal parts of the traits, as in a job array", metavar="K/N"
    )

    def share(self, n_traits: int) -> list[int]:
        """The positions of this batch's traits."""
        part, parts = (
            map(int, match.groups()) if (match := re.fullmatch(r"(\d+)/(\d+)", self.batch)) else (0, 0)
        )
        require(
            1 <= part <= parts <= n_traits,
            "batch",
            self.batch,
            f"K/N with 1 ≤ K ≤ N ≤ {n_traits}, the traits",
        )
        return list(range((part - 1) * n_traits // parts, part * n_traits // parts))
