"""The credible sets of a scan's significant regions, whose genotypes are read again for that."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.genotypes.encode import copy_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.rows import Rows, with_room
from gwsel.io.formats.joined import PLACES_A_FILE
from gwsel.loci.finemapping.genome_wide import FineMap
from gwsel.loci.finemapping.region import Regions
from gwsel.loci.finemapping.tables import sets_tables
from gwsel.pipeline.streaming.digest import Digest, Peak
from gwsel.pipeline.streaming.reading import Reading
from gwsel.pipeline.streaming.testing import Tester
from gwsel.results.scan import GENOME_WIDE
from gwsel.stats import normal_deviate

log = logging.getLogger(__name__)

# A region has this many stretches on either side of a significant one. Of each, it keeps so many variants.
_FLANK, _KEPT_A_STRETCH = 2, 1000
# A region gathers up to twice the variants that it keeps, and then copies those.
COPIES = 3
_REGIONS = ["LOCUS", "CHROM", "START", "END", "LEAD_ID", "LEAD_POS", "NEG_LOG10_P", "N_SETS"]
_CREDIBLE = [
    *("SET", "LOCUS", "CHROM", "POS", "ID", "PIP", "SET_SIZE", "PURITY", "COVERAGE"),
    *("NEG_LOG10_P", "EFFECT_ALLELE", "OTHER_ALLELE"),
]
_SIGNIFICANT = -np.log10(GENOME_WIDE)
# A variant whose P is this many powers of ten above the lead's has no chance of being in its set.
_OUT_OF_REACH = 4


@dataclass(frozen=True)
class Region:
    """Some `positions` of a `chromosome`. Its variants lie within `places`, and its stretches have the `peaks`."""

    chromosome: str
    positions: range
    places: range
    peaks: list[Peak]

    @property
    def lead(self) -> dict[str, Any]:
        return max(self.peaks, key=lambda each: each.strength).lead


def regions_of(digest: Digest) -> list[Region]:
    """In file order. Regions that would overlap are one."""
    runs: list[tuple[str, int, int]] = []
    significant = (key for key, peak in digest.peaks.items() if peak.strength > _SIGNIFICANT)
    for name, stretch in sorted(each for each in significant if each[1] >= 0):
        joins = runs and runs[-1][0] == name and stretch - _FLANK < runs[-1][2]
        runs.append((name, runs.pop()[1] if joins else stretch - _FLANK, stretch + _FLANK + 1))

    def region(name: str, start: int, stop: int) -> Region:
        peaks = [digest.peaks[name, each] for each in range(start, stop) if (name, each) in digest.peaks]
        places = range(min(each.first for each in peaks), max(each.last for each in peaks) + 1)
        return Region(name, range(max(1, start * digest.reach), stop * digest.reach), places, peaks)

    return sorted((region(*run) for run in runs), key=lambda each: each.places.start)


class Candidates:
    """The strongest variants of a `region`, gathered from its blocks into at most `room` bytes."""

    def __init__(self, tester: Tester, region: Region, room: int) -> None:
        self.tester, self.region, self.n_tested = tester, region, 0
        row_bytes, self.wanted = COPIES * len(tester.reading.stored), _KEPT_A_STRETCH * len(region.peaks)
        self.most = min(self.wanted, room // row_bytes)
        self.bytes = self.most * row_bytes
        self.parts: list[tuple[pd.DataFrame, Rows]] = []
        self.strongest_dropped = 0.0

    def holds(self, table: pd.DataFrame) -> np.ndarray:
        positions, species = self.region.positions, self.tester.reading.species
        is_near = table.POS.between(positions.start, positions.stop - 1).to_numpy()
        return is_near & species.on(table.CHROM, self.region.chromosome)

    def add(self, variants: pd.DataFrame, rows: Rows) -> None:
        tests = self.tester.test(variants, rows)
        tested = np.flatnonzero(tests.table.P.notna())
        self.n_tested += len(tested)
        if sum(len(table) for table, _ in self.parts) > self.most:
            self.parts = [self._strongest(self.parts)]
        self.parts.append(self._strongest([(tests.table.take(tested), tests.matrix.rows.take(tested))]))

    def _strongest(self, parts: list[tuple[pd.DataFrame, Rows]]) -> tuple[pd.DataFrame, Rows]:
        """A copy of those that are kept, in file order."""
        table = pd.concat([each for each, _ in parts])
        strength, is_kept = table.NEG_LOG10_P.to_numpy(), np.zeros(len(table), bool)
        is_kept[np.argsort(-strength, kind="stable")[: self.most]] = True
        self.strongest_dropped = strength[~is_kept].max(initial=self.strongest_dropped)
        masks = np.split(is_kept, np.cumsum([len(rows) for _, rows in parts])[:-1])
        chosen = [rows.take(mask) for (_, rows), mask in zip(parts, masks, strict=True) if mask.any()]
        with with_room(self.bytes):
            return table[is_kept], copy_rows(chosen.__iter__, (int(is_kept.sum()), parts[0][1].n_samples))

    def credible_sets(self, level: float) -> list[dict[str, Any]]:
        """The rows of the region's table."""
        (table, rows), tester, peaks = self._strongest(self.parts), self.tester, self.region.peaks
        self.parts = []
        lead = self.region.lead
        if self.most < self.wanted and self.strongest_dropped > min(
            _SIGNIFICANT, lead["NEG_LOG10_P"] - _OUT_OF_REACH
        ):
            message = "%s: no credible sets near %s, since its strong variants need more --memory"
            log.warning(message, tester.model.name, lead["ID"])
            return []
        n_missing = len(tester.samples) - table.N.to_numpy()
        matrix = EncodedMatrix(rows, tester.samples, 2 * table.FREQ.to_numpy(), n_missing)
        strength, count = table.NEG_LOG10_P.to_numpy(), len(table)
        block = tester.model.background.blocks_of(np.array([self.region.chromosome]))[0]
        # Each significant stretch allows one more effect, and the prior expects one in a usual window.
        signals = np.argsort(-strength)[: sum(each.strength > _SIGNIFICANT for each in peaks)]
        odds = max(1, len(peaks) / (2 * _FLANK)) / self.n_tested
        regions = Regions(
            matrix, tester.null(block).adjustment, normal_deviate(-np.log(10) * strength), signals
        )
        found = regions.map(np.arange(count), odds, level, inflation := tester.model.inflation)
        whole = FineMap(
            found.pip, np.ones(count, int), np.full(count, np.nan), found.sets, {}, odds, inflation, level
        )
        return sets_tables(whole, table, strength)[0].to_dict("records")


def gathered(reading: Reading, waiting: list[Candidates], room: int) -> Iterator[Candidates]:
    """Each of the candidates, once it has all its variants. Those of all traits share the passes."""
    waiting = sorted(waiting, key=lambda each: each.region.places.start)
    while waiting:
        now, waiting = _one_pass(waiting, room)
        places = range(now[0].region.places.start, max(each.region.places.stop for each in now))
        for table, read in reading.blocks(places):
            begun = [(each, each.holds(table)) for each in now if each.region.places.start <= table.index[-1]]
            if not begun:
                continue
            chosen = reading.listed(table, np.any([mask for _, mask in begun], axis=0))[0]
            rows = read(chosen)
            for each, mask in begun:
                if len(own := np.flatnonzero(mask[chosen])):
                    each.add(table.take(chosen[own]), rows.take(own))
                if each.region.places.stop <= table.index[-1] + 1:
                    now.remove(each)
                    yield each


def _one_pass(waiting: list[Candidates], room: int) -> tuple[list[Candidates], list[Candidates]]:
    """Those that start in the first one's file and fit in the `room` with all that they overlap, and the rest."""
    now, later, held = list[Candidates](), list[Candidates](), list[Candidates]()
    file = waiting[0].region.places.start // PLACES_A_FILE
    for each in waiting:
        start = each.region.places.start
        held = [other for other in held if other.region.places.stop > start]
        if start // PLACES_A_FILE == file and each.bytes + sum(other.bytes for other in held) <= room:
            now.append(each)
            held.append(each)
        else:
            later.append(each)
    return now, later


def region_tables(digest: Digest) -> tuple[pd.DataFrame, pd.DataFrame]:
    """OUT.scan.regions.tsv and OUT.scan.credible.tsv."""
    regions, members, n_sets = list[tuple[Any, ...]](), list[dict[str, Any]](), 0
    for locus, region in enumerate(regions_of(digest), 1):
        rows, lead = digest.sets.get(region.places.start, []), region.lead
        members += [row | {"SET": row["SET"] + n_sets, "LOCUS": locus} for row in rows]
        n_sets += (count := len({row["SET"] for row in rows}))
        where = lead["CHROM"], region.positions[0], region.positions[-1]
        regions.append((locus, *where, lead["ID"], lead["POS"], round(lead["NEG_LOG10_P"], 4), count))
    return pd.DataFrame(regions, columns=_REGIONS), pd.DataFrame(members, columns=_CREDIBLE)
