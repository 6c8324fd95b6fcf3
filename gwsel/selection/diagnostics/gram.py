"""Equations in the Hessian of one fit's loss over some variants."""

from functools import cached_property

import numpy as np

from gwsel.models.adjustment import Adjustment, Gram
from gwsel.models.fixed import Predictor
from gwsel.models.problem import Training

# Up to this many variants and values the matrix is formed; beyond, only its products with vectors are.
MOST_DENSE, _MOST_VALUES = 1000, 1 << 25
_RANK_TOLERANCE = 1e-10
_TOLERANCE, _MOST_ITERATIONS, _PROBES = 1e-6, 2000, 8


class Hessian(Gram):
    """The Gram matrix at a `model`. It is solved in units of each variant's standard deviation, which conditions it."""

    def __init__(self, training: Training, variants: np.ndarray, model: Predictor) -> None:
        super().__init__(training.matrix, variants, Adjustment.at(training.fixed, model, is_diagonal=False))
        self.size, self.deviations = len(variants), training.deviations[variants].astype(np.float64)
        self._is_dense = self.size <= MOST_DENSE and self.size * len(model.eta) <= _MOST_VALUES

    def _times(self, vector: np.ndarray) -> np.ndarray:
        return self.times(vector / self.deviations) / self.deviations

    @cached_property
    def _dense(self) -> np.ndarray:
        return self.dense() / np.outer(self.deviations, self.deviations)

    def _solve(self, target: np.ndarray, ridge: np.ndarray | float = 0.0) -> np.ndarray:
        """Conjugate gradients from 0 also reach the shortest solution of a singular system."""
        from scipy.sparse.linalg import LinearOperator, cg

        if self._is_dense:
            inverse = np.linalg.pinv(self._dense + ridge * np.eye(self.size), _RANK_TOLERANCE, hermitian=True)
            solution = inverse @ target
        else:
            system = LinearOperator((self.size,) * 2, lambda v: self._times(v) + ridge * v, dtype=float)
            solution, _ = cg(system, target, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS)
        miss = np.linalg.norm(self._times(solution) + ridge * solution - target)
        return solution if miss <= 100 * _TOLERANCE * np.linalg.norm(target) else np.full(self.size, np.nan)

    def solve(self, target: np.ndarray) -> np.ndarray:
        """The shortest b (k,) with Gb = `target`; NaN if there is none."""
        return self._solve(target / self.deviations) / self.deviations

    def freedom(self, ridge: np.ndarray, seed: int) -> float:
        """tr((G + diag(`ridge`))⁺ G). A large G gets a randomised trace, or without a ridge its size."""
        ridge = ridge / self.deviations**2
        if self._is_dense:
            inverse = np.linalg.pinv(self._dense + np.diag(ridge), _RANK_TOLERANCE, hermitian=True)
            return float((inverse * self._dense).sum())
        if not ridge.any():
            return float(self.size)
        probes = np.random.default_rng(seed).choice([-1.0, 1.0], (_PROBES, self.size)) * np.sqrt(ridge)
        return self.size - float(np.mean([probe @ self._solve(probe, ridge) for probe in probes]))
