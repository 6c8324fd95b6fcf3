"""The minimax concave penalty (Zhang 2010), which shrinks an effect less the larger it is."""

import numpy as np

from gwsel.models.penalties.base import Penalty


class MinimaxConcave(Penalty, name="mcp"):
    takes = ("mcp_gamma",)

    def cost(self, sizes: np.ndarray) -> np.ndarray:
        capped = np.minimum(sizes, self.options.mcp_gamma)
        return capped - capped**2 / (2 * self.options.mcp_gamma)

    def slope(self, sizes: np.ndarray) -> np.ndarray:
        return np.maximum(1 - sizes / self.options.mcp_gamma, 0)
