"""The one covariance model of the mixed test, for what the covariates and the background leave of a trait.

It has six `PARTS`: noise, close kinship, what a close family shares, the markers of the other chromosomes, and two
on the `Kinship.axes`. Wider families differ along all of those alike, and populations along the strongest. The first
three parts make a matrix of small blocks, and the others one of low rank, so the model is solved directly, in a time
that is linear in the samples.

It is linear in the errors, which are n times the residuals, whatever the family: a Cox model's curvature depends on the
outcome itself. They keep any sample weights, which tell how a sample was chosen and not how precise it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.association.kinship import Families, Kinship, axis_count, marker_count
from gwsel.caching import cached_property
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.r2 import sums_of_squares
from gwsel.models.adjustment import Adjustment, Gram
from gwsel.runtime.resources import granted

PARTS = ("noise", "close_kinship", "close_family", "markers", "wider_family", "ancestry")
_NOISE, _CLOSE, _FAMILY, _MARKERS, _WIDER, _ANCESTRY = range(len(PARTS))
_GUESS = np.array([0.55, 0.1, 0.1, 0.15, 0.05, 0.05])
# The least share of each part that is there. Without noise, a slight error in the others would decide a test.
_LEAST = np.array([0.05, 0, 0, 1e-4, 1e-4, 0])
# A few pairs tell little of a share, which is shrunk to 0 as if about this many more had shown nothing.
_DOUBTS = np.array([0, 10.0, 10, 0, 0, 0])
# Random vectors with about this many values in all estimate the traces.
_PROBED, _FEWEST_PROBES, _MOST_PROBES = 100_000, 8, 32
_CHROMOSOMES = 24


def covariance_bytes(n_samples: int, n_variants: int) -> int:
    """The markers' Gram matrix and copies of the axes: for the fit, or then for each thread's block."""
    n_markers = min(marker_count(n_samples), n_variants)
    axes = 8 * axis_count(n_samples, n_markers) * n_samples
    return max(12 * n_markers**2 + 10 * axes, 4 * axes * min(granted().threads, _CHROMOSOMES))


@dataclass(frozen=True)
class Correlated(Adjustment):
    """An `Adjustment` whose Hessian has `ties` between relatives beside its diagonal: the upper half, sparse.

    `spread` is its `unit`.
    """

    ties: Any
    spread: float

    @classmethod
    def of(cls, inverse: Any, own: Adjustment, curvature: np.ndarray, spread: float = 1.0) -> Adjustment:
        """For the `inverse` (n, n) of a correlation matrix, with the residual and the covariates of `own`."""
        from scipy.sparse import triu

        roots = np.sqrt(curvature)
        hessian = inverse.multiply(roots).multiply(roots[:, None]).tocsr()
        diagonal, ties = hessian.diagonal(), triu(hessian, 1, "csr")

        def bend(vectors: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray((hessian @ vectors.T).T) if ties.nnz else vectors * diagonal

        return cls(own.residual, diagonal, own.basis[:0], bend, ties, spread).beside(own.basis)

    @property
    def unit(self) -> float:
        return self.spread

    @cached_property
    def is_even(self) -> bool:
        return not (np.ptp(self.curvature) or self.ties.nnz)

    def squares(self, matrix: Matrix, dtype: type) -> np.ndarray:
        return super().squares(matrix, dtype) + (2 * matrix.pair_products(self.ties) if self.ties.nnz else 0)


@dataclass(frozen=True, eq=False)
class Covariance:
    """The fitted model, without its genotypes.

    shares:  of the variance, for each of the `PARTS`.
    excess:  the factor by which close families would inflate a test that ignored them.
    inverse: (n, n), sparse: that of the first three parts.
    left:    (blocks, n), or (0, n) without markers: what the other parts leave of each block's errors.

    A variant's information under the whole model would take a product with every marker. It is within a few percent
    of what `inverse` gives, times the share `kept`, with the `axes` (k, n) as covariates under these `ridges` (k,).
    """

    shares: np.ndarray
    excess: float
    inverse: Any
    left: np.ndarray
    axes: np.ndarray
    ridges: np.ndarray
    kept: float = 1.0

    def applied(self, own: Adjustment, block: int) -> Adjustment:
        """What takes the place of a block's `own` adjustment, which is that of independent samples.

        Both have the same `unit`. So a score's variance and its information change by the same factor.
        """
        n = len(own.residual)
        errors, linear = n * own.residual, Correlated.of(self.inverse, own, np.full(n, 1 / n))
        residual = linear.bend(linear.projected(self.left[block] if len(self.left) else errors))
        scale = (own.residual @ errors) / (residual @ errors or 1)
        pulled = Adjustment(scale * residual, own.curvature, own.basis, own.bend)
        whole = Correlated.of(scale * self.kept * self.inverse, pulled, own.curvature, own.unit)
        return whole.beside(self.axes, self.ridges * scale * self.kept * own.curvature.sum())


def fit_covariance(
    kinship: Kinship,
    covariates: Adjustment,
    scores: np.ndarray,
    errors_of: Callable[[int], np.ndarray],
) -> Covariance | None:
    """None if the samples are independent.

    `errors_of` gives what the `covariates` and a block's row of the `scores` (blocks, n) leave. Row 0 is the score of
    the whole genome.
    """
    if (kinship.markers is None and not len(kinship.relatives.pairs)) or not covariates.residual.any():
        return None
    parts, errors = _Parts(kinship), len(covariates.residual) * covariates.residual
    shares = _Solver(parts, _GUESS * parts.present / (_GUESS @ parts.present), covariates).better_shares(
        errors
    )
    # A score holds the traits of relatives in other folds, and so would pass for their covariance. Under the
    # covariance that the trait has without it, its slope is only what it adds to that.
    solver, ancestry = _Solver(parts, shares, covariates), shares[_ANCESTRY]
    pulled = solver.pull(scores[:1])[0]
    shares = solver.better_shares(errors - scores[0] * (errors @ pulled) / (scores[0] @ pulled or 1))
    del solver
    # A sparse score may tell populations apart by one variant. Without its chromosome the difference is back.
    shares[_ANCESTRY] = max(shares[_ANCESTRY], ancestry)
    shares /= shares.sum()
    if shares[_NOISE] == 1:
        return None
    solver, kinships = _Solver(parts, shares, covariates), parts.close[0].data
    excess = 1 + shares[[_CLOSE, _FAMILY]] @ (
        np.array([kinships @ kinships, kinships.sum()]) / len(errors) - 1
    )
    if kinship.markers is None:
        return Covariance(shares, excess, solver.inverse, scores[:0], scores[:0], np.zeros(0))
    left = [solver.leave_beside(errors_of(block), score, block) for block, score in enumerate(scores)]
    return Covariance(shares, excess, solver.inverse, np.array(left), *solver.approximation())


class _Parts:
    """Each part's covariance matrix, in which an error has about the variance n."""

    def __init__(self, kinship: Kinship) -> None:
        self.families = Families(kinship.relatives)
        self.markers, self.homes, n = kinship.markers, kinship.homes, self.families.n_samples
        self.close = [self.families.matrix(np.asarray), self.families.matrix(np.ones_like)]
        self.present = np.array(
            [True, *[len(kinship.relatives.pairs) > 0] * 2, *[self.markers is not None] * 3]
        )
        if self.markers is not None:
            self.markers.hold(np.arange(len(self.homes)))
            squares = sums_of_squares(self.markers)
            scales = np.sqrt(n / np.where(squares > 1e-3 * squares.mean(), squares, np.inf))
            (self.axes, strengths), self.scales = kinship.axes(scales), scales * np.sqrt(n / len(scales))
            # (2, k): each axis's variance in the two parts.
            squares = np.vecdot(self.axes, self.axes)
            spreads = np.array([np.ones(len(squares)), strengths**2])
            self.spreads = spreads * n**2 / (spreads @ squares)[:, None]

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """(c, n) → (present parts, c, n)."""
        products = [(n := vectors.shape[1]) * vectors]
        if self.present[_CLOSE]:
            products += [n * (each @ vectors.T).T for each in self.close]
        if self.markers is not None:
            products.append(self.markers.dot(self.markers.tdot(vectors) * self.scales**2))
            products += [vectors @ self.axes.T * each @ self.axes for each in self.spreads]
        return np.array(products)


class _Solver:
    """The model with these `shares`. The markers enter by Woodbury's identity, and one inverse serves every block."""

    def __init__(self, parts: _Parts, shares: np.ndarray, covariates: Adjustment) -> None:
        noise, close, family = shares[:_MARKERS]
        self.parts, n = parts, len(covariates.residual)
        self.inverse = parts.families.matrix(
            lambda blocks: np.linalg.inv(noise * np.eye(blocks.shape[1]) + close * blocks + family)
        )
        self.hard = self.soft = Correlated.of(self.inverse, covariates, np.full(n, 1 / n))
        if parts.markers is not None:
            from scipy.linalg.lapack import dpotrf, dtrtri

            self.soft = self.hard.beside(parts.axes, 1 / (shares[_WIDER:] @ parts.spreads))
            self.scales = parts.scales * np.sqrt(shares[_MARKERS])
            gram = Gram(parts.markers, np.arange(len(self.scales)), self.soft, np.float32).dense()
            gram *= self.scales
            gram *= self.scales[:, None]
            gram[np.diag_indices_from(gram)] += 1
            # `root` times its transpose is the inverse.
            self.root = dtrtri(dpotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0]

    def leave(self, values: np.ndarray, block: int | None = None) -> np.ndarray:
        """What the covariates, the axes and the markers outside `block` leave of `values` (c, n)."""
        own, markers, left = self.soft, self.parts.markers, self.soft.projected(values)
        if markers is None:
            return left
        whitened = markers.tdot(own.bend(left)) * self.scales @ self.root
        out = self.root[self.parts.homes == block]
        if len(out) < len(self.root):
            whitened -= np.linalg.solve(out @ out.T, out @ whitened.T).T @ out
        return left - own.projected(markers.dot(whitened @ self.root.T * self.scales))

    def leave_beside(self, errors: np.ndarray, score: np.ndarray, block: int) -> np.ndarray:
        """The same for `errors` (n,), with a `score` (n,) as a further covariate."""
        left, of_score = self.leave(np.array([errors, score]), block)
        pulled = self.soft.bend(of_score)
        return left - of_score * (errors @ pulled) / (score @ pulled or 1)

    def pull(self, values: np.ndarray) -> np.ndarray:
        """`values` (c, n) times the inverse of the covariance, beyond the covariates."""
        return self.soft.bend(self.leave(values))

    def better_shares(self, errors: np.ndarray) -> np.ndarray:
        """One step towards the restricted maximum likelihood, by matching moments (MINQUE). None is negative."""
        parts, pull, n = self.parts, self.pull, len(errors)
        count = int(np.clip(_PROBED // n, _FEWEST_PROBES, _MOST_PROBES))
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (count, n)) * np.sqrt(n)
        pulled = pull(np.vstack([errors, probes]))
        spread = parts.times(pulled)
        traces = np.array([np.tensordot(spread[:, 1:], pull(each), 2) for each in parts.times(probes / n)])
        traces = (traces + traces.T) / (2 * count) + np.diag(_DOUBTS[parts.present])
        moments, free = spread[:, 0] @ pulled[0], np.arange(len(traces))
        while (found := np.linalg.lstsq(traces[np.ix_(free, free)], moments[free])[0]).min() < 0:
            free = np.delete(free, found.argmin())
        shares = np.zeros(len(PARTS))
        shares[np.flatnonzero(parts.present)[free]] = found / found.sum()
        shares = np.maximum(shares, _LEAST * parts.present)
        return shares / shares.sum()

    def approximation(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The `axes`, `ridges` and `kept` of a `Covariance`.

        They give the axes their exact information. The markers, each without its own block, get theirs on average.
        """
        markers, homes, whole = self.parts.markers, self.parts.homes, self.hard.beside(self.parts.axes)
        assert markers is not None
        axes, scores = whole.basis[len(self.hard.basis) :], whole.scores(markers)
        exact = 1 / np.vecdot(self.root, self.root)
        for block in np.unique(homes) if np.ptp(homes) else ():
            out = self.root[homes == block]
            exact[homes == block] = np.linalg.inv(out @ out.T).diagonal()
        along, rotation = np.linalg.eigh(self.pull(axes) @ axes.T)
        on_axes = along @ (rotation.T @ scores.loadings[len(self.hard.basis) :]) ** 2
        beyond = (exact - 1 - on_axes * self.scales**2) / (scores.information * self.scales**2)
        kept = float(np.nanmean(beyond[self.scales > 0]))
        is_shrunk = along < kept
        return rotation.T[is_shrunk] @ axes, along[is_shrunk] / (kept - along[is_shrunk]), kept
