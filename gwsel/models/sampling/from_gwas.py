"""The sampler on a GWAS. Its blocks are independent, so a chain keeps what is left of each z, and makes no pass.

The prior is learnt from as many blocks as the memory holds. The others follow in batches, under the same draws of it.
"""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.kernels.gibbs import ONE, Wave, sample_blocks, stream_of
from gwsel.models.agreement import Likelihood
from gwsel.models.sampling.chain import ROUNDS, Draw, polygenicity
from gwsel.models.sampling.prior import Layout, Prior
from gwsel.runtime.resources import parallel

log = logging.getLogger(__name__)

N_CHAINS = 4
# The sweeps that a later batch takes before those that count. Its prior is known, so it needs few.
_WARM_UP = 6


class _Stretch:
    """The `Quadratic`s of some blocks, laid end to end, and for each chain the `effects` and the z that is `left`."""

    def __init__(self, likelihood: Likelihood, blocks: list[np.ndarray]) -> None:
        sizes = np.array([len(block) for block in blocks])
        offsets, correlations = np.cumsum(sizes**2) - sizes**2, np.empty(sizes @ sizes, np.int16)
        self.wave = Wave(np.concatenate(blocks), np.cumsum([0, *sizes]), offsets, correlations)
        self.z, self.roots, self.lifts, self.inflations = np.empty((4, sizes.sum()), np.float32)
        for block, start, offset in zip(blocks, self.wave.bounds, self.wave.offsets, strict=False):
            own, span = likelihood.of_block(block), slice(start, start + len(block))
            square = own.correlations.ravel().clip(-1, 1) * ONE
            correlations[offset : offset + len(square)] = np.rint(square, out=square)
            self.z[span], self.roots[span] = own.z, own.roots
            self.lifts[span], self.inflations[span] = own.lift * own.inflation**0.5, own.inflation
        self.left = np.tile(self.z, (N_CHAINS, 1))
        self.effects = np.zeros_like(self.left)

    def variance(self, chain: int) -> float:
        """bᵀRb. The part of each effect that noise hides counts as if it were uncorrelated with the others."""
        effects = self.effects[chain]
        seen, hidden = self.z - self.left[chain], effects * (self.roots**-2 - self.inflations + self.lifts**2)
        lifted = np.add.reduceat(self.lifts * effects, self.wave.bounds[:-1])
        return float(effects @ (self.inflations * seen + hidden) - lifted @ lifted)


@dataclass(frozen=True)
class _Chain:
    """As in `Chain`."""

    prior: Prior
    means: np.ndarray
    chances: np.ndarray


class GwasSampler:
    """What `Sampler` is to samples. It keeps LD in `room` bytes, and a draw's variances are shares of the trait's.

    For cases and controls, they are on the observed scale of a study with as many of each.
    """

    latent = None

    def __init__(self, likelihood: Likelihood, seed: int, features: np.ndarray, room: int) -> None:
        self.likelihood, self.seed, size = likelihood, seed, likelihood.size
        self.layout, deviations = Layout.of(int(size), features), likelihood.panel.variances**0.5
        self.chains = [
            _Chain(Prior(self.layout, deviations, size), *np.zeros((2, len(deviations)), np.float32))
            for _ in range(N_CHAINS)
        ]
        lengths = np.array([len(block) for block in likelihood.blocks])
        self.batches = likelihood.batches(lengths * (2 * lengths + 16 * N_CHAINS + 24), room)
        self.draws, self.coefficients, self.n_averaged = list[Any](), list[Any](), 0
        self._load(0)

    def _load(self, batch: int) -> None:
        self.batch, self.stretches = batch, list[_Stretch]()
        self.stretches = parallel(lambda blocks: _Stretch(self.likelihood, blocks), self.batches[batch])

    def _visit(self, sweep: int, counts: bool = True) -> tuple[list[np.ndarray], np.ndarray]:
        """Move all chains on in this batch. Returns the slopes of each one's prior, and its part of a `Draw`."""

        def visit(task: tuple[int, ...]) -> np.ndarray:
            stretch, chain = self.stretches[task[0]], self.chains[task[1]]
            rng = np.random.default_rng([self.seed, 3, self.batch, sweep, *task])
            state = stretch.roots**2, stretch.left[task[1]], stretch.effects[task[1]]
            (means, chances), slopes = sample_blocks(
                stretch.wave, *chain.prior.beliefs(), *state, ROUNDS, stream_of(rng)
            )
            chain.means[stretch.wave.variants] += counts * means / stretch.roots
            chain.chances[stretch.wave.variants] += counts * chances
            return slopes

        def draw(chain: int) -> Draw:
            variance = sum(each.variance(chain) for each in self.stretches) / self.likelihood.size
            effects = np.concatenate([each.effects[chain] / each.roots for each in self.stretches])
            return Draw(variance, -variance, polygenicity(effects))

        slopes = parallel(visit, np.ndindex(len(self.stretches), N_CHAINS))
        by_chain = [np.vstack(slopes[chain::N_CHAINS]) for chain in range(N_CHAINS)]
        return by_chain, np.array(parallel(draw, range(N_CHAINS)))

    def sweep(self) -> None:
        slopes, draws = self._visit(len(self.draws))
        for number, (chain, own) in enumerate(zip(self.chains, slopes, strict=True)):
            chain.prior.learn(own, np.inf, np.random.default_rng([self.seed, 4, number, len(self.draws)]))
        self.draws.append(draws + Draw(0, 1, 0))
        self.coefficients.append([chain.prior.coefficients for chain in self.chains])
        self.n_averaged += 1

    def finish(self) -> None:
        """Take the other batches through the sweeps that are averaged."""
        first = len(self.draws) - self.n_averaged
        for batch in range(1, len(self.batches)):
            log.info("Batch %d of the blocks", batch + 1, extra={"progress": (batch + 1, len(self.batches))})
            self._load(batch)
            for sweep in range(first - _WARM_UP, len(self.draws)):
                for chain, coefficients in zip(self.chains, self.coefficients[sweep - 1], strict=True):
                    chain.prior.coefficients = coefficients
                self.draws[sweep] += self._visit(sweep, counts=sweep >= first)[1]
        self.stretches = []

    def forget(self) -> None:
        self.n_averaged = 0
        for chain in self.chains:
            chain.means[:] = chain.chances[:] = 0

    def beta(self, chain: int) -> np.ndarray:
        """(p,): one chain's posterior mean effects, in the table's unit."""
        return self.chains[chain].means * np.nan_to_num(self.likelihood.units) / self.n_averaged

    def score_variance(self, beta: np.ndarray) -> float:
        """The share of the trait's variance that a score of these effects (p,) has, in the panel."""
        matrix, effects = self.likelihood.panel.matrix, np.nan_to_num(beta / self.likelihood.units)
        sizes = effects / np.where(effects != 0, self.likelihood.panel.variances, 1) ** 0.5
        return float(matrix.dot(sizes[None]).var() / self.likelihood.size)
