"""What a chain believes of an effect before it sees the variant, and how it learns that from all variants."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from gwsel.kernels.gibbs import Beliefs

# Variances of the classes, in squared standard errors. Smaller effects cannot be told from fewer of the least class.
_LEAST_VARIANCE, _RATIO = 0.5, 6.0
# The least class starts with up to this much of the first heritability, but with no more than so many standard errors
# of a heritability, since a sparse trait is slow to shed it.
_FIRST_HERITABILITY, _FIRST_POLYGENIC, _FIRST_ERRORS = 0.33, 0.25, 2.5
# Contrasts start with this share of what the variants have.
_FIRST_CONTRASTS = 0.25
# The classes' shares of the heritability have a Dirichlet prior, whose small weight lets a class that is not needed
# fade. But by these odds a trait is polygenic, and then the classes of small effects have this much more weight.
_DIRICHLET, _POLYGENIC_ODDS, _POLYGENIC_WEIGHT = 0.25, 4.0, 5.0
# The variance of an effect per standard deviation goes with this power of the variant's variance, give or take.
_POWER, _POWER_SPREAD = 0.6, 0.3
# A feature's coefficients have a Cauchy prior of this scale: nearly 0 unless the data insist.
_FEATURE_SCALE = 0.05
# How far a sweep moves towards the best coefficients, the most that it changes a log, and what it keeps of the metric.
_PACE, _LONGEST_STEP, _MEMORY = 0.5, 1.5, 0.7


@dataclass(frozen=True)
class Layout:
    """What the priors of all chains share: the classes' `variances` (K,), and standardised `features` (F, p).

    `n_contrasts` counts the contrasts of linked variants, each by its size.
    """

    variances: np.ndarray
    features: np.ndarray
    n_contrasts: float = 0.0

    @classmethod
    def of(cls, n_samples: int, features: np.ndarray, n_contrasts: float = 0.0) -> "Layout":
        """The widest class has room for a variant that explains much of the trait."""
        count = 1 + np.ceil(np.log(n_samples / 8 / _LEAST_VARIANCE) / np.log(_RATIO))
        return cls(_LEAST_VARIANCE * _RATIO ** np.arange(max(3, count)), features, n_contrasts)

    def split(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """The classes' log odds, the power, and the features' coefficients on the log variance and on the log odds.

        The log odds of any contrasts follow these, and are left out.
        """
        ends = np.cumsum([len(self.variances), 1, len(self.features), len(self.features)])
        return np.split(coefficients, ends, axis=-1)[:-1]


class Prior:
    """An effect is 0, or normal with the variance of one class.

    The variance leans on the variant's own, and both it and the odds of having an effect lean on the features.
    Contrasts have odds of their own, for classes that are one step wider, since they have less variance.
    """

    def __init__(self, layout: Layout, deviations: np.ndarray, n_samples: float) -> None:
        self.layout, variances = layout, deviations.astype(np.float64) ** 2
        self.log_variances = np.log(
            variances / (variances.mean() or 1), out=np.zeros(len(variances)), where=variances > 0
        ).astype(np.float32)
        n_wider = len(layout.variances) - 1
        # That of a heritability, if the variants were unlinked.
        self.standard_error = np.sqrt(2 * len(variances)) / n_samples
        least = min(_FIRST_POLYGENIC, _FIRST_ERRORS * self.standard_error)
        parts = np.repeat([least, (_FIRST_HERITABILITY - least) / n_wider], [1, n_wider])
        odds = np.minimum(parts * n_samples / layout.variances / len(variances), 0.5)
        self.coefficients = np.concatenate([np.log(odds), [_POWER], np.zeros(2 * len(layout.features))])
        # For the variants and for any contrasts: how many there are, and where their log odds stand.
        self._counts, self._places = np.array([len(variances)]), np.arange(len(odds))[None]
        if layout.n_contrasts:
            self._counts = np.append(self._counts, _RATIO * layout.n_contrasts)
            self._places = self._places + np.array([[0], [len(self.coefficients)]])
            self.coefficients = np.append(self.coefficients, np.log(_FIRST_CONTRASTS / _RATIO * odds))
        # Effects are small up to the first class that has room for the whole trait.
        self._n_small = 1 + np.sum(layout.variances[:-2] * len(variances) < n_samples)
        self.metric = np.zeros((len(self.coefficients),) * 2)

    def beliefs(self) -> list[Beliefs]:
        """Of the variants, and then of any contrasts."""
        layout, odds = self.layout, np.exp(self.coefficients[self._places])
        _, (power,), *leanings = layout.split(self.coefficients)
        plain = Beliefs(
            np.array([layout.variances, odds[0]], np.float32),
            power,
            self.log_variances,
            np.array(leanings, np.float32),
            np.ascontiguousarray(layout.features, np.float32),
        )
        wider = (np.array([_RATIO * layout.variances, each], np.float32) for each in odds[1:])
        return [
            plain,
            *(plain._replace(classes=each, power=0.0, features=plain.features[:0]) for each in wider),
        ]

    def learn(self, slopes: np.ndarray, latent: float, rng: np.random.Generator) -> None:
        """A Langevin step on the coefficients, from their `slopes` (blocks, coefficients) in all blocks.

        Drawing them given the effects would take hundreds of sweeps to cross their posterior, since most
        small effects only echo the prior. The slopes average the effects out, and their spread between
        blocks measures how much the data know. `latent` is the variance of the error, if that is fixed, or else inf.
        """
        log_odds, power, on_size, on_odds = self.layout.split(self.coefficients)
        leanings, (firmness, pull) = np.concatenate([on_size, on_odds]), np.ones((2, len(self.coefficients)))
        others = len(log_odds) + np.arange(1 + len(leanings))
        firmness[others] = np.concatenate([[_POWER_SPREAD**-2], 2 / (_FEATURE_SCALE**2 + leanings**2)])
        pull[others] = firmness[others] * np.concatenate([_POWER - power, -leanings])
        pull[self._places] = self._pull_on_odds(latent)
        kept = _MEMORY * self.metric.any()
        self.metric = kept * self.metric + (1 - kept) * slopes.T @ slopes
        metric = self.metric + np.diag(firmness)
        noise = np.linalg.cholesky(metric) @ rng.standard_normal(len(metric))
        step = np.linalg.solve(
            metric, _PACE * (slopes.sum(axis=0) + pull) + np.sqrt(_PACE * (2 - _PACE)) * noise
        )
        self.coefficients = self.coefficients + step / max(1, np.abs(step).max() / _LONGEST_STEP)

    def _pull_on_odds(self, latent: float) -> np.ndarray:
        """The slopes of the log odds' own prior, which is flat in the heritability and Dirichlet in its shares."""
        odds = np.exp(self.coefficients[self._places])
        chances = odds / (1 + odds.sum(axis=1, keepdims=True))
        parts = chances * self.layout.variances * self._counts[:, None]
        weights = np.full_like(odds, _DIRICHLET)
        # Few samples cannot tell the architecture, and a prior that is open to all would then fit their noise.
        small, weight = parts[0, : self._n_small], _DIRICHLET * self._n_small
        usual, polygenic = betaln(weight + np.array([0, _POLYGENIC_WEIGHT]), weights.sum() - weight)
        ratio = _POLYGENIC_ODDS * np.exp(usual - polygenic) * (small.sum() / parts.sum()) ** _POLYGENIC_WEIGHT
        weights[0, : self._n_small] += _POLYGENIC_WEIGHT * ratio / (1 + ratio) * small / small.sum()
        by_chance = weights + parts * ((1 - weights.sum()) / parts.sum() - 2 / (latent + parts.sum()))
        return by_chance - (1 + by_chance.sum(axis=1, keepdims=True)) * chances
