"""What is kept of one trait's tests as they pass. Its size depends on the genome's length, not on the variants."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gwsel.pipeline.streaming.testing import Tests
from gwsel.results.scan import GENOME_WIDE
from gwsel.stats import genomic_inflation

# Tests are counted by the root of their -log10 P, in bins of which so many make a unit, and a point of a plot.
_BINS, _A_UNIT, _A_POINT = 1 << 13, 256, 8
_EDGES = (np.arange(_BINS + 1) / _A_UNIT) ** 2
# The stretch of the variants that have no position, and how many columns of points a plot gets.
_NOWHERE, _COLUMNS = -100, 1000
_LEAD = ["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE", "FREQ", "BETA", "SE", "NEG_LOG10_P"]


class Peak(NamedTuple):
    """The tests in one stretch of a chromosome.

    They lie from the place `first` to `last`, the strongest is `lead`, and the bits of `points` are their heights.
    """

    lead: dict[str, Any]
    first: int
    last: int
    points: int

    @property
    def strength(self) -> float:
        return self.lead["NEG_LOG10_P"]

    def joined(self, later: "Peak") -> "Peak":
        lead = later.lead if later.strength > self.strength else self.lead
        return Peak(lead, self.first, later.last, self.points | later.points)


@dataclass
class Digest:
    """columns: those of the table.
    counts:   of the variants, as the summary names them.
    excluded: the other variants, by reason.
    peaks:    by chromosome, and by stretch of `reach` base pairs.
    sets:     the rows of each fine-mapped region's credible sets, by the region's first place.
    """

    reach: int
    columns: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    excluded: Counter[str] = field(default_factory=Counter)
    histogram: np.ndarray = field(default_factory=lambda: np.zeros(_BINS, np.int64))
    peaks: dict[tuple[str, int], Peak] = field(default_factory=dict)
    sets: dict[int, list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, tests: Tests, chromosomes: np.ndarray) -> None:
        """`chromosomes` are the names of those of the tests."""
        table, self.columns = tests.table, list(tests.table)
        positions, strength, places = (
            table.POS.to_numpy(),
            table.NEG_LOG10_P.to_numpy(),
            table.index.to_numpy(),
        )
        tested, n_dosages = np.flatnonzero(~np.isnan(strength)), len(table) * tests.matrix.holds_dosages
        bins = np.minimum(np.sqrt(np.nan_to_num(strength)) * _A_UNIT, _BINS - 1).astype(np.int64)
        self.excluded.update(tests.excluded)
        self.counts.update(n_variants=len(table), n_tested=len(tested), n_dosages=n_dosages)
        self.counts.update(n_genome_wide=int((table.P.to_numpy() < GENOME_WIDE).sum()))
        self.histogram += np.bincount(bins[tested], minlength=_BINS)

        stretches = np.where((positions > 0) & (chromosomes != "0"), positions // self.reach, _NOWHERE)
        keys = (stretches << 20 | pd.factorize(chromosomes)[0])[tested]
        order, columns = (
            np.argsort(keys, kind="stable"),
            {name: np.asarray(table[name].array) for name in _LEAD},
        )
        for own in filter(len, np.split(tested[order], 1 + np.flatnonzero(np.diff(keys[order])))):
            best = own[strength[own].argmax()]
            lead = {name: column.item(best) for name, column in columns.items()}
            points = sum(1 << each for each in set((bins[own] // _A_POINT).tolist()))
            peak = Peak(lead, int(places[own[0]]), int(places[own[-1]]), points)
            self._note((chromosomes[best], int(stretches[best])), peak)

    @classmethod
    def joined(cls, jobs: list["Digest"]) -> "Digest":
        whole = cls(jobs[0].reach)
        for job in jobs:
            whole.columns = whole.columns or job.columns
            whole.counts.update(job.counts)
            whole.excluded.update(job.excluded)
            whole.histogram += job.histogram
            whole.sets |= job.sets
            for key, peak in job.peaks.items():
                whole._note(key, peak)
        return whole

    def _note(self, key: tuple[str, int], peak: Peak) -> None:
        """`peak` comes after all that were noted before."""
        self.peaks[key] = self.peaks.get(key, peak).joined(peak)

    def ranked(self, ranks: np.ndarray) -> np.ndarray:
        """The -log10 P of the tests at these ranks, of which 1 is the strongest, to within a bin."""
        stronger = np.append(0, self.histogram[::-1].cumsum())
        strongest = max(peak.strength for peak in self.peaks.values())
        return np.where(ranks == 1, strongest, np.interp(ranks - 0.5, stronger, _EDGES[::-1]))

    @property
    def inflation(self) -> float:
        return genomic_inflation(self.ranked(np.array([(self.counts["n_tested"] + 1) / 2])))

    def thinned(self) -> pd.DataFrame:
        """For plots: each stretch's lead, and then the heights of a few neighbouring stretches at their lead."""
        rows, width = [peak.lead for peak in self.peaks.values()], 1 + len(self.peaks) // _COLUMNS
        columns: dict[tuple[str, int], Peak] = {}
        for (name, stretch), peak in self.peaks.items():
            columns[name, stretch // width] = columns.get((name, stretch // width), peak).joined(peak)
        for lead, _, _, points in columns.values():
            heights = [_EDGES[_A_POINT * bit] for bit in range(points.bit_length() - 1) if points >> bit & 1]
            rows += [lead | {"NEG_LOG10_P": height} for height in heights]
        return pd.DataFrame(rows)

    def to_json(self) -> dict[str, Any]:
        lists = {"peaks": list(self.peaks.items()), "sets": list(self.sets.items())}
        return vars(self) | lists | {"histogram": self.histogram.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Digest":
        counts = Counter(saved["counts"]), Counter(saved["excluded"]), np.array(saved["histogram"])
        peaks = {tuple(key): Peak(*peak) for key, peak in saved["peaks"]}
        return cls(saved["reach"], saved["columns"], *counts, peaks, dict(saved["sets"]))
