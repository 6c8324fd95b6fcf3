"""Blocks of neighbouring variants and their LD, which all chains share. No trait enters them."""

from dataclasses import dataclass

import numpy as np

from gwsel import kernels
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import parallel
from gwsel.solvers.fixed import inverse_root
from gwsel.solvers.problem import Training

BLOCK, _BATCH = 256, 32
# With less of its variance left than this, a variant is as good as one of the covariates.
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Wave:
    """Blocks that are sampled at once. Block b has the `variants` from `bounds[b]` on, and its LD at `offsets[b]`."""

    variants: np.ndarray
    bounds: np.ndarray
    offsets: np.ndarray


class Blocks:
    """Runs of the variants in `order`, with the covariates projected out.

    Each of `tilings` lists blocks that hold every variant once. If it `is_staggered` there are two, half a block
    apart, so that an effect can cross any edge. `correlations` holds each block's square in turn.
    `shares` (p,) is the part of a variant's variance that the covariates leave, or 0 if that is next to nothing.
    """

    def __init__(self, training: Training, order: np.ndarray, is_staggered: bool) -> None:
        matrix = training.matrix
        firsts = (BLOCK, BLOCK // 2) if is_staggered and len(order) > BLOCK else (BLOCK,)
        cuts = [np.split(order, range(first, len(order), BLOCK)) for first in firsts]
        self.members = [variants for cut in cuts for variants in cut]
        self.tilings = np.split(np.arange(len(self.members)), len(cuts[0]) * np.arange(1, len(cuts)))
        self.offsets = np.cumsum([0, *(len(variants) ** 2 for variants in self.members)])
        self.correlations = np.empty(self.offsets[-1], np.int16)
        self.shares = np.empty(len(order), np.float32)
        covariates = training.fixed.basis[int(training.family.has_intercept) :]
        covariates = covariates - covariates.mean(axis=1, keepdims=True)
        basis = inverse_root(covariates @ covariates.T).T @ covariates
        for first in range(0, len(self), _BATCH):
            batch = self.wave(np.arange(len(self))[first : first + _BATCH])
            matrix.hold(batch.variants)
            self._measure(matrix.take(batch.variants), first, batch.bounds, basis)

    def _measure(self, matrix: Matrix, first: int, bounds: np.ndarray, basis: np.ndarray) -> None:
        """The blocks from number `first` on, which `bounds` marks out in `matrix`."""
        loadings = matrix.tdot(basis) if len(basis) else np.zeros((0, bounds[-1]))

        def measure(block: int) -> None:
            own = np.arange(bounds[block], bounds[block + 1])
            self._store(first + block, matrix.gram(own), loadings[:, own])

        parallel(measure, range(len(bounds) - 1))

    def _store(self, block: int, gram: np.ndarray, loadings: np.ndarray) -> None:
        variants, one = self.members[block], kernels.gibbs.ONE
        whole = np.where(gram.diagonal() > 0, gram.diagonal(), np.inf)
        gram -= loadings.T @ loadings
        shares = gram.diagonal() / whole
        self.shares[variants] = shares * (shares > _LEAST_SHARE)
        scales = np.sqrt(one / np.where(shares > _LEAST_SHARE, gram.diagonal(), np.inf))
        square = np.rint(gram * scales * scales[:, None]).clip(-one, one)
        self.correlations[self.offsets[block] : self.offsets[block + 1]] = square.ravel()

    def __len__(self) -> int:
        return len(self.members)

    def wave(self, blocks: np.ndarray) -> Wave:
        members = [self.members[block] for block in blocks]
        return Wave(np.concatenate(members), np.cumsum([0, *map(len, members)]), self.offsets[blocks])
