"""Each variant alone against the trait, adjusted for the covariates."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.solvers.fixed import Predictor, inverse_root
from gwsel.solvers.problem import Training

# A variant with less of its variance left than this is one of the covariates.
_COLLINEAR = 1e-5


@dataclass(frozen=True)
class Scores:
    """Each variant's `score` (p,) at a model, and its `information` (p,) with the covariates projected out.

    Both are means over the samples. `share` (p,) is the part of the information that the covariates leave,
    and `loadings` (rank, p) are the variant's coordinates on the `Adjustment`'s basis.
    """

    score: np.ndarray
    information: np.ndarray
    share: np.ndarray
    loadings: np.ndarray


@dataclass(frozen=True)
class Adjustment:
    """A model's `residual` and `curvature` (n,), and its covariates as an orthonormal `basis` (rank, n)."""

    residual: np.ndarray
    curvature: np.ndarray
    basis: np.ndarray

    @classmethod
    def of(cls, basis: np.ndarray, residual: np.ndarray, curvature: np.ndarray) -> "Adjustment":
        return cls(residual, curvature, inverse_root(basis * curvature @ basis.T).T @ basis)

    def scores(self, matrix: Matrix, dtype: type = np.float32) -> Scores:
        """Two passes. The information is NaN where the covariates explain the variant."""
        products = matrix.tdot(np.vstack([self.residual, self.basis * self.curvature]), dtype=dtype)
        squares = matrix.tdot(self.curvature[None], power=2, dtype=dtype)[0]
        information = squares - (products[1:] ** 2).sum(axis=0)
        information[information <= _COLLINEAR * squares] = np.nan
        return Scores(products[0], information, information / squares, products[1:])


def marginal_scores(training: Training, predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """The `score` and the `information` of `Scores`, at a model of one fit."""
    curvature = training.family.curvature(predictor.eta)
    scores = Adjustment.of(training.fixed.basis, predictor.residual, curvature).scores(training.matrix)
    return scores.score, scores.information
