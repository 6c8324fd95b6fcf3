"""What a chain believes of an effect before it sees the variant, and how it learns that from all variants."""

from dataclasses import dataclass

import numpy as np

from gwsel.ld.blocks import Wave

# Variances of the classes, in squared standard errors. Smaller effects cannot be told from fewer of the least class.
_LEAST_VARIANCE, _RATIO = 0.5, 6.0
_FIRST_HERITABILITY = 0.3
# The classes' shares have a Dirichlet prior of this weight, which lets a class that is not needed fade.
_DIRICHLET = 0.25
# The variance of an effect per standard deviation goes with this power of the variant's variance, give or take.
_POWER, _POWER_SPREAD = 0.6, 0.3
# A feature's coefficients have a Cauchy prior of this scale: nearly 0 unless the data insist.
_FEATURE_SCALE = 0.05
# How far a sweep moves towards the best coefficients, the most that it changes a log, and what it keeps of the metric.
_PACE, _LONGEST_STEP, _MEMORY = 0.5, 1.5, 0.7
_LARGEST_LOG = 12.0


@dataclass(frozen=True)
class Layout:
    """What the priors of all chains share: the classes' `variances` (K,), and standardised `features` (F, p)."""

    variances: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, n_samples: int, features: np.ndarray) -> "Layout":
        """The widest class has room for a variant that explains much of the trait."""
        count = 1 + np.ceil(np.log(n_samples / 8 / _LEAST_VARIANCE) / np.log(_RATIO))
        return cls(_LEAST_VARIANCE * _RATIO ** np.arange(max(3, count)), features)

    def split(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """The classes' log odds, the power, and the features' coefficients on the log variance and on the log odds."""
        return np.split(coefficients, len(self.variances) + np.array([0, 1, 1 + len(self.features)]), axis=-1)


class Prior:
    """An effect is 0, or normal with the variance of one class.

    The variance leans on the variant's own, and both it and the odds of having an effect lean on the features.
    """

    def __init__(self, layout: Layout, deviations: np.ndarray, n_samples: float) -> None:
        self.layout, variances = layout, deviations.astype(np.float64) ** 2
        self.log_variances = np.log(
            variances / (variances.mean() or 1), out=np.zeros(len(variances)), where=variances > 0
        ).astype(np.float32)
        counts = _FIRST_HERITABILITY * n_samples / len(layout.variances) / layout.variances
        odds = np.minimum(counts / len(variances), 0.2)
        self.coefficients = np.concatenate([np.log(odds), [_POWER], np.zeros(2 * len(layout.features))])
        self.metric = np.zeros((len(self.coefficients),) * 2)

    def at(self, wave: Wave) -> tuple[np.ndarray, np.ndarray]:
        """The `classes` and `leanings` of `kernels.gibbs.sample_blocks`."""
        log_odds, power, on_size, on_odds = self.layout.split(self.coefficients.astype(np.float32))
        logs = np.array([on_size, on_odds]) @ self.layout.features.take(wave.variants, axis=1)
        logs[0] += power * self.log_variances[wave.variants]
        classes = np.array([self.layout.variances, np.exp(log_odds)], np.float32)
        return classes, np.exp(logs.clip(-_LARGEST_LOG, _LARGEST_LOG))

    def slopes(self, wave: Wave, odds: np.ndarray, chances: np.ndarray, by_size: np.ndarray) -> np.ndarray:
        """(coefficients, blocks): the slopes of each block's log likelihood, given the other blocks.

        `odds` and `chances` (K, m) are each class's, before and after the data. `by_size` (m,) is by log variance.
        """
        by_class = chances - odds / (1 + odds.sum(axis=0))
        features = self.layout.features.take(wave.variants, axis=1)
        parts = (
            by_class,
            by_size * self.log_variances[None, wave.variants],
            by_size * features,
            by_class.sum(axis=0) * features,
        )
        return np.vstack(
            [np.add.reduceat(part, wave.bounds[:-1], axis=1) for part in parts], dtype=np.float64
        )

    def learn(self, slopes: np.ndarray, latent: float, rng: np.random.Generator) -> None:
        """A Langevin step on the coefficients, from the `slopes` of all blocks.

        Drawing them given the effects would take hundreds of sweeps to cross their posterior, since most
        small effects only echo the prior. The slopes average the effects out, and their spread between
        blocks measures how much the data know. Where the error has a fixed `latent` variance, nothing else
        bounds the genetic one, so the prior is made flat in the heritability.
        """
        log_odds, power, on_size, on_odds = self.layout.split(self.coefficients)
        odds, leanings = np.exp(log_odds), np.concatenate([on_size, on_odds])
        firmness = np.concatenate(
            [np.ones(len(odds)), [_POWER_SPREAD**-2], 2 / (_FEATURE_SCALE**2 + leanings**2)]
        )
        pull = firmness * np.concatenate([log_odds, _POWER - power, -leanings])
        pull[: len(odds)] = _DIRICHLET - (1 + len(odds) * _DIRICHLET) * odds / (1 + odds.sum())
        parts = odds / (1 + odds.sum()) * self.layout.variances * len(self.log_variances)
        pull[: len(odds)] -= (1 + len(odds) * _DIRICHLET) * parts / (latent + parts.sum())
        kept = _MEMORY * self.metric.any()
        self.metric = kept * self.metric + (1 - kept) * slopes @ slopes.T
        metric = self.metric + np.diag(firmness)
        noise = np.linalg.cholesky(metric) @ rng.standard_normal(len(metric))
        step = np.linalg.solve(
            metric, _PACE * (slopes.sum(axis=1) + pull) + np.sqrt(_PACE * (2 - _PACE)) * noise
        )
        self.coefficients = self.coefficients + step / max(1, np.abs(step).max() / _LONGEST_STEP)
