"""A run of the sampler for as long as it needs, and what its chains say together."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.models.sampling.chain import Draw
from gwsel.models.sampling.from_gwas import GwasSampler
from gwsel.models.sampling.sampler import BURN_IN, Sampler
from gwsel.runtime.options.model import FIRST_SWEEPS, BayesOptions
from gwsel.runtime.state import State

log = logging.getLogger(__name__)

# A run has converged when its heritability rests on this many independent draws, or is known to this much,
# and when chance in the chains adds no more than this share of the genetic variance to the score.
_FEWEST_DRAWS, _NEGLIGIBLE, _MOST_SCORE_ERROR = 30, 0.001, 0.01
# A large study of few variants needs more than that: this share of the heritability's standard error.
_OF_AN_ERROR = 0.2
# A drift of the heritability is not worth a further stage if it is less than this.
_SLIGHT_DRIFT = 0.01
_SWEEPS_A_SAVE = 4


@dataclass(frozen=True)
class Convergence:
    sweeps: int
    effective_draws: float
    score_error: float
    converged: bool


class Posterior:
    """The average of a sampler's chains at the positions `pooled`.

    The run goes in stages. Each is twice as long as the last, which it leaves out of its averages.
    """

    def __init__(self, sampler: Sampler | GwasSampler, pooled: list[int], options: BayesOptions) -> None:
        self.sampler, self.pooled, self.options = sampler, pooled, options
        self._halfway = np.zeros(len(sampler.chains[0].means))

    def run(self, state: State | None) -> Convergence:
        """Only the chains of a cohort have a `state`."""
        sampler: Any = self.sampler
        most = self.options.max_sweeps
        if state and (saved := state.read("sampler")):
            self._halfway = saved["halfway"]
            sampler.restore(saved)
            log.info("Resuming from the checkpoint at sweep %d", len(sampler.draws))
        start, stop = int(BURN_IN * FIRST_SWEEPS), FIRST_SWEEPS
        while True:
            while len(sampler.draws) < stop:
                self._sweep(start, stop)
                if state and state.folder and not len(sampler.draws) % _SWEEPS_A_SAVE:
                    state.write("sampler", {"halfway": self._halfway, **sampler.state()})
            start, stop = stop, stop + 2 * (stop - start)
            # A resumed run may be past this stage already.
            if len(sampler.draws) == start and ((verdict := self._judge()).converged or stop > most):
                return verdict

    def _sweep(self, start: int, stop: int) -> None:
        sampler = self.sampler
        if len(sampler.draws) == start:
            sampler.forget()
        sampler.sweep()
        if len(sampler.draws) == (start + stop) // 2:
            self._halfway = self.beta()
        done, latest = len(sampler.draws), self.heritabilities()[-1].mean()
        log.info("Sweep %d: genetic share %.3f", done, latest, extra={"progress": (done, stop)})

    def _judge(self) -> Convergence:
        """Compare the two halves of the stage, in every chain.

        Pooling the chains averages their chance away, but not the drift from their common start in the first stage.
        """
        shares, sampler = self.heritabilities(), self.sampler
        early, late = (half.mean(axis=0) for half in np.array_split(shares, 2))
        error, drift = np.mean((late - early) ** 2) / 4 / len(self.pooled), abs(np.mean(late - early))
        if len(sampler.draws) == FIRST_SWEEPS and drift > _SLIGHT_DRIFT:
            error = max(error, drift**2 / 4)
        draws = min(shares.size, shares.var() / error) if error else shares.size
        genetic = self.draws().genetic_variance.mean()
        score_error = sampler.score_variance(self.beta() - self._halfway) / (genetic or 1)
        enough = min(_NEGLIGIBLE, _OF_AN_ERROR * sampler.chains[-1].prior.standard_error)
        is_mixed = draws >= _FEWEST_DRAWS or error < enough**2
        return Convergence(
            len(sampler.draws),
            float(draws),
            float(score_error),
            bool(is_mixed and score_error <= _MOST_SCORE_ERROR),
        )

    def draws(self) -> Draw:
        """Of the sweeps that are averaged: each field is (sweeps, pooled chains)."""
        return Draw(
            *np.array(self.sampler.draws[-self.sampler.n_averaged :])[:, self.pooled].transpose(2, 0, 1)
        )

    def coefficients(self) -> list[np.ndarray]:
        """The draws of the prior's coefficients, as `Layout.split` parts them."""
        drawn = np.array(self.sampler.coefficients[-self.sampler.n_averaged :])[:, self.pooled]
        return self.sampler.layout.split(np.vstack(list(drawn)))

    def heritabilities(self) -> np.ndarray:
        """The draws of the genetic share of the variance, which is a latent one unless the trait is quantitative."""
        genetic, error, _ = self.draws()
        whole = np.maximum(genetic + (self.sampler.latent or error), np.finfo(float).tiny)
        return (genetic / whole).clip(0, 1)

    def sizes(self) -> np.ndarray:
        """(p,), for a cohort: the root mean square of each effect per copy, and never 0 for a variant that varies."""
        chains: list[Any] = [self.sampler.chains[chain] for chain in self.pooled]
        squares = np.mean([chain.beta(np.abs(chain.effects) + _NEGLIGIBLE) ** 2 for chain in chains], axis=0)
        return np.maximum(np.sqrt(squares), np.abs(self.beta()))

    def beta(self) -> np.ndarray:
        """(p,): the mean effects per copy."""
        return sum(map(self.sampler.beta, self.pooled), np.zeros(1)) / len(self.pooled)

    def chances(self) -> np.ndarray:
        """(p,): the probability that a variant has an effect."""
        total = sum((self.sampler.chains[chain].chances for chain in self.pooled), np.zeros(1))
        return np.minimum(total / len(self.pooled) / self.sampler.n_averaged, 1)
