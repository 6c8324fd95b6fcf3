"""What linked variants tell beyond each other: each one less its regression on a few neighbours.

Such a contrast marks a haplotype, or the families in which only one of the variants segregates or was called. An
effect on it is large and opposite on its members, so a prior that takes them one by one all but rules it out.
"""

from typing import NamedTuple

import numpy as np

from gwsel import kernels
from gwsel.kernels.gibbs import Wave
from gwsel.ld.blocks import Blocks
from gwsel.runtime.resources import parallel

_MEMBERS = 4
# This bounds the weights of a contrast, and so what it makes of the rounding of the LD.
_RIDGE = 0.02
# A contrast leaves this share of its variant's variance: with less it is rounding, and with more it is the variant.
_LEAST_LEFT, _MOST_LEFT = 0.01, 0.5


class ContrastWave(NamedTuple):
    """The c contrasts of a wave. Their own `wave` knows each by its variant.

    `members` (c, members) are places among the wave's m variants, whose `weights` give each contrast a variance of 1.
    """

    wave: Wave
    members: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray


class Contrasts:
    """One for each variant in strong LD. `sizes` (p,) scale the prior variance of their effects; 0 stands for none."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, shape = blocks, (len(blocks.shares), _MEMBERS)
        self._steps, self._weights = np.empty(shape, np.int8), np.empty(shape, np.float32)
        self.sizes = np.empty(shape[0], np.float32)
        parallel(self._find, blocks.tilings[0].tolist())

    def _find(self, block: int) -> None:
        """The members lie in one half of a block, so they are together in every tiling."""
        for variants, ld in self.blocks.halves(block):
            shape, left = (len(variants), _MEMBERS), np.empty(len(variants), np.float32)
            steps, weights = np.zeros(shape, np.int8), np.zeros(shape, np.float32)
            kernels.contrasts.regress(ld, _RIDGE, steps, weights, left)
            exists = (left > _LEAST_LEFT) & (left < _MOST_LEFT)
            weights /= np.sqrt(np.where(exists, left, 1))[:, None]
            self._steps[variants], self._weights[variants] = steps, weights
            self.sizes[variants] = exists / (1 + _RIDGE * np.vecdot(weights, weights))

    def at(self, wave: Wave) -> ContrastWave:
        """Their LD is quick to find again, and would double the memory if it were kept."""
        places = np.flatnonzero(self.sizes[wave.variants])
        variants, bounds = wave.variants[places], places.searchsorted(wave.bounds)
        members, weights = places[:, None] + self._steps[variants], self._weights[variants]
        offsets = np.cumsum([0, *np.diff(bounds) ** 2])
        correlations = np.empty(offsets[-1], np.int16)

        def correlate(block: int) -> None:
            (first, last), (start, stop) = bounds[block : block + 2], wave.bounds[block : block + 2]
            kernels.contrasts.correlate(
                self.blocks.square(wave.offsets[block], stop - start),
                members[first:last] - start,
                weights[first:last],
                correlations[offsets[block] : offsets[block + 1]].reshape(last - first, last - first),
            )

        parallel(correlate, range(len(wave.offsets)))
        return ContrastWave(
            Wave(variants, bounds, offsets[:-1], correlations), members, weights, self.sizes[variants]
        )
