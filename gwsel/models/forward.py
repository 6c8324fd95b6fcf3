"""Forward selection: what each variant would add to a model, as others enter it."""

from collections.abc import Callable

import numpy as np


class Forward:
    """Each of k variants' `score` at a model, and the `information` that the model leaves of its `squares`.

    A variant would lower the loss by score² / information / 2. One that is left with no more than the share
    `collinear` of its squares cannot be told from the model.
    """

    def __init__(self, score: np.ndarray, squares: np.ndarray, collinear: float) -> None:
        self.score, self.squares, self.information, self.collinear = score, squares, squares.copy(), collinear
        self.entered: list[int] = []
        self.steps: list[float] = []
        # For each that entered, its products with all: in the Gram matrix, and beyond the earlier ones (Cholesky).
        self.rows: list[np.ndarray] = []
        self.factor = np.empty((0, len(score)))

    def condition(self, products: np.ndarray, step: float, sign: int = 1) -> None:
        """A direction of length 1 joins the model, or for `sign` −1 leaves it.

        It has these `products` (k,) with the variants, and `step` with the residual.
        """
        self.information -= sign * products**2
        self.score = self.score - sign * step * products

    def free(self) -> np.ndarray:
        """The information, or infinity for a variant that cannot enter."""
        return np.where(self.information > self.collinear * self.squares, self.information, np.inf)

    def select(
        self, row: Callable[[int], np.ndarray], strength: Callable[[np.ndarray], np.ndarray], least: float
    ) -> np.ndarray:
        """Take in the strongest variant while it reaches `least`, where `row` gives the rows of their Gram matrix.

        `strength` judges all by their score over the root of their information. The result is each one's
        strength: given the earlier ones if it entered, and else given all that did.
        """
        at_entry: list[float] = []
        while True:
            deviates = self.score / np.sqrt(self.free())
            strengths = strength(deviates)
            if not strengths.max(initial=-np.inf) >= least:
                strengths[self.entered] = at_entry
                return strengths
            best = int(strengths.argmax())
            self.rows.append(row(best))
            own = (self.rows[-1] - self.factor[:, best] @ self.factor) / np.sqrt(self.information[best])
            self.factor = np.vstack([self.factor, own])
            self.entered.append(best)
            self.steps.append(deviates[best])
            at_entry.append(strengths[best])
            self.condition(own, deviates[best])
