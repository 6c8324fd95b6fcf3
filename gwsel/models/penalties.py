"""The values of --penalty, and what the solver asks of each."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from gwsel.runtime.options.model import PenaltyOptions
from gwsel.runtime.options.registry import PENALTIES


class Penalty(ABC):
    """What an effect costs, as a function of its size.

    A size is a standardised effect over its own share of λ, so it has no unit: the lasso shrinks every size
    by 1. The cost starts at 0 with a slope of 1, and that slope must never rise. The solver adds the ridge
    term of --l1-ratio.
    """

    name: ClassVar[str]
    # Of the options that only some penalties take, its own. With "groups", a size is that of a whole group.
    takes: ClassVar[tuple[str, ...]] = ()
    # Whether the slope is 1 at every size. Only then is the problem convex.
    is_linear: ClassVar[bool] = False

    def __init_subclass__(cls, name: str | None = None) -> None:
        PENALTIES.add(name, cls)

    def __init__(self, options: PenaltyOptions) -> None:
        self.options = options

    @abstractmethod
    def cost(self, sizes: np.ndarray) -> np.ndarray:
        """The cost of each of `sizes`, none of which is negative."""

    @abstractmethod
    def slope(self, sizes: np.ndarray) -> np.ndarray:
        """The derivative of `cost`, between 0 and 1."""


class ElasticNet(Penalty, name="lasso"):
    """The lasso, which with a ridge term is the elastic net."""

    is_linear = True

    def cost(self, sizes: np.ndarray) -> np.ndarray:
        return sizes

    def slope(self, sizes: np.ndarray) -> np.ndarray:
        return np.ones_like(sizes)


class GroupLasso(ElasticNet, name="group"):
    """The group lasso (Yuan and Lin 2006), which selects all variants of a group or none."""

    takes = ("groups",)


class MinimaxConcave(Penalty, name="mcp"):
    """The minimax concave penalty (Zhang 2010), which shrinks an effect less the larger it is."""

    takes = ("mcp_gamma",)

    def cost(self, sizes: np.ndarray) -> np.ndarray:
        capped = np.minimum(sizes, self.options.mcp_gamma)
        return capped - capped**2 / (2 * self.options.mcp_gamma)

    def slope(self, sizes: np.ndarray) -> np.ndarray:
        return np.maximum(1 - sizes / self.options.mcp_gamma, 0)
