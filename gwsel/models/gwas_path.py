"""The elastic net on a GWAS: the solver's coordinate descent, on a quadratic model that is the loss itself.

The folds are drawn. A study is the mean of K equal parts, and given that mean, the parts' statistics are normal, with
a covariance that is known from the LD.
"""

import numpy as np
from scipy.linalg import lapack

from gwsel.errors import ConvergenceError
from gwsel.kernels import descent
from gwsel.models.agreement import Likelihood

_MOST_ROUNDS = 500
# A variant that the others explain but for this share of its variance adds no noise of its own.
_EXPLAINED = 1e-3


def _root(correlations: np.ndarray) -> np.ndarray:
    """U (k, k) such that UᵀU is the `correlations`, which may be singular."""
    factor, pivots, rank, _ = lapack.spstrf(correlations, tol=_EXPLAINED)
    factor[rank:] = 0
    return np.triu(factor)[:, np.argsort(pivots)]


class StretchPath:
    """The fits of some blocks: one for each of `n_folds`, and last the full fit. Effects are those of `Likelihood`.

    `pulls` (fits, m) are the gradients at no effect, and `held_out` those of the part that each fit is judged on.
    Where a strong signal adds to a block's noise, a pull of as many standard errors is smaller by the `trusts` (m,). So
    is the penalty on |b|, or the block's other signals would be lost.
    """

    def __init__(
        self, likelihood: Likelihood, blocks: list[np.ndarray], n_folds: int, rng: np.random.Generator
    ) -> None:
        self.variants, bounds = np.concatenate(blocks), np.cumsum([0, *map(len, blocks)])
        correlations = np.zeros((bounds[-1], max(map(len, blocks))), np.float32)
        self.roots, self.trusts, z = np.empty((3, bounds[-1]))
        noise = rng.standard_normal((n_folds, bounds[-1]))
        for block, start in zip(blocks, bounds, strict=False):
            own, span = likelihood.of_block(block), slice(start, start + len(block))
            correlations[span, : len(block)], self.roots[span], z[span] = own.correlations, own.roots, own.z
            self.trusts[span] = own.inflation**-0.5
            if n_folds:
                noise[:, span] = noise[:, span] @ _root(own.correlations)
        parts = z + np.sqrt(n_folds) * (noise - noise.sum(axis=0) / max(n_folds, 1))
        self.blocks, self.held_out = (bounds, correlations), self.roots * np.vstack([parts, z])
        self.pulls = self.roots * np.vstack([(n_folds * z - parts) / (n_folds - 1), z])
        self.restart()

    def restart(self) -> None:
        self.effects, self.gradients = np.zeros(self.pulls.shape), self.pulls.copy()

    def solve(self, fit: int, terms: np.ndarray, tolerance: float) -> tuple[float, float]:
        """Move a fit to its optimum. `terms` (3, p) weigh |b| and b² / 2, and give the unit of each condition.

        Returns the most that a condition is off, and the held-out χ² that the fit explains.
        """
        effects, gradient = self.effects[fit], self.gradients[fit]
        terms, last = np.vstack([self.roots, terms[:, self.variants]]), np.empty((2, len(effects)))
        terms[1::2] *= self.trusts
        model = self.blocks, np.zeros((len(effects), 0), np.float32), 0, terms, None
        for _ in range(_MOST_ROUNDS):
            if (violation := descent.worst_violation(gradient, effects, *terms[1:])) <= tolerance:
                return violation, effects @ (2 * self.held_out[fit] - self.pulls[fit] + gradient)
            step = np.zeros(len(effects))
            descent.minimise_model(*model, gradient, effects, 0.9 * tolerance, step, last)
            effects += step
            gradient -= self.roots * last[1]
        raise ConvergenceError("a fit of the GWAS did not converge; use a grid that ends at a larger λ")
