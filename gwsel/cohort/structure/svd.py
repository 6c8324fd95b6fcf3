"""The leading principal components of a `Matrix`, by randomised block Krylov iteration on its products."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gwsel.genotypes.matrix import Matrix

_OVERSAMPLING = 8
# A large product takes whole groups of this many vectors.
_LANES = 16
_MOST_STEPS = 12
# Iteration stops once every component's residual is this share of its eigenvalue.
_TOLERANCE = 1e-4
# Products are in float32, so a variance below this share of the largest is rounding.
_ROUNDING = 1e-6
# Within the noise, two eigenvalues may lie next to each other by chance.
_LEAST_GAP = 0.01


@dataclass(frozen=True)
class Components:
    """`scores` (k, n) is `matrix.dot(loadings)` less a constant; `loadings` is (k, p).

    Over the weighted samples the scores are uncorrelated, with mean 0, variance 1 and a positive skew.
    `variances` (k,) are the eigenvalues of the scaled variants' covariance matrix, largest first, and the next
    one is at least `next_variance`. `pull` (k,) is the share by which a sample's score exceeds what it would be
    if the sample had had no part in the components.
    """

    scores: np.ndarray
    loadings: np.ndarray
    variances: np.ndarray
    next_variance: float
    pull: np.ndarray


class Ritz(NamedTuple):
    """What `lanczos` finds: the leading eigenvectors as rows of `vectors`, and all the `values`, largest first.

    `density` is the share of the spectrum that each value stands for. That is a Gauss quadrature of the eigenvalues'
    distribution, if the start was random. `errors` are the wanted vectors' residuals, as shares of their values.
    """

    vectors: np.ndarray
    values: np.ndarray
    density: np.ndarray
    errors: np.ndarray


class Standardised:
    """The variants, centred over the samples with their `weights` (n,) and scaled by the roots of `variances`.

    Those are by default their own, computed in `dtype`. A sample whose weight is 0 has no part in the components.
    """

    def __init__(
        self, matrix: Matrix, weights: np.ndarray | None, variances: np.ndarray | None, dtype: type
    ) -> None:
        weights = np.ones(matrix.n_samples) if weights is None else weights
        self.matrix, self.shares = matrix, weights / weights.sum()
        self.means, self.roots = matrix.tdot(self.shares[None], 1, dtype)[0], np.sqrt(self.shares)
        if variances is None:
            squares = matrix.tdot(self.shares[None], 2, dtype)[0]
            variances = np.where(squares - self.means**2 > 1e-12 * squares, squares - self.means**2, np.inf)
        self.scales = variances**-0.5

    def to_variants(self, vectors: np.ndarray) -> np.ndarray:
        """(C, n) → (C, p). For a vector of length 1, these are its correlations with the variants."""
        products = self.matrix.tdot(vectors * self.roots)
        return (products - np.outer(vectors @ self.roots, self.means)) * self.scales

    def to_samples(self, directions: np.ndarray) -> np.ndarray:
        loadings = directions * self.scales
        return self.matrix.dot(loadings) - (loadings @ self.means)[:, None]

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """The product with the samples' Gram matrix."""
        return self.to_samples(self.to_variants(vectors)) * self.roots

    def random(self, width: int, seed: int) -> np.ndarray:
        shape = min(width, int(np.count_nonzero(self.roots))), len(self.roots)
        return np.random.default_rng(seed).standard_normal(shape) * (self.roots > 0)


def principal_components(
    matrix: Matrix,
    count: int,
    seed: int,
    weights: np.ndarray | None = None,
    variances: np.ndarray | None = None,
) -> Components:
    """The first `count` components of the `Standardised` variants, or as many as their rank allows."""
    scaled = Standardised(matrix, weights, variances, np.float64)
    return components_of(scaled, search(scaled, count, seed))


def search(scaled: Standardised, count: int, seed: int) -> Ritz:
    """The first `count` eigenvectors of the samples' Gram matrix, from a random start."""
    # Whole groups of four vectors cost no more than part of one.
    return lanczos(scaled.multiply, scaled.random(4 * -(-(count + _OVERSAMPLING) // 4), seed), count)


def search_near(scaled: Standardised, whole: Ritz) -> Ritz:
    """The same for most of the samples, starting from the search of them all, and until it is as exact as that."""
    count = len(whole.errors)
    start = whole.vectors[: _LANES * -(-(count + _OVERSAMPLING // 2) // _LANES)] * (scaled.roots > 0)
    # A later vector converges more slowly, so it beats an earlier one only by chance.
    tolerance = np.maximum.accumulate(whole.errors.clip(_TOLERANCE))
    return lanczos(scaled.multiply, start, count, tolerance=tolerance)


def components_of(scaled: Standardised, found: Ritz) -> Components:
    if not len(leading := found.vectors[: len(found.errors)]):
        return Components(leading, np.zeros((0, len(scaled.means))), np.zeros(0), 0.0, np.zeros(0))
    directions = np.linalg.qr(scaled.to_variants(leading).T)[0].T
    scores = scaled.to_samples(directions)
    values, rotation = np.linalg.eigh(scores * scaled.shares @ scores.T)
    values, rotation = values[::-1], (rotation / np.sqrt(values)).T[::-1]
    rotation *= np.where((rotation @ scores) ** 3 @ scaled.shares < 0, -1, 1)[:, None]
    rest, density = found.values[len(values) :], found.density[len(values) :]
    # Leaving a sample out divides its score by 1 + the mean of λ / (value − λ) over the other eigenvalues λ.
    pull = rest / np.maximum(values[:, None] - rest, _LEAST_GAP * values[:, None]) @ density
    loadings = rotation @ directions * scaled.scales
    return Components(rotation @ scores, loadings, values, float(rest.max(initial=0)), pull)


def lanczos(
    multiply: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    count: int,
    steps: int = _MOST_STEPS,
    tolerance: np.ndarray | float = _TOLERANCE,
) -> Ritz:
    """Up to `count` leading eigenvectors of a positive semi-definite operator, each to its own `tolerance`.

    If `start` has more rows than that, rougher vectors follow them.
    """
    basis, projected = np.empty((steps * len(start), start.shape[1])), np.zeros((0, 0))
    block, used = _orthonormal(start, float(np.linalg.norm(start))), 0
    if not (width := len(block)):
        return Ritz(block, np.zeros(0), np.zeros(0), np.zeros(0))
    for _ in range(steps):
        new = slice(used, used + len(block))
        basis[new], used = block, new.stop
        known, product = basis[:used], multiply(block)
        projected = np.pad(projected, (0, len(block)))
        projected[new] = product @ known.T
        values, vectors = np.linalg.eigh(projected, UPLO="L")
        values, vectors = values[::-1], vectors.T[::-1]
        product -= projected[new] @ known
        product -= product @ known.T @ known
        residuals = np.linalg.norm(vectors[:count, new] @ product, axis=1)
        block = _orthonormal(product, values[0])
        if not len(block) or (residuals <= np.resize(tolerance, len(residuals)) * values[:count]).all():
            break
    leading = vectors[values > _ROUNDING * values[0]][: max(count, width)] @ basis[:used]
    errors = residuals[: len(leading)] / values[: min(count, len(leading))]
    return Ritz(leading, values, np.mean(vectors[:, :width] ** 2, axis=1), errors)


def _orthonormal(vectors: np.ndarray, scale: float) -> np.ndarray:
    """A basis of the rows' span, without the directions that are mere rounding beside `scale`."""
    squares, rotation = np.linalg.eigh(vectors @ vectors.T)
    kept = squares > (_ROUNDING * scale) ** 2
    return (rotation[:, kept] / np.sqrt(squares[kept])).T @ vectors
