"""The lasso, which with a ridge term is the elastic net."""

import numpy as np

from gwsel.models.penalties.base import Penalty


class ElasticNet(Penalty, name="lasso"):
    is_linear = True

    def cost(self, sizes: np.ndarray) -> np.ndarray:
        return sizes

    def slope(self, sizes: np.ndarray) -> np.ndarray:
        return np.ones_like(sizes)
