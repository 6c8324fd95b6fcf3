"""The leading principal components of a `Matrix`, by randomised block Krylov iteration on its products."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix

_OVERSAMPLING = 8
_MOST_STEPS = 12
# Iteration stops once every component's residual is this share of its eigenvalue.
_TOLERANCE = 1e-4
# Products are in float32, so a variance below this share of the largest is rounding.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Components:
    """`scores` (k, n) is `matrix.dot(loadings)` less a constant; `loadings` is (k, p).

    Over the weighted samples the scores are uncorrelated, with mean 0, variance 1 and a positive skew.
    `variances` (k,) are the eigenvalues of the scaled variants' covariance matrix, largest first.
    """

    scores: np.ndarray
    loadings: np.ndarray
    variances: np.ndarray


def principal_components(
    matrix: Matrix,
    count: int,
    seed: int,
    weights: np.ndarray | None = None,
    variances: np.ndarray | None = None,
) -> Components:
    """The first `count` components of the standardised variants, or as many as their rank allows.

    A sample whose entry of `weights` (n,) is 0 has no part in them, and is projected onto them.
    Variants are scaled by the roots of `variances` (p,), by default their own over the weighted samples.
    """
    shares = np.full(matrix.n_samples, 1 / matrix.n_samples) if weights is None else weights / weights.sum()
    means, roots = matrix.tdot(shares[None], 1, np.float64)[0], np.sqrt(shares)
    if variances is None:
        squares = matrix.tdot(shares[None], 2, np.float64)[0]
        variances = np.where(squares - means**2 > 1e-12 * squares, squares - means**2, np.inf)
    scales = variances**-0.5

    def to_variants(vectors: np.ndarray) -> np.ndarray:
        return (matrix.tdot(vectors * roots) - np.outer(vectors @ roots, means)) * scales

    def to_samples(directions: np.ndarray) -> np.ndarray:
        loadings = directions * scales
        return matrix.dot(loadings) - (loadings @ means)[:, None]

    # Whole groups of four vectors cost no more than part of one.
    width = min(4 * -(-(count + _OVERSAMPLING) // 4), matrix.n_samples, matrix.n_variants)
    start = to_samples(np.random.default_rng(seed).standard_normal((width, matrix.n_variants))) * roots
    leading = _leading_eigenvectors(lambda block: to_samples(to_variants(block)) * roots, start, count)
    if not len(leading):
        return Components(leading, np.zeros((0, matrix.n_variants)), np.zeros(0))
    directions = np.linalg.qr(to_variants(leading).T)[0].T
    scores = to_samples(directions)
    values, rotation = np.linalg.eigh(scores * shares @ scores.T)
    values, rotation = values[::-1], (rotation / np.sqrt(values)).T[::-1]
    rotation *= np.where((rotation @ scores) ** 3 @ shares < 0, -1, 1)[:, None]
    return Components(rotation @ scores, rotation @ directions * scales, values)


def _leading_eigenvectors(
    multiply: Callable[[np.ndarray], np.ndarray], start: np.ndarray, count: int
) -> np.ndarray:
    """Block Lanczos on a positive semi-definite operator. Vectors are rows."""
    basis, projected = np.empty((_MOST_STEPS * len(start), start.shape[1])), np.zeros((0, 0))
    block, used = _orthonormal(start, float(np.linalg.norm(start))), 0
    if not len(block):
        return block
    for _ in range(_MOST_STEPS):
        new = slice(used, used + len(block))
        basis[new], used = block, new.stop
        known, product = basis[:used], multiply(block)
        projected = np.pad(projected, (0, len(block)))
        projected[new] = product @ known.T
        values, vectors = np.linalg.eigh(projected, UPLO="L")
        values, vectors = values[::-1][:count], vectors.T[::-1][:count]
        product -= projected[new] @ known
        product -= product @ known.T @ known
        residuals = np.linalg.norm(vectors[:, new] @ product, axis=1)
        block = _orthonormal(product, values[0])
        if not len(block) or (residuals <= _TOLERANCE * values).all():
            break
    return vectors[values > _ROUNDING * values[0]] @ basis[:used]


def _orthonormal(vectors: np.ndarray, scale: float) -> np.ndarray:
    """A basis of the rows' span, without the directions that are mere rounding beside `scale`."""
    squares, rotation = np.linalg.eigh(vectors @ vectors.T)
    kept = squares > (_ROUNDING * scale) ** 2
    return (rotation[:, kept] / np.sqrt(squares[kept])).T @ vectors
