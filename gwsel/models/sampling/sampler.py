"""Sweeps of several chains over the genome, in step, so that each pass serves them all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.blocks import Blocks
from gwsel.ld.contrasts import Contrasts
from gwsel.models.fixed import inverse_root
from gwsel.models.problem import Training
from gwsel.models.sampling.chain import LATENT_VARIANCES, Chain, Stretch, variance_beside_covariates
from gwsel.models.sampling.prior import Layout
from gwsel.runtime.resources import parallel

# Blocks that are this many apart move at once. Each wave then holds too little of the trait for that to matter.
_WAVES = 16
# The share of a residual's variance that rounding may add before the rest of it is multiplied too.
_ROUNDING = 1e-3
# The share of a run that is left out of the averages, while the chains forget their start.
BURN_IN = 0.3


def room_for_waves(n_variants: int) -> int:
    """The bytes in which waves with contrasts are kept. Only in a small study does it take long to make them again."""
    return min(1200 * n_variants, 32 << 20)


class Sampler:
    """A chain for each of `trainings`, which share a matrix. A chain sees the trait of its own samples alone.

    `order` (p,) lists the variants along the genome, `features` (F, p) are standardised, and `households` (n,)
    numbers the groups that share an environment. For each sweep so far, `draws` has every chain's `Draw`,
    and `coefficients` those of its prior. A run that `is_quick` has one tiling of blocks, and no contrasts. Nor has a
    loss that is not quadratic, since a contrast's few samples may bend it far more than the others.
    """

    def __init__(
        self,
        trainings: Sequence[Training],
        seed: int,
        order: np.ndarray | None = None,
        features: np.ndarray | None = None,
        households: np.ndarray | None = None,
        is_quick: bool = False,
    ) -> None:
        self.matrix, self.seed = trainings[-1].matrix, seed
        n_variants, self.latent = self.matrix.n_variants, LATENT_VARIANCES.get(trainings[-1].family.name)
        covariates = trainings[-1].fixed.basis[int(trainings[-1].family.has_intercept) :]
        covariates = covariates - covariates.mean(axis=1, keepdims=True)
        basis = inverse_root(covariates @ covariates.T).T @ covariates
        self.blocks = Blocks(self.matrix, basis, np.arange(n_variants) if order is None else order, is_quick)
        features = np.zeros((0, n_variants), np.float32) if features is None else features
        found = Contrasts(self.blocks) if trainings[-1].family.is_quadratic and not is_quick else None
        self.contrasts = found if found and found.sizes.any() else None
        n_contrasts = float(self.contrasts.sizes.sum()) if self.contrasts else 0
        self.layout = Layout.of(self.matrix.n_samples, features, n_contrasts)
        self.chains = [Chain(training, self.layout, households) for training in trainings]
        self.n_waves, self.n_averaged = _WAVES, 0
        self.draws, self.coefficients = list[Any](), list[Any]()
        self._kept, self._kept_bytes = dict[bytes, Stretch](), 0

    def sweep(self) -> None:
        """Visit every variant once. Each chain has its own random numbers, so threads change nothing."""
        for number, chain in enumerate(self.chains):
            chain.begin_sweep(np.random.default_rng([self.seed, 3, number, len(self.draws)]))
        blocks, n_waves = self.blocks.tilings[len(self.draws) % len(self.blocks.tilings)], self.n_waves
        n_visits = sum(self._visit(blocks[first::n_waves]) for first in range(min(n_waves, len(blocks))))
        if n_visits > 1.25 * n_waves:
            self.n_waves, self._kept, self._kept_bytes = 2 * n_waves, {}, 0
        self.draws.append(parallel(Chain.end_sweep, self.chains))
        self.coefficients.append([chain.prior.coefficients for chain in self.chains])
        self.n_averaged += 1

    def _visit(self, blocks: np.ndarray) -> int:
        """Move the chains on some blocks, and say in how many waves.

        Ancestry or kinship can tie distant blocks together. Their move is then rash, and they go again in halves.
        """
        stretch = self._stretch(blocks)
        self.matrix.hold(stretch.wave.variants)
        gradients = zip(self.chains, self._gradients(stretch.matrix), strict=True)
        combine = self._combiner(stretch.wave.variants)
        moves = parallel(lambda pair: pair[0].propose(stretch, combine, pair[1]), gradients)
        if len(blocks) > 1 and any(move.is_rash for move in moves):
            return self._visit(blocks[::2]) + self._visit(blocks[1::2])
        parallel(lambda pair: pair[0].accept(stretch, pair[1]), zip(self.chains, moves, strict=True))
        return 1

    def _combiner(self, variants: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """(m,) → (n,). To gather general predictors is to copy them, so only those that move are gathered."""
        if self.matrix.holds_genotypes:
            return self.matrix.gather(variants).dot
        return lambda change: self.matrix.gather(variants[change != 0]).dot(change[change != 0])

    def _stretch(self, blocks: np.ndarray) -> Stretch:
        if stretch := self._kept.get(blocks.tobytes()):
            return stretch
        wave = self.blocks.wave(blocks)
        local = np.array([self.blocks.shares[wave.variants], self.blocks.norms[wave.variants]])
        found = self.contrasts.at(wave) if self.contrasts else None
        stretch = Stretch(wave, self.matrix.take(wave.variants), local, found and (*found,))
        size = self._kept_bytes + 128 * len(wave.variants) + (found.wave.correlations.nbytes if found else 0)
        if found and size <= room_for_waves(self.matrix.n_variants):
            self._kept[blocks.tobytes()], self._kept_bytes = stretch, size
        return stretch

    def _gradients(self, matrix: Matrix) -> np.ndarray:
        """(chains, m), in integers. Outliers or rare cases leave the other samples too few digits, so they get more."""
        residuals = np.array([chain.predictor.residual for chain in self.chains])
        sketch, bar = matrix.sketch(residuals), _ROUNDING * np.vdot(residuals, residuals)
        rest = residuals - sketch.vectors
        return np.add(
            sketch.products,
            matrix.sketch(rest).products if np.vdot(rest, rest) > bar else 0,
            dtype=np.float64,
        )

    def forget(self) -> None:
        """Start the averages again."""
        self.n_averaged = 0
        for chain in self.chains:
            chain.means[:] = chain.chances[:] = 0

    def beta(self, chain: int) -> np.ndarray:
        """(p,): one chain's posterior mean effects per copy."""
        return self.chains[chain].beta(self.chains[chain].means) / self.n_averaged

    def score_variance(self, beta: np.ndarray) -> float:
        score = self.matrix.gather(np.arange(len(beta))).dot(beta)
        return variance_beside_covariates(self.chains[-1].training, score)

    def state(self) -> dict[str, np.ndarray]:
        """All that a sampler between two sweeps needs to go on."""
        own = {
            name: np.array(getattr(self, name)) for name in ("n_waves", "n_averaged", "draws", "coefficients")
        }
        return own | {
            f"{name} {number}": values
            for number, chain in enumerate(self.chains)
            for name, values in chain.state().items()
        }

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.n_waves, self.n_averaged = int(state["n_waves"]), int(state["n_averaged"])
        self.draws, self.coefficients = list(state["draws"]), list(state["coefficients"])
        for number, chain in enumerate(self.chains):
            chain.restore({name: state[f"{name} {number}"] for name in chain.state()})


def weighty(effects: np.ndarray, share: float = 1e-4) -> np.ndarray:
    """The variants without the least, which together hold this `share` of the squared effects."""
    order = np.argsort(np.abs(effects), kind="stable")
    held = np.cumsum(effects[order] ** 2)
    return np.sort(order[held > share * held[-1]])


def posterior_means(
    trainings: Sequence[Training], n_sweeps: int, seed: int, order: np.ndarray | None = None
) -> np.ndarray:
    """(trainings, p): each one's mean effects per copy from a quick run of fixed length, with no check of it."""
    sampler = Sampler(trainings, seed, order, is_quick=True)
    for sweep in range(n_sweeps):
        if sweep == int(BURN_IN * n_sweeps):
            sampler.forget()
        sampler.sweep()
    return np.array([sampler.beta(chain) for chain in range(len(trainings))])
