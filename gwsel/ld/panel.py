"""A reference panel: genotypes that stand for the LD of a GWAS, cut into blocks that little LD joins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.caching import cached_property
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import Linkage
from gwsel.runtime.resources import parallel

# A block has room for the variants within so many times the reach of LD, but for no fewer and no more than these.
_REACHES, _NARROWEST, WIDEST = 8, 256, 1024
# A panel's r² is 1 / n too high, and using it costs as much again in noise. Below that, a pair is better left out.
_TOLL = 2.0
_STRIP = 64
_SURE_EXCESS, _LEAST_SPAN = 1.5, 20_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    """The `matrix` of p `variants`, which have CHROM and POS. No trait enters it, so many can share one."""

    matrix: Matrix
    variants: pd.DataFrame

    @cached_property
    def genome(self) -> Genome:
        return Genome.of(self.variants)

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage.of(self.matrix, self.genome)

    @cached_property
    def size(self) -> int:
        """The unrelated samples that it is worth, by the r² of unlinked variants.

        A slight excess may be chance, and in one region it is LD.
        """
        count, unlinked = self.matrix.n_samples, self.linkage.unlinked
        is_sure = unlinked * count > _SURE_EXCESS and np.ptp(self.genome.coordinates) > _LEAST_SPAN
        return round(1 / unlinked) if is_sure else count

    @cached_property
    def variances(self) -> np.ndarray:
        """(p,)."""
        n_samples = self.matrix.n_samples
        return self.matrix.tdot(np.full((1, n_samples), 1 / n_samples), power=2)[0]

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """Each block's variants, in the order of the genome."""
        genome, _ = self.genome, self.variances
        widths = genome.sides(genome.order[::_STRIP], _REACHES * self.linkage.reach // 2).sum(axis=1)
        widest = int(np.clip(np.quantile(widths, 0.75), _NARROWEST, WIDEST))
        chromosomes = np.split(genome.order, 1 + np.flatnonzero(np.diff(genome.chromosomes[genome.order])))
        return [block for own in parallel(lambda each: self._cut(each, widest), chromosomes) for block in own]

    def _cut(self, variants: np.ndarray, widest: int) -> list[np.ndarray]:
        n_samples, variances = self.matrix.n_samples, self.variances[variants]
        scales = np.where(variances > 0, n_samples * variances, np.inf) ** -0.5
        worths, lengths = np.zeros(len(variants) + 1), np.empty(len(variants), np.int64)
        for start in range(0, len(variants), _STRIP):
            new, near = slice(start, start + _STRIP), slice(max(start - widest, 0), start + _STRIP)
            products = self.matrix.cross(variants[new], variants[near]).astype(np.float64, copy=False)
            kernels.cuts.extend_blocks(
                products, scales[near], _TOLL / n_samples, widest, worths[near.start :], lengths[new]
            )
        cuts = [len(variants)]
        while cuts[-1]:
            cuts.append(cuts[-1] - lengths[cuts[-1] - 1])
        return np.split(variants, cuts[-2:0:-1])

    def correlations(self, variants: np.ndarray) -> np.ndarray:
        """(k, k) in float32, of variants that vary."""
        values = self.matrix.decode(variants, np.float32)
        values /= np.sqrt(np.vecdot(values, values))[:, None]
        return values @ values.T

    def windows(self, variants: np.ndarray) -> np.ndarray:
        """(k, 2): the ranks between which LD with each variant may be more than the panel's noise."""
        sides = self.genome.sides(variants, _REACHES * self.linkage.reach // 2)
        return self.genome.around(variants, np.maximum(sides, _STRIP))

    def is_near(self, signals: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """(signals, variants): whether each variant is in each signal's window."""
        ends, ranks = self.windows(signals), self.genome.ranks[variants]
        return (ends[:, :1] <= ranks) & (ranks < ends[:, 1:])

    def between(self, signals: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """(signals, variants): the correlations of variants that vary."""
        scales = np.outer(self.variances[signals], self.variances[variants]) ** 0.5
        return (self.matrix.cross(signals, variants) / (self.matrix.n_samples * scales)).clip(-1, 1)

    def linked(self, signals: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """(signals, variants): their correlations within the signals' `windows`, and else 0."""
        is_near, out = self.is_near(signals, variants), np.zeros((len(signals), len(variants)))
        if len(near := np.flatnonzero(is_near.any(axis=0) & (self.variances[variants] > 0))):
            out[:, near] = self.between(signals, variants[near])
        return out * is_near
