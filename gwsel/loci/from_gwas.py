"""Loci and credible sets from a GWAS and a panel: their signals and evidence, where a cohort has its samples."""

from typing import Any

import numpy as np

from gwsel.loci.credible import RegionMapper
from gwsel.loci.effects import Evidence
from gwsel.loci.find import Loci, find_loci
from gwsel.loci.signals import Signals
from gwsel.loci.source import Source
from gwsel.loci.tested import Tested
from gwsel.models.adjustment import Forward
from gwsel.models.agreement import AT_ODDS, Likelihood
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.resources import parallel
from gwsel.stats import normal_neg_log10_p

# A dense model selects most variants, of which only those with this |z| are candidates for a locus.
_DENSE, _LEAST_Z = 0.1, 3.0
# A panel cannot tell a variant from the signals if they explain all but this share of its variance.
_COLLINEAR = 0.1
# LD with a signal counts within this many times the reach of LD, and among this many variants on either side.
_REACHES, _FEWEST = 4, 50
# Only so many of a region's variants, those with the most evidence, may be causal.
_MOST_MAPPED = 800


def gwas_loci(
    likelihood: Likelihood,
    beta: np.ndarray,
    fdr: float | None,
    level: float | None,
    stopwatch: Stopwatch | None = None,
) -> Loci:
    """The loci of the variants that a model of the screened `likelihood` selects, whose effects are `beta` (p,)."""
    panel, gwas, unit = likelihood.panel, likelihood.gwas, likelihood.units
    signs = np.where(likelihood.verdicts < AT_ODDS, np.copysign(1, likelihood.z), np.nan)
    strength = normal_neg_log10_p(signs * gwas.beta / gwas.se)
    background: Any = None
    tests = likelihood.z * unit * np.abs(signs), strength, background, panel.genome.blocks
    tested, source = Tested(panel.variants, panel.matrix, *tests, panel.linkage), _Source(likelihood)
    selected = np.flatnonzero((beta != 0) & ~np.isnan(strength))
    if len(selected) > _DENSE * len(beta):
        selected = selected[np.abs(likelihood.deviates[selected]) >= _LEAST_Z]
    return find_loci(tested, selected, fdr, level, stopwatch, source)


class _Source(Source):
    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.panel = likelihood, likelihood.panel

    def linked(self, signals: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """(signals, variants): their correlations, or 0 where they are so far apart that a panel has only noise."""
        genome, matrix, deviations = self.panel.genome, self.panel.matrix, self.panel.variances**0.5
        sides = np.maximum(genome.sides(signals, _REACHES * self.panel.linkage.reach), _FEWEST)
        ends, ranks = genome.around(signals, sides), genome.ranks[variants]
        is_near, out = (ends[:, :1] <= ranks) & (ranks < ends[:, 1:]), np.zeros((len(signals), len(variants)))
        if len(near := np.flatnonzero(is_near.any(axis=0))):
            scales = matrix.n_samples * np.outer(deviations[signals], deviations[variants[near]])
            out[:, near] = matrix.cross(signals, variants[near]) / scales
        return out.clip(-1, 1) * is_near

    def signals(self, tested: Tested, candidates: list[np.ndarray], least: float) -> list[Signals]:
        return parallel(lambda variants: self._select(variants, least), candidates)

    def _select(self, variants: np.ndarray, least: float) -> Signals:
        """Each signal adds to the noise of the variants near it, by its effect times the error of their LD."""
        likelihood = self.likelihood
        forward = Forward(likelihood.deviates[variants], np.ones(len(variants)), _COLLINEAR)
        noise, units = np.ones(len(variants)), likelihood.units[variants]

        def judge(deviates: np.ndarray) -> np.ndarray:
            if forward.entered:
                noise[:] += likelihood.error * forward.steps[-1] ** 2 * (forward.rows[-1] != 0)
            return np.abs(deviates) / np.sqrt(noise)

        strength = forward.select(lambda place: self.linked(variants[[place]], variants)[0], judge, least)
        conditional, effects, variances = forward.jointly()
        explained = conditional**2 / likelihood.size
        entered, correlations = (
            np.array(forward.entered, np.int64),
            np.reshape(forward.rows, (-1, len(units))),
        )
        return Signals(
            variants, entered, correlations, strength, explained, units * effects, units * variances**0.5
        )

    def mapper(self, tested: Tested, variants: np.ndarray, signals: np.ndarray) -> RegionMapper:
        return _Mapper(self, variants, signals)


class _Mapper(RegionMapper):
    def __init__(self, source: _Source, variants: np.ndarray, signals: np.ndarray) -> None:
        self.source, self.variants, self.signals = source, variants, signals
        self.matrix = source.panel.matrix.take(variants)

    def evidence(self, variants: np.ndarray) -> Evidence:
        """Given the signals outside that are linked to them, whose effects may have any size."""
        likelihood, signals, region = (
            self.source.likelihood,
            self.variants[self.signals],
            self.variants[variants],
        )
        rows = self.source.linked(signals, region)
        is_near, z = rows.any(axis=1), np.nan_to_num(likelihood.deviates[region])
        signals, rows = signals[is_near], rows[is_near]
        joint = np.linalg.lstsq(
            self.source.linked(signals, signals), likelihood.deviates[signals], _COLLINEAR**2
        )[0]
        order = np.argsort(-np.maximum(np.abs(z), np.abs(z - joint @ rows)), kind="stable")
        kept = np.sort(order[z[order] != 0][:_MOST_MAPPED])
        found, count = likelihood.of(np.concatenate([region[kept], np.setdiff1d(signals, region)])), len(kept)
        correlations, outside = found.correlations[:count, :count], found.correlations[count:]
        slopes = np.linalg.lstsq(outside[:, count:], outside[:, :count], _COLLINEAR**2)[0]
        correlations = correlations - outside[:, :count].T @ slopes
        scales = np.maximum(correlations.diagonal(), _COLLINEAR) ** -0.5
        z, trust = np.zeros((2, len(region)))
        z[kept], trust[kept] = scales * (found.z[:count] - found.z[count:] @ slopes), 1

        def correlate(effects: np.ndarray) -> np.ndarray:
            out = np.zeros(len(effects))
            out[kept] = scales * (correlations @ (scales * effects[kept]))
            return out

        return Evidence(z, trust, correlate, int(likelihood.size))
