"""Forward selection: plain, stepwise, and with swaps.

A fit's moves are to take in the best variant of the genome, to drop one, and to swap two.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels.subsets import most_hopeful
from gwsel.models.adjustment import Forward, chunks
from gwsel.models.problem import Solution
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort, usual_size
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import parallel
from gwsel.selection.choice import Curve, Step
from gwsel.selection.methods.by_size import COLLINEAR, BySize, Subset

# The rounding errors of a variant's sketch are correlated with that variant, so its products with proxies of over
# this r² are redone in floats.
_PROXY_R2 = 0.01
# The error that the other, rounded products may leave in a variant's information, as a share of its sum of squares.
_SLACK = 2e-3
_CHECKED = 64
# A move must lower the loss by this share, so that copies of a variant do not take turns.
_BETTER = 1e-9
_USUAL_SIZE = 1000
# A fit may be this many sizes ahead of the slowest, so that it need not sit out the passes for another's swaps.
_AHEAD = 4


class _Leaders(NamedTuple):
    """Increasing `places`, and for each an upper bound on twice the fall in the loss that its variant would bring."""

    places: np.ndarray
    hopes: np.ndarray


class Greedy(Forward):
    """Forward selection for one `fit`, among increasing `variants` (k,) that are too many for exact products.

    Their scores and information come from sketches, which are products in rounded integers, so the best candidates
    are checked in floats. The information uses the loss's curvature in the model of covariates alone.

    `moves` are the changes that the scores do not include yet: each is a direction (n,) that entered the model (+1)
    or left it (−1).
    """

    def __init__(self, fit: Subset, variants: np.ndarray, open_: np.ndarray, squares: np.ndarray) -> None:
        super().__init__(np.zeros(len(variants)), squares, COLLINEAR)
        self.fit, self.variants, self.matrix = fit, variants, fit.training.matrix
        self.is_open = np.isin(variants, open_)
        self.moves: list[tuple[np.ndarray, int]] = []
        # The residual that `score` was computed from, and the fit's loss when `score` was last computed afresh.
        self.residual, self.measured = np.zeros(self.matrix.n_samples), np.inf
        # The leaders at the present model, if they are known.
        self.leaders: _Leaders | None = None
        # The last swap's candidates, the model's variants then, and the `_cross` of the two.
        self.crossed = fit.variants[:0], fit.variants[:0], np.zeros((1 + fit.n_fixed, 0))

    def vectors(self) -> list[np.ndarray]:
        """The vectors for the next pass. In least squares, the residual changes only along the moves."""
        vectors = [direction * self.fit.curvature for direction, _ in self.moves]
        if not self.fit.family.is_quadratic:
            vectors.append(self.fit.predictor.residual - self.residual)
        return vectors

    def absorb(self, rounded: np.ndarray, products: np.ndarray) -> None:
        """Update the scores and the information from a sketch of `vectors`."""
        fit = self.fit
        for (direction, sign), row in zip(self.moves, products, strict=False):
            row = row.astype(np.float64)
            proxies = np.flatnonzero(row**2 > _PROXY_R2 * self.squares)
            row[proxies] = self._products(proxies, direction * fit.curvature)
            self.condition(row, fit.family.is_quadratic * (direction @ fit.training.null.residual), sign)
        if not fit.family.is_quadratic:
            self.score, self.residual = self.score + products[-1], self.residual + rounded[-1]
        self.moves, self.leaders = [], None

    def _products(self, places: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return self.matrix.gather(self.variants[places], np.float64).tdot(vector)

    def _leaders(self, among: np.ndarray, most_left: float = np.inf) -> _Leaders:
        """The most promising variants in the mask `among` (k,), with their scores recomputed in floats.

        The model must leave no more than the share `most_left` of each.
        """
        shares = _SLACK, COLLINEAR, most_left
        places, least = most_hopeful(self.score, self.information, self.squares, among, shares, _CHECKED)
        order = np.argsort(places)[np.count_nonzero(places < 0) :]
        self.score[places[order]] = scores = self._products(places[order], self.fit.predictor.residual)
        return _Leaders(places[order], scores**2 / least[order])

    def _outside(self) -> np.ndarray:
        outside = self.is_open.copy()
        outside[np.searchsorted(self.variants, self.fit.variants)] = False
        return outside

    def _cross(self, places: np.ndarray) -> np.ndarray:
        """(1 + q + size, c): some variants' exact products with themselves, and with the model's terms."""
        fit, cross = self.fit, np.empty((1 + len(self.fit.root), len(places)))
        for span in chunks(len(places), self.matrix.n_samples):
            rows = self.matrix.decode(self.variants[places[span]])
            weighted = rows * fit.curvature
            cross[0, span], cross[1:, span] = np.vecdot(rows, weighted), fit.products(weighted)
        return cross

    def _cross_again(self, places: np.ndarray) -> np.ndarray:
        """The same, reusing the last call's products: a move changes few of the candidates, and one variant."""
        fit, (before, variants, known) = self.fit, self.crossed
        cross, is_old = np.empty((1 + len(fit.root), len(places))), np.isin(places, before)
        cross[:, ~is_old] = self._cross(places[~is_old])
        known, first = known[:, np.isin(before, places)], 1 + fit.n_fixed
        rows = dict(zip(variants.tolist(), known[first:], strict=True))
        for variant in set(fit.variants.tolist()) - set(rows):
            values = self.matrix.decode(np.array([variant]))[0]
            rows[variant] = self._products(places[is_old], values * fit.curvature)
        cross[:, is_old] = [*known[:first], *map(rows.get, fit.variants.tolist())]
        self.crossed = places, fit.variants, cross
        return cross

    def _measure(self, cross: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a `_cross`: the loadings (q + size, c) on the model, and the information, or inf if too little."""
        squares, loadings = cross[0], self.fit.root @ cross[1:]
        information = squares - (loadings**2).sum(axis=0)
        return loadings, np.where(information > COLLINEAR * squares, information, np.inf)

    def grow(self) -> bool:
        """Take in the variant that gains most. False if none is left."""
        outside = self._outside()
        while True:
            (places, hopes), self.leaders = self.leaders or self._leaders(outside), None
            if not len(places):
                return False
            best, most = -1, 0.0
            for leader in np.argsort(-hopes, kind="stable"):
                if best >= 0 and hopes[leader] <= most:
                    break
                (information,) = self._measure(self._cross(places[[leader]]))[1]
                gain = self.score[places[leader]] ** 2 / information
                is_tied = gain >= most * (1 - _BETTER) and places[leader] < best
                if np.isfinite(information) and (best < 0 or gain > most * (1 + _BETTER) or is_tied):
                    best, most = places[leader], gain
            if best >= 0:
                self.moves.append(_add(self.fit, self.variants[best]))
                return True
            outside[places] = False

    def prune(self, bar: float) -> bool:
        """Drop the weakest variant if that leaves a loss below `bar`."""
        trial = copy(self.fit)
        if (place := trial.weakest()) == len(trial.variants) - 1:
            return False
        moves = [(trial.drop(place), -1)]
        trial.solve()
        return self._accept(trial, moves, bar)

    def _accept(self, trial: Subset, moves: list[tuple[np.ndarray, int]], bar: float) -> bool:
        if is_better := trial.predictor.loss < bar * (1 - _BETTER):
            self.fit, self.moves = trial, self.moves + moves
        return is_better

    def swap(self) -> bool:
        """Make the best exchange of a variant in the model for a promising one or a proxy, if any lowers the loss."""
        fit, outside = self.fit, self._outside()
        if not outside.any() or not fit.size:
            return False
        self.leaders = self._leaders(outside)
        places = np.union1d(self.leaders.places, self._leaders(outside, most_left=0.5).places)
        loadings, information = self._measure(self._cross_again(places))
        # With a variant added, these would be the others' effects and variances.
        slopes, effects = (fit.root.T @ loadings)[fit.n_fixed :], self.score[places] / information
        others = fit.beta[:, None] - slopes * effects
        variances = fit.variances()[:, None] + slopes**2 / information
        gains = self.score[places] * effects - others**2 / variances
        gains[fit.is_forced] = 0
        leaving, entering = np.unravel_index(gains.argmax(), gains.shape)
        if gains[leaving, entering] <= _BETTER * fit.predictor.loss:
            return False
        trial = copy(fit)
        moves = [_add(trial, self.variants[places[entering]]), (trial.drop(int(leaving)), -1)]
        trial.solve()
        return self._accept(trial, moves, fit.predictor.loss)


def _add(fit: Subset, variant: int) -> tuple[np.ndarray, int]:
    fit.add(np.array([variant]))
    fit.solve()
    return fit.combine(fit.root[-1]), 1


def _closely(matrix: Matrix, vectors: np.ndarray) -> np.ndarray:
    """`tdot` to four or five digits: a second sketch takes what the first one's rounding leaves out."""
    first = matrix.sketch(vectors)
    if not (left := vectors - first.vectors).any():
        return first.products.astype(np.float64)
    return np.add(first.products, matrix.sketch(left).products, dtype=np.float64)


def _start(
    matrix: Matrix, variants: np.ndarray, fits: Sequence[Subset], opens: Sequence[np.ndarray]
) -> list[Greedy]:
    """Start a search for each fit. `matrix` holds `variants`, of which each fit may take in its `opens`.

    One pass for each term of the fits measures what those terms leave unexplained of every variant.
    """
    squares = matrix.tdot(np.array([fit.curvature for fit in fits]), power=2)
    searches = [Greedy(*each) for each in zip(fits, [variants] * len(fits), opens, squares, strict=True)]
    for term in range(max(len(fit.root) for fit in fits)):
        having = [each for each in searches if term < len(each.fit.root)]
        vectors = [each.fit.combine(each.fit.root[term]) * each.fit.curvature for each in having]
        for each, products in zip(having, _closely(matrix, np.array(vectors)), strict=True):
            each.information -= products**2
    return searches


def _catch_up(matrix: Matrix, searches: Sequence[Greedy]) -> None:
    """Bring the scores up to date: one pass for all fits' moves, and a finer one where the loss has halved."""
    if moved := [each for each in searches if each.moves]:
        vectors = [each.vectors() for each in moved]
        sketch, edges = matrix.sketch(np.vstack(vectors)), np.cumsum([len(each) for each in vectors])[:-1]
        parts = zip(moved, np.split(sketch.vectors, edges), np.split(sketch.products, edges), strict=True)
        parallel(lambda part: part[0].absorb(*part[1:]), parts)
    if stale := [each for each in searches if 2 * each.fit.predictor.loss < each.measured]:
        residuals = np.array([each.fit.predictor.residual for each in stale])
        for each, residual, score in zip(stale, residuals, _closely(matrix, residuals), strict=True):
            each.residual, each.score, each.measured = residual, score, each.fit.predictor.loss


class _Found(NamedTuple):
    size: int
    solution: Solution
    criteria: dict[str, float]


class ForwardSelection(BySize, name="forward"):
    """Each step takes in the variant that lowers the loss most."""

    stops_early = True
    # How many moves a size usually takes, each with a pass.
    moves_a_size: ClassVar[float] = 1.0

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """Each fit also follows the score and the information of every variant, and holds the models ahead."""
        each = 48 * shape.n_variants + (100 + 16 * _AHEAD) * shape.n_samples
        return super().memory(shape, options) + shape.n_fits * each

    @classmethod
    def largest(cls, n_allowed: int, shape: Shape, options: FitOptions) -> int:
        return min(
            n_allowed, shape.n_samples, options.method.max_size or min(shape.n_samples // 2, _USUAL_SIZE)
        )

    @classmethod
    def effort(cls, shape: Shape, options: FitOptions, n_allowed: int) -> Effort:
        size = cls.largest(n_allowed, shape, options)
        moves = cls.moves_a_size * (size if options.grid.no_early_stop else min(size, usual_size(shape) / 10))
        return Effort.of_passes(moves * n_allowed / shape.n_variants, shape) + Effort(
            steps=moves * shape.n_fits
        )

    def _largest(self) -> int:
        most = min(self.n_open, max(0, self.freedom - self.n_forced - 1))
        given = self.task.options.method.max_size
        return min(most, given) if given else min(most, self.freedom // 2, _USUAL_SIZE)

    def _search(self, curve: Curve) -> Iterator[Step]:
        task, (variants, matrix) = self.task, self.task.allowed()
        fits = self._refits(
            [fit.variants for fit in curve.steps[-1].estimates] if curve.steps else self.forced
        )
        if not curve.steps:
            yield self._step(fits)
        if curve.is_done:
            return
        searches = _start(matrix, variants, fits, self.open)
        found: list[deque[_Found]] = [deque() for _ in searches]
        while not curve.is_done:
            size = len(curve.steps)
            advance = partial(self._advance, range(size, min(size + _AHEAD, curve.length)))
            while not all(found):
                with task.solver.stopwatch("passes"):
                    _catch_up(matrix, searches)
                with task.solver.stopwatch("working sets"):
                    task.full.matrix.hold(np.concatenate([search.fit.variants for search in searches]))
                    parallel(advance, zip(searches, found, strict=True))
            models = [queue.popleft() for queue in found]
            if all(model.size < size for model in models):
                return
            yield task.validation.step([model.solution for model in models], **models[-1].criteria)

    def _advance(self, sizes: range, work: tuple[Greedy, deque[_Found]]) -> None:
        """Move one fit on until it needs a pass, and queue its models of these `sizes`."""
        search, found = work
        while not search.moves and len(found) < len(sizes):
            if not self._move(sizes[len(found)], search):
                fit = search.fit
                figures = fit.criteria() if fit.training is self.task.full else {}
                found.append(_Found(fit.size, fit.solution(), figures))

    def _move(self, size: int, search: Greedy) -> bool:
        """Make one fit's next move towards its model of `size`. True if it may need another."""
        search.grow()
        return False


class Stepwise(ForwardSelection, name="stepwise"):
    """A variant may be dropped after each addition."""

    moves_a_size = 1.3

    def _move(self, size: int, search: Greedy) -> bool:
        before = search.fit.predictor.loss
        return search.grow() and search.prune(before)


class Swapping(ForwardSelection, name="l0"):
    """Variants are swapped at each size, for as long as that gains."""

    moves_a_size = 3.0

    def _move(self, size: int, search: Greedy) -> bool:
        return search.swap() if search.fit.size == size else search.grow()
