"""Blocks of neighbouring variants and their LD, which all chains share. No trait enters them."""

from itertools import pairwise

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels.gibbs import ONE, Wave
from gwsel.ld.r2 import sums_of_squares
from gwsel.runtime.resources import parallel

BLOCK, _BATCH = 256, 32
# With less of its variance left than this, a variant is as good as one of the covariates.
_LEAST_SHARE = 0.01


class Blocks:
    """Runs of the variants in `order`, with the covariates projected out: an orthonormal, centred `basis` (c, n).

    Each of `tilings` lists blocks that hold every variant once. There are two, half a block apart, so that an effect
    can cross any edge. If it `is_quick` there is one, and its LD may be that of only some samples. `correlations`
    holds each block's square in turn, and `shares` (p,) the part of a variant's variance that the covariates leave,
    or 0 if that is next to nothing. `norms` (p,) are the roots of the sums of squares that they leave.
    """

    def __init__(self, matrix: Matrix, basis: np.ndarray, order: np.ndarray, is_quick: bool) -> None:
        half, n_tilings = BLOCK // 2, 1 if is_quick or len(order) <= BLOCK else 2
        self._is_thinned = is_quick and matrix.has_quick_cross
        starts = np.arange(half - n_tilings * half, len(order), BLOCK // n_tilings)
        # Where each block starts in `order`, where its second half does, and where it ends.
        self._order, self._edges = order, (starts[:, None] + [0, half, BLOCK]).clip(0, len(order))
        self.tilings = [np.arange(first, len(starts), n_tilings) for first in range(n_tilings)]
        self.offsets = np.cumsum([0, *np.ptp(self._edges, axis=1) ** 2])
        self.correlations = np.empty(self.offsets[-1], np.int16)
        self.shares, self.norms = np.empty((2, len(order)), np.float32)
        for blocks in np.split(np.arange(len(starts)), range(_BATCH, len(starts), _BATCH)):
            self._measure(matrix, blocks, basis)

    def _measure(self, whole: Matrix, blocks: np.ndarray, basis: np.ndarray) -> None:
        """Some consecutive blocks. Neighbours have a half in common, whose products are found once."""
        first, last = self._edges[blocks[0], 0], self._edges[blocks[-1], -1]
        whole.hold(self._order[first:last])
        matrix, edges = whole.take(self._order[first:last]), self._edges[blocks] - first
        loadings = matrix.tdot(basis) if len(basis) else np.zeros((0, last - first))
        halves = [np.arange(*ends) for ends in pairwise(np.unique(edges))]
        multiply = matrix.thinned_cross if self._is_thinned else matrix.cross
        grams = parallel((lambda half: multiply(half, half)) if self._is_thinned else matrix.gram, halves)
        wholes, scales = np.concatenate([each.diagonal() for each in grams]), np.ones(last - first)
        if self._is_thinned:
            scales = np.sqrt(sums_of_squares(matrix) / wholes.clip(1))
        wholes = wholes * scales**2
        shares = (wholes - (loadings**2).sum(axis=0)) / np.where(wholes > 0, wholes, np.inf)
        shares *= shares > _LEAST_SHARE
        norms = np.sqrt(shares * wholes)
        self.shares[self._order[first:last]], self.norms[self._order[first:last]] = shares, norms
        units = np.sqrt(ONE) / np.where(norms > 0, norms, np.inf)
        scales, loadings = scales * units, loadings * units

        def rounded(products: np.ndarray, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
            left = products * scales[others] * scales[ones, None] - loadings[:, ones].T @ loadings[:, others]
            return np.rint(left).clip(-ONE, ONE).astype(np.int16)

        squares = {half[0]: rounded(gram, half, half) for half, gram in zip(halves, grams, strict=True)}

        def store(place: int) -> None:
            start, middle, stop = edges[place]
            square, early, late = squares[start], np.arange(start, middle), np.arange(middle, stop)
            if start < middle < stop:
                cross = rounded(multiply(early, late), early, late)
                square = np.block([[square, cross], [cross.T, squares[middle]]])
            self.square(self.offsets[blocks[place]], stop - start)[:] = square

        parallel(store, range(len(blocks)))

    def square(self, offset: int, size: int) -> np.ndarray:
        return self.correlations[offset : offset + size * size].reshape(size, size)

    def halves(self, block: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The variants and the LD of each half of a block."""
        start, middle, stop = self._edges[block]
        variants, square = self._order[start:stop], self.square(self.offsets[block], stop - start)
        parts = slice(middle - start), slice(middle - start, None)
        return [(variants[part], square[part, part].copy()) for part in parts]

    def wave(self, blocks: np.ndarray) -> Wave:
        members = [self._order[start:stop] for start, _, stop in self._edges[blocks]]
        bounds = np.cumsum([0, *map(len, members)])
        return Wave(np.concatenate(members), bounds, self.offsets[blocks], self.correlations)
