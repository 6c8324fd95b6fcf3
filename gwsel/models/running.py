"""The products of one solve, which are rough while it searches and exact when it proves."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.models.problem import Solution, look_up


class RunningProducts:
    """X·beta and Xᵀ(residual) over a working set, as `beta` and the residual move.

    A rough product takes only what has changed, rounded to small integers. What the rounding leaves out joins the next
    change, so errors do not add up. `aim` chooses between the two kinds, if the matrix has rough products.
    """

    def __init__(self, matrix: Matrix, variants: np.ndarray, dtype: type) -> None:
        self.matrix, self.variants, self.columns = matrix, variants, matrix.gather(variants, dtype)
        self.rough = matrix.rough(variants) if dtype is np.float32 else None
        self.is_exact, self._aims_exactly = True, True
        # How beta and the score X·beta have moved since they last agreed, and the part of beta that the score lacks.
        self._moved, self._owed = np.zeros((2, len(variants)))
        self._drift = np.zeros(matrix.n_samples)
        self._residual, self._gradient = np.zeros(matrix.n_samples), np.zeros(len(variants))

    def start_at(self, nearby: Solution) -> bool:
        """Go on roughly from a solution, if that is possible."""
        if self.rough is None or nearby.gradient is None:
            return False
        self._residual = nearby.predictor.residual
        self._gradient = look_up(self.variants, nearby.variants, nearby.gradient, np.nan)
        absent = np.isnan(self._gradient)
        self._gradient[absent] = self.matrix.gather(self.variants[absent]).tdot(self._residual)
        self.aim(exactly=False)
        return True

    def aim(self, exactly: bool) -> None:
        self._aims_exactly = exactly or self.rough is None

    def change(self, step: np.ndarray) -> np.ndarray:
        """(n,): how the score would move with `step`."""
        if self.rough is None or self._aims_exactly:
            taken, change = step + self._owed, self.columns.dot(step + self._moved) - self._drift
        else:
            taken, change = self.rough.dot(step + self._owed)
        self._trial = step, step - taken, change
        return change

    def take(self, length: float) -> None:
        """That share of the last step was made."""
        self.is_exact = self._aims_exactly and (length == 1 or self.is_exact)
        if self.rough is not None:
            step, left_out, change = self._trial
            for total, part in ((self._moved, step), (self._owed, left_out), (self._drift, change)):
                total[:] = 0 if self.is_exact else total + length * part

    def gradient(self, residual: np.ndarray) -> np.ndarray:
        if self.rough is None or self._aims_exactly:
            self._residual, self._gradient = residual, self.columns.tdot(residual)
        else:
            taken, change = self.rough.tdot(residual - self._residual)
            self._residual, self._gradient = self._residual + taken, self._gradient + change
        return self._gradient
