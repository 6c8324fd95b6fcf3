"""The Hessian of one fit's loss over some variants, once the covariates have given way."""

from functools import cached_property, partial

import numpy as np

from gwsel.solvers.problem import Training

# Up to this many variants and values the matrix is formed; beyond, only its products with vectors are.
_MOST_DENSE, _MOST_VALUES = 1000, 1 << 25
_RANK_TOLERANCE = 1e-10
_TOLERANCE, _MOST_ITERATIONS, _PROBES = 1e-6, 2000, 8


class Gram:
    """G = X̃ᵀWX̃ (k, k): W is the loss's Hessian at `eta`, and X̃ what the covariates leave of the `variants`.

    It is worked on in units of each variant's standard deviation, which conditions it.
    """

    def __init__(self, training: Training, variants: np.ndarray, eta: np.ndarray) -> None:
        self.matrix, self.variants, self.size = training.matrix, variants, len(variants)
        self.deviations = training.deviations[variants].astype(np.float64)
        self.columns = self.matrix.gather(variants, np.float64)
        self._bend = partial(training.family.bend, eta, training.family.curvature(eta))
        self._basis = training.fixed.basis
        bent = self._bend(self._basis)
        # Row r is what one unit of gradient on the basis's vector r takes from a residual, once that has moved.
        self._giving_way = np.linalg.pinv(bent @ self._basis.T, hermitian=True) @ bent
        self._is_dense = self.size <= _MOST_DENSE and self.size * len(eta) <= _MOST_VALUES

    def _settled(self, residuals: np.ndarray) -> np.ndarray:
        return residuals - residuals @ self._basis.T @ self._giving_way

    def pull(self, effects: np.ndarray) -> np.ndarray:
        """WX̃·`effects` (n,). Its product with a variant is how much they lower that variant's gradient."""
        return self._settled(self._bend(self.columns.dot(effects)[None]))[0]

    def gradient(self, residual: np.ndarray) -> np.ndarray:
        """X̃ᵀ·`residual` (k,), so that `solve` of it is a Newton step."""
        return self.columns.tdot(self._settled(residual))

    def _times(self, vector: np.ndarray) -> np.ndarray:
        return self.columns.tdot(self.pull(vector / self.deviations)) / self.deviations

    @cached_property
    def _dense(self) -> np.ndarray:
        values = self.matrix.decode(self.variants) / self.deviations[:, None]
        return self._settled(self._bend(values)) @ values.T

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
