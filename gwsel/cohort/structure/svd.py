"""The leading principal components of a `Matrix`, by randomised block Krylov iteration on its products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.sharing import in_turns

_OVERSAMPLING = 8
# A large product takes whole groups of this many vectors.
_LANES = 16
_MOST_STEPS = 12
# A search that falls short goes on with rough products this often, and then starts again in floats.
_ROUGH_ROUNDS = 2
# Iteration stops once every component's residual is this share of its eigenvalue.
_TOLERANCE = 1e-4
# A search that goes on after rough products aims at this share of its tolerance, to leave room for their rounding.
_MARGIN = 0.9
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
        if variances is None:
            means, squares = (matrix.tdot(self.shares[None], power, dtype)[0] for power in (1, 2))
            variances = np.where(squares - means**2 > 1e-12 * squares, squares - means**2, np.inf)
        self.scales, self.roots = variances**-0.5, np.sqrt(self.shares)

    def weighted(self, vectors: np.ndarray) -> np.ndarray:
        """These sum to 0, so their products with the variants are those with the centred variants."""
        return vectors * self.roots - np.outer(vectors @ self.roots, self.shares)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - (values @ self.shares)[:, None]

    def to_variants(self, vectors: np.ndarray) -> np.ndarray:
        """(C, n) → (C, p). For a vector of length 1, these are its correlations with the variants."""
        return self.matrix.tdot(self.weighted(vectors)) * self.scales

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """The product with the samples' Gram matrix."""
        return self.centred(self.matrix.dot(self.to_variants(vectors) * self.scales)) * self.roots

    def roughly_multiply(self, vectors: np.ndarray) -> np.ndarray:
        """The same in small integers, to some thousandths of the largest eigenvalue."""
        loadings = self.matrix.sketch(self.weighted(vectors)).products * self.scales**2
        return self.centred(self.matrix.rough_dot(loadings)) * self.roots

    def random(self, width: int, seed: int) -> np.ndarray:
        shape = min(width, int(np.count_nonzero(self.roots))), len(self.roots)
        return np.random.default_rng(seed).standard_normal(shape) * (self.roots > 0)


class Search:
    """The leading eigenvectors of the samples' Gram matrix, from a `start`, each to its own `tolerance`.

    If it `is_rough`, products in integers steer it. `_finish` then finds the `components`, and their scores as `values`
    (k, n) that are `matrix.dot(loadings)` itself.
    """

    def __init__(
        self, scaled: Standardised, start: np.ndarray, tolerance: np.ndarray, is_rough: bool
    ) -> None:
        self.scaled, self.tolerance = scaled, tolerance
        self._run(start, is_rough)

    def _run(self, start: np.ndarray, is_rough: bool) -> None:
        scaled, tolerance, self.is_rough = self.scaled, self.tolerance, is_rough
        multiply = scaled.roughly_multiply if is_rough else scaled.multiply
        self.ritz = ritz = lanczos(multiply, start, len(tolerance), tolerance=tolerance)
        # The residuals to keep to: those that were asked for, or else those that the steps have reached.
        self.errors = np.maximum(tolerance[: len(ritz.errors)], ritz.errors)
        self.leading, none = ritz.vectors[: len(ritz.errors)], ritz.vectors[:0]
        self.products = self.values = none
        self.components = Components(none, np.zeros((0, len(scaled.scales))), np.zeros(0), 0.0, np.zeros(0))

    def adopt(self, loadings: np.ndarray, triangle: np.ndarray, raw: np.ndarray) -> None:
        """The `leading` vectors' correlations with the variants are `triangle`ᵀ times some orthonormal directions.

        Those have these `loadings` (k, p), whose product with the matrix is `raw` (k, n).
        """
        shares, scores = self.scaled.shares, self.scaled.centred(raw)
        values, rotation = np.linalg.eigh(scores * shares @ scores.T)
        # Rough products can feign more components than there are.
        is_real = values > _ROUNDING * values[-1] / 2
        values, rotation = values[is_real][::-1], (rotation[:, is_real] / np.sqrt(values[is_real])).T[::-1]
        rotation *= np.where((rotation @ scores) ** 3 @ shares < 0, -1, 1)[:, None]
        rest, density = self.ritz.values[len(values) :], self.ritz.density[len(values) :]
        # Leaving a sample out divides its score by 1 + the mean of λ / (value − λ) over the other eigenvalues λ.
        pull = rest / np.maximum(values[:, None] - rest, _LEAST_GAP * values[:, None]) @ density
        self.components = Components(
            rotation @ scores, rotation @ loadings, values, float(rest.max(initial=0)), pull
        )
        self.values, self.products = rotation @ raw, triangle.T @ scores * self.scaled.roots

    def falls_short(self) -> bool:
        """Whether the `products` in floats show larger residuals than the rough ones did."""
        inner = self.products @ self.leading.T
        residuals = np.linalg.norm(self.products - inner @ self.leading, axis=1)
        return self.is_rough and bool((residuals > self.errors[: len(inner)] * inner.diagonal()).any())

    def go_on(self) -> None:
        """Only what is added to the leading vectors is multiplied roughly, so the rounding shrinks with that."""

        def multiply(vectors: np.ndarray) -> np.ndarray:
            known = vectors @ self.leading.T
            return known @ self.products + self.scaled.roughly_multiply(vectors - known @ self.leading)

        self.leading = lanczos(
            multiply, self.leading, len(self.leading), tolerance=_MARGIN * self.errors
        ).vectors

    def start_again(self) -> None:
        """In floats. Integers hide a variance far below the largest, and one that comes from missing calls alone."""
        self._run(self.ritz.vectors, is_rough=False)


def _finish(searches: list[Search], dtype: type, rounds: int = _ROUGH_ROUNDS) -> None:
    """Make the components of some searches of one matrix. Their vectors go together, which fills the kernels' lanes."""
    if not (searches := [each for each in searches if len(each.leading)]):
        return

    def together(multiply: Callable[[np.ndarray], np.ndarray], parts: list[np.ndarray]) -> list[np.ndarray]:
        return np.split(multiply(np.vstack(parts)), np.cumsum(list(map(len, parts)))[:-1])

    matrix, loadings, triangles = searches[0].scaled.matrix, [], []
    products = together(matrix.tdot, [each.scaled.weighted(each.leading) for each in searches])
    for each, own in zip(searches, products, strict=True):
        directions, triangle = np.linalg.qr((own * each.scaled.scales).T)
        loadings.append(directions.T * each.scaled.scales)
        triangles.append(triangle)
    del products, own
    scores = together(partial(matrix.dot, dtype=dtype), loadings)
    for each, *found in zip(searches, loadings, triangles, scores, strict=True):
        each.adopt(*found)
    if short := list(filter(Search.falls_short, searches)):
        del loadings, scores
        in_turns(Search.go_on if rounds else Search.start_again, short, len(short))
        _finish(short, dtype, rounds - 1)


def principal_components(
    matrix: Matrix,
    count: int,
    seed: int,
    weights: np.ndarray | None = None,
    variances: np.ndarray | None = None,
) -> Components:
    """The first `count` components of the `Standardised` variants, or as many as their rank allows."""
    return search(Standardised(matrix, weights, variances, np.float64), count, seed).components


def search(scaled: Standardised, count: int, seed: int, is_rough: bool = False) -> Search:
    """The first `count` components, from a random start."""
    # Whole groups of four vectors cost no more than part of one.
    start = scaled.random(4 * -(-(count + _OVERSAMPLING) // 4), seed)
    _finish([found := Search(scaled, start, np.full(count, _TOLERANCE), is_rough)], np.float64)
    return found


def search_near(parts: list[Standardised], whole: Search) -> list[Search]:
    """The same for sets of most of the samples: from the search of them all, until they are as exact as that."""
    start = whole.ritz.vectors[: _LANES * -(-(len(whole.errors) + _OVERSAMPLING // 2) // _LANES)]
    # A later vector converges more slowly, so it beats an earlier one only by chance.
    tolerance = np.maximum.accumulate(whole.errors)
    searches = in_turns(
        lambda scaled: Search(scaled, start * (scaled.roots > 0), tolerance, whole.is_rough),
        parts,
        len(parts),
    )
    _finish(searches, np.float32)
    return searches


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
    block, used = orthonormal(start, float(np.linalg.norm(start))), 0
    if not (width := len(block)):
        return Ritz(block, np.zeros(0), np.zeros(0), np.zeros(0))
    product = block[:0]
    for _ in range(steps):
        new, projected = slice(used, used + len(block)), np.pad(projected, (0, len(block)))
        # Two blocks are coupled by the product of the earlier one, so an error in a later product counts for less.
        projected[new, used - len(product) : used] = block @ product.T
        basis[new], used = block, new.stop
        known, product = basis[:used], multiply(block)
        projected[new, new] = product @ block.T
        values, vectors = np.linalg.eigh(projected, UPLO="L")
        values, vectors = values[::-1], vectors.T[::-1]
        for _ in range(2):
            product -= product @ known.T @ known
        residuals = np.linalg.norm(vectors[:count, new] @ product, axis=1)
        block = orthonormal(product, values[0])
        if not len(block) or (residuals <= np.resize(tolerance, len(residuals)) * values[:count]).all():
            break
    leading = vectors[values > _ROUNDING * values[0]][: max(count, width)] @ basis[:used]
    errors = residuals[: len(leading)] / values[: min(count, len(leading))]
    return Ritz(leading, values, np.mean(vectors[:, :width] ** 2, axis=1), errors)


def orthonormal(vectors: np.ndarray, scale: float) -> np.ndarray:
    """A basis of the rows' span, without the directions that are mere rounding beside `scale`."""
    squares, rotation = np.linalg.eigh(vectors @ vectors.T)
    kept = squares > (_ROUNDING * scale) ** 2
    return (rotation[:, kept] / np.sqrt(squares[kept])).T @ vectors
