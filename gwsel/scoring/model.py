"""All that scoring takes from a fit or a scoring file: its weights, and how its score is spread."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from gwsel.io.weights import Weights, read_weights

_MOST_QUANTILES, _SAMPLES_A_QUANTILE = 99, 20
_NEWTON_STEPS = 25
_TAIL = np.arange(0.05, 5, 0.05)
_NORMAL = NormalDist()


@dataclass(frozen=True)
class Distribution:
    """`mean` and `log_variance` are linear in the model's k components: each is a constant and k slopes.

    The variance is not extrapolated beyond `pc_ranges` (2, k). `quantiles` are those of the z-score, and cut the
    samples into equal groups.
    """

    mean: np.ndarray
    log_variance: np.ndarray
    pc_ranges: np.ndarray
    quantiles: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, out_of_fold: np.ndarray, pcs: np.ndarray) -> "Distribution | None":
        """From the training samples, with their `pcs` (n, k); None if the score does not vary.

        A model's scores spread further among the samples that it has seen, so those give only the mean.
        """
        design = _with_constant(pcs)
        residuals = _regress(design, out_of_fold)[1]
        if not np.ptp(scores) or not residuals.std() > 1e-9 * np.ptp(scores):
            return None
        # A gamma regression of the squares.
        log_variance = np.r_[np.log(residuals.var()), np.zeros(pcs.shape[1])]
        inverse = np.linalg.pinv(design)
        for _ in range(_NEWTON_STEPS):
            log_variance += np.clip(inverse @ (residuals**2 / np.exp(design @ log_variance) - 1), -0.5, 0.5)
        count = int(np.clip(len(scores) // _SAMPLES_A_QUANTILE, 1, _MOST_QUANTILES))
        quantiles = np.quantile(residuals / np.exp(design @ log_variance / 2), _levels(count))
        return cls(inverse @ scores, log_variance, np.quantile(pcs, [0.001, 0.999], axis=0), quantiles)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Distribution":
        return cls(**{name: np.array(values, float) for name, values in saved.items()})

    def to_json(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @property
    def n_pcs(self) -> int:
        return len(self.mean) - 1

    def z_scores(self, scores: np.ndarray, pcs: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        """For scores that have these `shares` of the variance of the whole score."""
        variance = shares * np.exp(_with_constant(pcs.clip(*self.pc_ranges)) @ self.log_variance)
        return (scores - _with_constant(pcs) @ self.mean) / np.sqrt(variance)

    def percentiles(self, z: np.ndarray) -> np.ndarray:
        """Beyond the last quantiles, the tails are normal."""
        levels = _levels(len(self.quantiles))
        upper = np.array([_NORMAL.cdf(_NORMAL.inv_cdf(levels[-1]) + step) for step in _TAIL])
        knots = np.r_[self.quantiles[0] - _TAIL[::-1], self.quantiles, self.quantiles[-1] + _TAIL]
        return 100 * np.interp(z, knots, np.r_[1 - upper[::-1], levels, upper])

    def changed(self, before: np.ndarray, after: np.ndarray, pcs: np.ndarray) -> "Distribution":
        """For other weights, from some samples' scores `before` and `after` the change."""
        (old, old_rest), (new, new_rest) = (_regress(_with_constant(pcs), each) for each in (before, after))
        growth = np.r_[np.log(new_rest.var() / old_rest.var()), np.zeros(self.n_pcs)]
        return replace(self, mean=self.mean + new - old, log_variance=self.log_variance + growth)


def _with_constant(pcs: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(pcs)), pcs]


def _regress(design: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    coefficients = np.linalg.lstsq(design, values)[0]
    return coefficients, values - design @ coefficients


def _levels(count: int) -> np.ndarray:
    return np.arange(1, count + 1) / (count + 1)


@dataclass(frozen=True)
class ScoringModel:
    """Beside its weights, a fit may have these.

    training:  FID and IID of its samples, and `n_columns`, how many variants those had.
    loadings:  as in OUT.loadings.tsv. `pcs` are the training samples' own components.
    fixed:     as in OUT.fixed.tsv, and `moments` as in OUT.moments.tsv.
    inputs:    the options that named its data.
    gains:     its out-of-fold gain, by the names of its trait and of the metric.
    """

    weights: Weights
    training: pd.DataFrame | None = None
    n_columns: int | None = None
    distribution: Distribution | None = None
    inputs: dict[str, Any] = field(default_factory=dict)
    gains: dict[tuple[str, str], float] = field(default_factory=dict)
    loadings: pd.DataFrame | None = None
    pcs: pd.DataFrame | None = None
    fixed: pd.DataFrame | None = None
    moments: pd.DataFrame | None = None

    @classmethod
    def of_fit(cls, summary: dict[str, Any], table: Callable[[str], Any]) -> "ScoringModel":
        """`table(NAME)` is the fit's OUT.NAME.tsv, or None."""
        n_columns = summary["n_variants"] + sum(summary["exclusions"]["variants"].values())
        saved = summary.get("score_distribution")
        distribution = saved and Distribution.from_json(saved)
        inputs, performance = summary["provenance"]["inputs"], summary["out_of_fold"]
        gains = {(summary["trait"], performance["metric"]): performance["gain"]}
        tables = {name: table(name) for name in ("loadings", "pcs", "fixed", "moments")}
        return cls(
            read_weights(table("weights")), table("oof"), n_columns, distribution, inputs, gains, **tables
        )

    @property
    def pc_names(self) -> list[str]:
        """They follow FREQ."""
        columns = [] if self.loadings is None else list(self.loadings.columns)
        return columns and columns[columns.index("FREQ") + 1 :]
