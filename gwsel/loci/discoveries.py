"""Which of the selected or significant variants form one locus, and which loci are real."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from gwsel.caching import cached_property
from gwsel.ld.linkage import LINKED_R2
from gwsel.ld.r2 import window_r2
from gwsel.loci.signals import Signals
from gwsel.loci.source import SAMPLES, Source
from gwsel.loci.tested import Tested
from gwsel.stats import benjamini_hochberg, normal_deviate, normal_log_p

# Signals are those at this false discovery rate, so that a stricter `--fdr` only moves the line.
_USUAL_FDR = 0.05
# A variant whose association is mostly a signal's echo joins that signal from this r² on.
_ECHO_R2 = 0.02
# A lead that is no signal is compared with this many selected variants on either side.
_BAND = 4
# In a block with more selected variants, as in a ridge model, some stand for their neighbours.
_MOST_CANDIDATES = 4096
GENOME_WIDE = 5e-8


@dataclass(frozen=True)
class Discoveries:
    """Each `selected` variant is in the locus of its entry of `deputies`, which is a candidate.

    The candidates are the variants of `found`, laid end to end, and `leads` gives the position of each one's lead.
    """

    selected: np.ndarray
    deputies: np.ndarray
    found: list[Signals]
    leads: np.ndarray
    n_tests: int
    fdr: float | None

    def joined(self, name: str, dtype: type = np.float64) -> np.ndarray:
        """A field of `Signals`, over all candidates."""
        return np.concatenate([np.zeros(0, dtype), *(getattr(signals, name) for signals in self.found)])

    @cached_property
    def strength(self) -> np.ndarray:
        return self.joined("strength")

    @cached_property
    def threshold(self) -> float:
        """The `strength` of a confident locus."""
        return passing_deviate(locus_strength(self.strength, self.leads), self.n_tests, self.fdr)


def discover(
    tested: Tested, selected: np.ndarray, fdr: float | None, source: Source = SAMPLES
) -> Discoveries:
    """The signals among the `selected` variants of each block, and the loci around them."""
    if not len(selected):
        return Discoveries(selected, selected, [], selected, tested.n_tests, fdr)
    genome, blocks, z = tested.genome, tested.blocks, np.nan_to_num(np.abs(tested.z))
    selected = selected[np.lexsort((genome.ranks[selected], blocks[selected]))]
    parts = np.split(selected, np.flatnonzero(np.diff(blocks[selected])) + 1)
    deputies = [part[_deputies(z[part], genome.chromosomes[part])] for part in parts]
    candidates = [part[part == each] for part, each in zip(parts, deputies, strict=True)]
    tested.matrix.hold(np.concatenate(candidates))
    # No locus can pass with less than what passes when each selected variant counts as one.
    least = passing_deviate(z[selected], tested.n_tests, fdr and max(fdr, _USUAL_FDR))
    found = source.signals(tested, candidates, least)
    leads = _choose_leads(tested, found, least)
    return Discoveries(selected, np.concatenate(deputies), found, leads, tested.n_tests, fdr)


def _deputies(strength: np.ndarray, chromosomes: np.ndarray) -> np.ndarray:
    """The strongest variants stand for themselves, and the best of each short run for the rest of it."""
    count, half = len(strength), _MOST_CANDIDATES // 2
    if count <= _MOST_CANDIDATES:
        return np.arange(count)
    runs = np.arange(count) * half // count + np.cumsum(np.diff(chromosomes, prepend=chromosomes[0]) != 0)
    deputies = np.lexsort((-strength, runs))[np.searchsorted(runs, runs)]
    strongest = np.argsort(-strength, kind="stable")[:half]
    deputies[strongest] = strongest
    return deputies


def _choose_leads(tested: Tested, found: list[Signals], least: float) -> np.ndarray:
    """For the variants of `found`, laid end to end: the position there of each one's lead.

    `least` is the |z| of a signal.
    """
    variants, leads = np.concatenate([signals.variants for signals in found]), []
    offset = 0
    for signals in found:
        own = _gather_around_signals(tested, signals, least)
        leads.append(np.where(own < 0, -1, own + offset))
        offset += len(own)
    lead = np.concatenate(leads)
    rest = np.flatnonzero(lead < 0)
    rest = rest[np.argsort(tested.genome.ranks[variants[rest]])]
    strength = np.concatenate([signals.strength for signals in found])
    lead[rest] = rest[_clump(tested, variants[rest], strength[rest])]
    return lead


def _gather_around_signals(tested: Tested, signals: Signals, least: float) -> np.ndarray:
    """Each variant's lead, or -1. It joins the signal that it is most linked to, or else a lead within reach."""
    entered, r2, lead = signals.entered, signals.correlations**2, np.full(len(signals.variants), -1)
    if not len(entered):
        return lead
    genome, linkage, marginal = tested.genome, tested.linkage, np.abs(tested.z[signals.variants])
    places = np.where(genome.located[signals.variants], genome.coordinates[signals.variants], np.nan)
    near, linked = np.abs(places - places[entered, None]) <= linkage.reach, max(LINKED_R2, linkage.chance)
    for step, signal in enumerate(entered):
        earlier = entered[:step]
        claims = np.where(r2[:step, signal] >= linked, 1 + r2[:step, signal], 0)
        claims += near[:step, signal] & (lead[earlier] == earlier)
        lead[signal] = lead[earlier[claims.argmax()]] if claims.any() else signal
    is_echo = (marginal >= least) & (signals.strength**2 < marginal**2 / 2)
    needed = np.where(is_echo, max(_ECHO_R2, linkage.chance), linked)
    claims = np.where(r2 >= needed, 1 + r2, 0) + (near & (lead[entered] == entered)[:, None]) * (1 + r2) / 2
    joins = (lead < 0) & claims.any(axis=0)
    lead[joins] = lead[entered[claims.argmax(axis=0)[joins]]]
    # A lead without a position gives way to the first signal of its locus that has one.
    for signal in entered[genome.placed[signals.variants[entered]]]:
        if not genome.placed[signals.variants[lead[signal]]]:
            lead[lead == lead[signal]] = signal
    return lead


def _clump(tested: Tested, variants: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """Each variant's lead: the strongest takes the free ones that are near or linked, and so on."""
    genome, linkage = tested.genome, tested.linkage
    index, chromosomes = np.arange(len(variants)), genome.chromosomes[variants]
    stops = np.minimum(index + 1 + _BAND, np.searchsorted(chromosomes, chromosomes, side="right"))
    band = window_r2(tested.matrix, variants, np.column_stack([index, index + 1, stops]))
    partners: list[list[int]] = [[] for _ in index]
    for one, gap in np.argwhere(band >= max(LINKED_R2, linkage.chance)).tolist():
        partners[one].append(one + gap + 1)
        partners[one + gap + 1].append(one)
    places, located = genome.coordinates[variants].tolist(), genome.located[variants].tolist()
    lead = [-1] * len(variants)
    for best in np.argsort(-strength, kind="stable").tolist():
        if lead[best] < 0:
            first = bisect_left(places, places[best] - linkage.reach)
            span = range(first, bisect_right(places, places[best] + linkage.reach))
            near = [other for other in span if located[other]] if located[best] else [best]
            for other in near + partners[best]:
                if lead[other] < 0:
                    lead[other] = best
    return np.array(lead, np.int64)


def locus_strength(strength: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The greatest `strength` in each locus, in the order of `np.unique(leads)`."""
    distinct, loci = np.unique(leads, return_inverse=True)
    greatest = np.zeros(len(distinct))
    np.maximum.at(greatest, loci, strength)
    return greatest


def q_values(z: np.ndarray, n_tests: int) -> np.ndarray:
    """For each locus's |z|, the least false discovery rate at which it is a discovery.

    Each false locus has a null variant as its lead, so at a threshold t there are at most `n_tests` · t of them
    on average. That bound is divided by the number of loci that pass, and not of variants.
    """
    return benjamini_hochberg(np.exp(normal_log_p(z)), n_tests)


def passing_deviate(z: np.ndarray, n_tests: int, fdr: float | None) -> float:
    """The |z| that a discovery among `z` needs. Without an `fdr`, it is that of genome-wide significance."""
    if fdr is None:
        return float(normal_deviate(np.log(GENOME_WIDE)))
    count = max(int((q_values(z, n_tests) <= fdr).sum()), 1)
    return float(normal_deviate(np.log(fdr * count / max(n_tests, 1))))
