"""Loci and credible sets from a GWAS and a panel: their signals and evidence, where a cohort has its samples."""

import logging
from typing import Any

import numpy as np

from gwsel.loci.credible import RegionMapper
from gwsel.loci.effects import Evidence
from gwsel.loci.find import Loci, find_loci
from gwsel.loci.signals import Signals
from gwsel.loci.source import Source
from gwsel.loci.tested import Tested
from gwsel.models.agreement import AT_ODDS, COLLINEAR, Likelihood
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.resources import parallel
from gwsel.stats import normal_neg_log10_p

log = logging.getLogger(__name__)

# A dense model selects most variants, of which only those with this |z| are candidates for a locus.
_DENSE, _LEAST_Z = 0.1, 3.0
# Only so many of a region's variants, those with the most evidence, may be causal.
_MOST_MAPPED = 800
# Signals are looked for among about so many candidates at once, where LD allows.
_FEWEST_TOGETHER = 128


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
        self.likelihood = likelihood

    def completed(self, tested: Tested) -> Tested:
        return tested

    def signals(self, tested: Tested, candidates: list[np.ndarray], least: float) -> list[Signals]:
        parts = [part for variants in candidates for part in self._apart(variants, least)]
        return parallel(lambda variants: self._select(variants, least), parts)

    def _apart(self, variants: np.ndarray, least: float) -> list[np.ndarray]:
        """Stretches that no strong variant's window joins. A selection's time grows with the cube of its signals."""
        panel, strong = self.likelihood.panel, variants[np.abs(self.likelihood.deviates[variants]) >= least]
        starts, stops = np.sort(panel.genome.ranks[variants].searchsorted(panel.windows(strong)), axis=0).T
        cuts = np.arange(1, len(variants))
        cuts = cuts[starts.searchsorted(cuts) == stops.searchsorted(cuts, "right")]
        return np.split(variants, cuts[np.diff(cuts // _FEWEST_TOGETHER, prepend=0) > 0])

    def _select(self, variants: np.ndarray, least: float) -> Signals:
        likelihood, units = self.likelihood, self.likelihood.units[variants]
        forward, strength, joint = likelihood.select(variants, likelihood.deviates[variants], least)
        conditional, effects, variances = forward.jointly()
        explained = conditional**2 / likelihood.size
        entered = np.array(forward.entered, np.int64)
        correlations = np.reshape(forward.rows, (-1, len(units)))
        return Signals(
            variants,
            entered,
            correlations,
            strength,
            joint,
            explained,
            units * effects,
            units * variances**0.5,
        )

    def mapper(self, tested: Tested, variants: np.ndarray, signals: np.ndarray) -> RegionMapper:
        return _Mapper(self.likelihood, variants, signals)


class _Mapper(RegionMapper):
    def __init__(self, likelihood: Likelihood, variants: np.ndarray, signals: np.ndarray) -> None:
        self.likelihood, self.variants, self.signals = likelihood, variants, signals
        self.matrix = likelihood.panel.matrix.take(variants)

    def evidence(self, variants: np.ndarray) -> Evidence:
        """Given the signals outside that are linked to them."""
        likelihood, panel, region = self.likelihood, self.likelihood.panel, self.variants[variants]
        signals, z = self.variants[self.signals], np.nan_to_num(likelihood.deviates[region])
        signals = signals[likelihood.echoes(signals, likelihood.deviates[signals], region)]
        joint = np.linalg.lstsq(panel.linked(signals, signals), likelihood.deviates[signals], COLLINEAR**2)[0]
        order = np.argsort(
            -np.maximum(np.abs(z), np.abs(z - joint @ panel.linked(signals, region))), kind="stable"
        )
        kept, outside = np.sort(order[z[order] != 0][:_MOST_MAPPED]), np.setdiff1d(signals, region)
        found = likelihood.of(region[kept], outside, likelihood.z[outside])[0]

        if not (is_trusted := likelihood.is_trusted(region)):
            first, last = panel.variants.take(region[[0, -1]]).itertuples()
            log.warning(
                "%s:%d-%d gets no credible set, since its statistics do not agree with the panel's LD",
                first.CHROM,
                first.POS,
                last.POS,
            )

        def spread(values: np.ndarray | float) -> np.ndarray:
            out = np.zeros(len(region))
            out[kept] = values
            return out

        def correlate(effects: np.ndarray) -> np.ndarray:
            return spread(found.correlations @ effects[kept].astype(np.float32))

        return Evidence(spread(found.z), spread(is_trusted), correlate, int(likelihood.size))
