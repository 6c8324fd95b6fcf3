"""One Markov chain, on the samples of one fit.

A block is sampled from a quadratic model of the loss. Its gradient is exact, and comes from the chain's own
samples. Its curvature has each variant's own diagonal, and the correlations that all chains share.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gwsel import kernels
from gwsel.kernels.gibbs import Wave
from gwsel.ld.blocks import Blocks
from gwsel.ld.contrasts import ContrastWave
from gwsel.models.problem import Training
from gwsel.models.sampling.environment import draw_shared
from gwsel.models.sampling.prior import Layout, Prior

# The variance of the error behind a logistic model, and behind proportional hazards.
LATENT_VARIANCES = {"binomial": np.pi**2 / 3, "cox": np.pi**2 / 6}
# Rounds within a block for each visit to the samples: of its variants, and of their contrasts.
ROUNDS, _CONTRAST_ROUNDS = 4, 2
# Blocks may together overshoot by this share of their squared steps and of this many standard errors squared.
_MOST_CLASH, _CHANCE_CLASH = 0.25, 20
# The most variance that one move may add to the predictor of a loss that is not quadratic.
_LONGEST_MOVE = 0.2
# The least noise, as a share of the null model's, so that a perfect fit stays finite: if the loss is quadratic, or not.
_LEAST_NOISE, _LEAST_DISPERSION = 1e-4, 0.8
# From this many standard errors on, an effect may bend a loss that is not quadratic.
_STRONG = 4.0
_POLYGENIC_SHARE = 0.9
_TINY = 1e-100


class Draw(NamedTuple):
    """What one sweep ends on. Variances are over the chain's samples, with the covariates projected out.

    `polygenicity` is the fewest variants that hold most of the squared effects. Each is a number, or an array of those
    of many draws.
    """

    genetic_variance: Any
    error_variance: Any
    polygenicity: Any


@dataclass(frozen=True)
class Move:
    """New `effects` for a wave, which change `eta` and `gamma` of the linear predictor by so much.

    It has the `means` and `chances` that a chain adds up, the `slopes` of its prior, and the effects of any contrasts.
    It `is_rash` if its blocks, which moved unaware of each other, go further together than their model holds.
    """

    effects: np.ndarray
    means: np.ndarray
    chances: np.ndarray
    slopes: np.ndarray
    eta: np.ndarray
    gamma: np.ndarray
    is_rash: bool
    contrast_effects: np.ndarray | None


def polygenicity(effects: np.ndarray) -> int:
    held = np.cumsum(np.sort(effects[effects != 0] ** 2)[::-1], dtype=np.float64)
    return int(held.searchsorted(_POLYGENIC_SHARE * held[-1])) + 1 if len(held) else 0


class Chain:
    """`effects` (p,) are per standard deviation, in `unit`: the standard error of one under the null model.

    `means` and `chances` (p,) add up each sweep's expected effects, and its chances that there is one. Any `contrasts`
    have `contrast_effects` (p,), which count in the `means` alone.
    """

    def __init__(
        self, training: Training, blocks: Blocks, layout: Layout, households: np.ndarray | None = None
    ) -> None:
        self.training, self.blocks, self.family = training, blocks, training.family
        self.households = households if self.family.is_quadratic else None
        self.predictor, self.shared = training.null, np.zeros(training.matrix.n_samples)
        self.n_samples = 1 / (self.family.weights @ self.family.weights)
        self.prior = Prior(layout, training.deviations, self.n_samples)
        self.contrast_effects = np.zeros(training.matrix.n_variants if layout.n_contrasts else 0, np.float32)
        self.effects, self.means, self.chances = np.zeros((3, training.matrix.n_variants), np.float32)
        curvature = self.family.curvature(self.predictor.eta)
        self._first_noise = self._squares() if self.family.is_quadratic else 1 / self.n_samples
        self._heaviest = curvature.max()
        self.unit = np.sqrt(self._first_noise / curvature.sum())
        self._inverses = 1 / np.where(training.deviations > 0, training.deviations, np.inf)
        # Each variant's variance under the curvature as weights, over its plain variance.
        self.bends = (training.deviations > 0).astype(np.float32)
        if not self.family.is_quadratic:
            self._rebend(
                np.arange(len(self.bends)), training.matrix.moments(curvature[None] / curvature.sum())
            )

    def beta(self, effects: np.ndarray, variants: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Effects per copy, in the unit of the linear predictor."""
        return effects * self._inverses[variants] * self.unit

    def begin_sweep(self, rng: np.random.Generator) -> None:
        self.rng, self._slopes, self._beliefs = rng, list[np.ndarray](), self.prior.beliefs()
        self.curvature = self.training.fixed.curvature(self.predictor.eta)
        if self.households is not None:
            errors = self.family.y - self.predictor.eta + self.shared
            shared = draw_shared(self.households, self.family.weights > 0, errors, rng)
            self._advance(*self.training.fixed.compensate(shared - self.shared, self.curvature))
            self.shared = shared
        self._draw_noise()

    def _squares(self) -> float:
        return max(self.predictor.residual @ self.predictor.residual, _TINY)

    def _draw_noise(self) -> None:
        """The loss over `noise` is the negative log likelihood.

        It follows the squared residuals, even where a family would fix it. A variant without an effect then
        has a standard normal z, whether the samples' weights stand for precision or for how they were chosen.
        """
        noise, least = self._squares() / self.curvature.weights.sum(), _LEAST_DISPERSION
        if self.family.is_quadratic:
            noise, least = self._draw_variance(noise), _LEAST_NOISE
        self.noise = max(noise, least * self._first_noise)

    def _draw_variance(self, mean_square: float) -> float:
        freedom = max(self.n_samples - len(self.training.fixed.basis) - 2, 3)
        return mean_square * self.n_samples / self.rng.chisquare(freedom)

    def _advance(self, eta: np.ndarray, gamma: np.ndarray) -> None:
        fixed = self.training.fixed
        self.predictor = fixed.at(self.predictor.eta + eta, self.predictor.gamma + gamma)
        if not self.family.is_quadratic:
            third_of_an_error = np.sqrt(self.noise * self.curvature.weights.sum()) / 3
            self.predictor = fixed.settle(self.predictor, third_of_an_error, self.curvature)

    def propose(self, wave: Wave, gradient: np.ndarray, contrasts: ContrastWave | None = None) -> Move:
        """Sample each block of a wave, from the products (m,) of its variants with the residual."""
        variants, effects, further = wave.variants, self.effects[wave.variants], None
        pulls = (self.beta(gradient, variants) / self.noise).astype(np.float32)
        precisions = self._precisions(variants) if self.family.is_quadratic else self._bent(wave, pulls)
        steps, (means, chances), slopes, apart = kernels.gibbs.move(
            wave, self._beliefs[0], precisions, pulls, effects, ROUNDS, self.rng
        )
        if contrasts:
            further = self.contrast_effects[contrasts.wave.variants]
            more, squares = self._move_contrasts(wave, contrasts, (pulls, steps, means), further)
            slopes, apart = np.hstack([slopes, more[:, :-1]]), apart + squares
        moved = np.flatnonzero(steps)
        change = self.beta(steps[moved], variants[moved])
        eta, gamma = self.training.fixed.compensate(
            self.training.matrix.gather(variants[moved]).dot(change), self.curvature
        )
        together = eta * self.curvature.weights @ eta / self.noise
        is_rash = together - apart > _MOST_CLASH * (apart + _CHANCE_CLASH) or (
            not self.family.is_quadratic
            and together * self.noise > _LONGEST_MOVE * self.curvature.weights.sum()
        )
        return Move(effects, means, chances, slopes, eta, gamma, is_rash, further)

    def _move_contrasts(
        self, wave: Wave, contrasts: ContrastWave, moved: tuple[np.ndarray, ...], effects: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """A contrast may rest on a few samples, of which a fit may have any share. So their curvature is that of all
        samples at the largest weight, which is never too little. The fit's own model of the LD is too rough for them.
        """
        norms, level = (
            self.blocks.norms[wave.variants],
            float(self.unit * (self._heaviest / self.noise) ** 0.5),
        )
        errors = self.training.deviations[wave.variants] / np.where(norms > 0, level * norms, np.inf)
        root = float(self._first_noise / self.noise) ** 0.5
        return kernels.contrasts.move(
            wave, tuple(contrasts), self._beliefs[1], errors, root, moved, effects, _CONTRAST_ROUNDS, self.rng
        )

    def _precisions(self, variants: np.ndarray) -> np.ndarray:
        level = np.float32(self.curvature.weights.sum() * self.unit**2 / self.noise)
        return self.bends[variants] * self.blocks.shares[variants] * level

    def _rebend(self, variants: np.ndarray, moments: tuple[np.ndarray, np.ndarray]) -> None:
        self.bends[variants] = self._bends(variants, moments)

    def _bends(self, variants: np.ndarray, moments: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        variances = self.training.deviations[variants].astype(np.float64) ** 2
        bent = np.ravel(moments[1] - moments[0] ** 2)
        return np.where(variances > 0, np.maximum(bent / np.where(variances > 0, variances, 1), 1e-3), 0)

    def _bent(self, wave: Wave, pulls: np.ndarray) -> np.ndarray:
        """The precisions for a loss that is not quadratic.

        A strong effect changes its carriers' curvature, so its block is measured again when that has drifted.
        No step may move a sample's predictor by much more than 1, beyond which the quadratic model is no guide.
        """
        matrix, weights = self.training.matrix, self.curvature.weights / self.curvature.weights.sum()

        def moments(variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            columns = matrix.gather(variants)
            return columns.tdot(weights), columns.tdot(weights, power=2)

        variants, spans = wave.variants, [slice(*pair) for pair in pairwise(wave.bounds)]
        strong = np.flatnonzero(self.effects[variants] ** 2 * self._precisions(variants) > _STRONG**2)
        drifts = self._bends(variants[strong], moments(variants[strong])) / self.bends[variants[strong]]
        for block in np.unique(wave.bounds.searchsorted(strong[np.abs(np.log(drifts)) > 0.2], "right") - 1):
            self._rebend(variants[spans[block]], moments(variants[spans[block]]))
        precisions = self._precisions(variants)
        z2 = pulls**2 / np.where(precisions > 0, precisions, np.inf)
        for block in np.flatnonzero(np.maximum.reduceat(z2, wave.bounds[:-1]) > _STRONG**2):
            lead = spans[block].start + z2[spans[block]].argmax(keepdims=True)
            step = self.beta(pulls[lead] / precisions[lead], variants[lead]) @ matrix.decode(variants[lead])
            precisions[spans[block]] *= max(1, np.abs(step).max())
        return precisions

    def accept(self, wave: Wave, move: Move, contrasts: ContrastWave | None) -> None:
        self.effects[wave.variants] = move.effects
        self.means[wave.variants] += move.means
        self.chances[wave.variants] += move.chances
        self._slopes.append(move.slopes)
        if contrasts:
            self.contrast_effects[contrasts.wave.variants] = move.contrast_effects
        self._advance(move.eta, move.gamma)
        self._draw_noise()

    def end_sweep(self) -> Draw:
        latent = LATENT_VARIANCES.get(self.family.name, np.inf) / self.unit**2
        self.prior.learn(np.vstack(self._slopes), latent, self.rng)
        eta = self.predictor.eta - self.shared
        return Draw(
            variance_beside_covariates(self.training, eta),
            self._draw_variance(variance_beside_covariates(self.training, self.family.y - eta)),
            polygenicity(self.effects),
        )

    def state(self) -> dict[str, np.ndarray]:
        """All that a chain between two sweeps needs to go on."""
        names = "effects", "contrast_effects", "means", "chances", "bends", "shared"
        own = {name: getattr(self, name) for name in names}
        learnt = {"coefficients": self.prior.coefficients, "metric": self.prior.metric}
        return own | learnt | {"eta": self.predictor.eta, "gamma": self.predictor.gamma}

    def restore(self, state: dict[str, Any]) -> None:
        self.predictor = self.training.fixed.at(state.pop("eta"), state.pop("gamma"))
        self.prior.coefficients, self.prior.metric = state.pop("coefficients"), state.pop("metric")
        vars(self).update(state)


def variance_beside_covariates(training: Training, values: np.ndarray) -> float:
    basis, weights = training.fixed.basis, training.family.weights
    left = values - weights @ values
    return float(weights @ (left - basis @ (weights * left) @ basis) ** 2)
