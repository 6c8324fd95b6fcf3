"""One Markov chain, on the samples of one fit.

A block is sampled from a quadratic model of the loss. Its gradient is exact, and comes from the chain's own
samples. Its curvature has each variant's own diagonal, and the correlations that all chains share.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import chains
from gwsel.kernels.gibbs import Wave, stream_of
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


class Stretch(NamedTuple):
    """What all chains need of a `wave` of m variants: their `matrix`, and any `contrasts` as a `ContrastWave` has them.

    `local` (2, m) has the `shares` and the `norms` of their `Blocks`.
    """

    wave: Wave
    matrix: Matrix
    local: np.ndarray
    contrasts: tuple[Wave, np.ndarray, np.ndarray, np.ndarray] | None


class Move(NamedTuple):
    """The `values` of `kernels.chains.propose`, which change `eta` and `gamma` of the linear predictor by so much.

    It `is_rash` if its blocks, which moved unaware of each other, go further together than their model holds.
    """

    values: np.ndarray
    slopes: np.ndarray
    eta: np.ndarray
    gamma: np.ndarray
    is_rash: bool


def polygenicity(effects: np.ndarray) -> int:
    held = np.cumsum(np.sort(effects[effects != 0] ** 2)[::-1], dtype=np.float64)
    return int(held.searchsorted(_POLYGENIC_SHARE * held[-1])) + 1 if len(held) else 0


class Chain:
    """`effects` (p,) are per standard deviation, in `unit`: the standard error of one under the null model.

    `means` and `chances` (p,) add up each sweep's expected effects, and its chances that there is one. Any `contrasts`
    have effects too, which count in the `means` alone. `bends` (p,) are each variant's variance under the curvature as
    weights, over its plain variance.
    """

    def __init__(self, training: Training, layout: Layout, households: np.ndarray | None = None) -> None:
        self.training, self.family = training, training.family
        self.households = households if self.family.is_quadratic else None
        self.predictor, self.shared = training.null, np.zeros(training.matrix.n_samples)
        self.n_samples = 1 / float(self.family.weights @ self.family.weights)
        self.prior = Prior(layout, training.deviations, self.n_samples)
        self._held = np.zeros((chains.DEVIATIONS + 1, training.matrix.n_variants), np.float32)
        self.effects, _, self.means, self.chances, self.bends, self._deviations = self._held
        self.bends[:], self._deviations[:] = training.deviations > 0, training.deviations
        curvature = self.family.curvature(self.predictor.eta)
        self._first_noise = self._squares() if self.family.is_quadratic else 1 / self.n_samples
        self._heaviest = float(curvature.max())
        self.unit = float(np.sqrt(self._first_noise / curvature.sum()))
        if not self.family.is_quadratic:
            moments = training.matrix.moments(curvature[None] / curvature.sum())
            self.bends[:] = self._bends(slice(None), moments)

    def beta(self, effects: np.ndarray, variants: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Effects per copy, in the unit of the linear predictor."""
        deviations = self._deviations[variants]
        return effects / np.where(deviations > 0, deviations, np.inf) * np.float64(self.unit)

    def begin_sweep(self, rng: np.random.Generator) -> None:
        self.rng, self._slopes, self._beliefs = rng, list[np.ndarray](), tuple(self.prior.beliefs())
        self._stream, self.curvature = stream_of(rng), self.training.fixed.curvature(self.predictor.eta)
        self._total = float(self.curvature.weights.sum())
        if self.households is not None:
            errors = self.family.y - self.predictor.eta + self.shared
            shared = draw_shared(self.households, self.family.weights > 0, errors, rng)
            self._advance(*self.training.fixed.compensate(shared - self.shared, self.curvature))
            self.shared = shared
        self._draw_noise()

    def _squares(self) -> float:
        return max(float(self.predictor.residual.dot(self.predictor.residual)), _TINY)

    def _draw_noise(self) -> None:
        """The loss over `noise` is the negative log likelihood.

        It follows the squared residuals, even where a family would fix it. A variant without an effect then
        has a standard normal z, whether the samples' weights stand for precision or for how they were chosen.
        """
        noise, least = self._squares() / self._total, _LEAST_DISPERSION
        if self.family.is_quadratic:
            noise, least = self._draw_variance(noise), _LEAST_NOISE
        self.noise = max(noise, least * self._first_noise)

    def _draw_variance(self, mean_square: float) -> float:
        freedom = max(self.n_samples - len(self.training.fixed.span) - 2, 3)
        return mean_square * self.n_samples / self.rng.chisquare(freedom)

    def _advance(self, eta: np.ndarray, gamma: np.ndarray) -> None:
        fixed = self.training.fixed
        self.predictor = fixed.at(self.predictor.eta + eta, self.predictor.gamma + gamma)
        if not self.family.is_quadratic:
            third_of_an_error = np.sqrt(self.noise * self._total) / 3
            self.predictor = fixed.settle(self.predictor, third_of_an_error, self.curvature)

    def propose(
        self, stretch: Stretch, combine: Callable[[np.ndarray], np.ndarray], gradient: np.ndarray
    ) -> Move:
        """Sample each block of a wave, from its variants' products (m,) with the residual. `combine` sums them.

        A contrast may rest on a few samples, of which a fit may have any share. So their curvature is that of all
        samples at the largest weight, which is never too little. The fit's own model of the LD is too rough for them.
        """
        noise, scale = self.noise, self.unit**2 / self.noise
        local = stretch.local if self.family.is_quadratic else self._bent(stretch, gradient)
        levels = self.unit, noise, self._total * scale, self._heaviest * scale, self._first_noise / noise
        values, change, slopes, apart = chains.propose(
            self._held,
            stretch.wave,
            stretch.contrasts,
            self._beliefs,
            local,
            gradient,
            levels,
            (ROUNDS, _CONTRAST_ROUNDS),
            self._stream,
        )
        eta, gamma = self.training.fixed.compensate(combine(change), self.curvature)
        together = float(eta.dot(eta * self.curvature.weights)) / noise
        is_rash = together - apart > _MOST_CLASH * (apart + _CHANCE_CLASH) or (
            not self.family.is_quadratic and together * noise > _LONGEST_MOVE * self._total
        )
        return Move(values, slopes, eta, gamma, is_rash)

    def _bends(self, variants: np.ndarray | slice, moments: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        variances = self._deviations[variants].astype(np.float64) ** 2
        bent = np.ravel(moments[1] - moments[0] ** 2)
        return np.where(variances > 0, np.maximum(bent / np.where(variances > 0, variances, 1), 1e-3), 0)

    def _bent(self, stretch: Stretch, gradient: np.ndarray) -> np.ndarray:
        """The stretch's `local` for a loss that is not quadratic.

        A strong effect changes its carriers' curvature, so its block is measured again when that has drifted.
        No step may move a sample's predictor by much more than 1, beyond which the quadratic model is no guide.
        """
        matrix, weights = self.training.matrix, self.curvature.weights / self._total

        def bends(variants: np.ndarray) -> np.ndarray:
            columns = matrix.gather(variants)
            return self._bends(variants, (columns.tdot(weights), columns.tdot(weights, power=2)))

        (variants, bounds, *_), local = stretch.wave, stretch.local.copy()
        spans = [slice(*pair) for pair in pairwise(bounds)]
        levels = local[0] * self._total * self.unit**2 / self.noise
        strong = np.flatnonzero(self.effects[variants] ** 2 * self.bends[variants] * levels > _STRONG**2)
        drifts = bends(variants[strong]) / self.bends[variants[strong]]
        for block in np.unique(bounds.searchsorted(strong[np.abs(np.log(drifts)) > 0.2], "right") - 1):
            self.bends[variants[spans[block]]] = bends(variants[spans[block]])
        pulls, precisions = self.beta(gradient, variants) / self.noise, self.bends[variants] * levels
        z2 = pulls**2 / np.where(precisions > 0, precisions, np.inf)
        for block in np.flatnonzero(np.maximum.reduceat(z2, bounds[:-1]) > _STRONG**2):
            lead = spans[block].start + z2[spans[block]].argmax(keepdims=True)
            step = self.beta(pulls[lead] / precisions[lead], variants[lead]) @ matrix.decode(variants[lead])
            local[0, spans[block]] *= max(1, np.abs(step).max())
        return local

    def accept(self, stretch: Stretch, move: Move) -> None:
        variants = stretch.wave.variants
        linked = stretch.contrasts[0].variants if stretch.contrasts else variants[:0]
        chains.accept(self._held, move.values, variants, linked)
        self._slopes.append(move.slopes)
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
        learnt = {"coefficients": self.prior.coefficients, "metric": self.prior.metric}
        fitted = {"eta": self.predictor.eta, "gamma": self.predictor.gamma, "shared": self.shared}
        return {"held": self._held[: chains.DEVIATIONS], **learnt, **fitted}

    def restore(self, state: dict[str, Any]) -> None:
        self.predictor = self.training.fixed.at(state["eta"], state["gamma"])
        self.prior.coefficients, self.prior.metric = state["coefficients"], state["metric"]
        self._held[: chains.DEVIATIONS], self.shared = state["held"], state["shared"]


def variance_beside_covariates(training: Training, values: np.ndarray) -> float:
    fixed, weights = training.fixed, training.family.weights
    left = values - weights @ values
    return float(weights @ (left - fixed.span.combine(fixed.gamma_of(left))) ** 2)
