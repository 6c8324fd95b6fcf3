"""Genotype files that stream past: a job's share of them, their QC and their tests, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from gwsel.association.matched import MatchedFit
from gwsel.association.table import scan_rows
from gwsel.cohort.qc import Ploidy, VariantControl, rows_and_calls, uncalled_counts
from gwsel.cohort.subsets import VariantFilter, sift
from gwsel.genotypes.encode import copy_rows
from gwsel.genotypes.encoded import ImputedMatrix
from gwsel.genotypes.rows import Rows, settle
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.joined import PLACES_A_FILE, files_of, places_of, stream
from gwsel.io.formats.source import GenotypeSource, Reader
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.options.genotypes import SubsetOptions
from gwsel.runtime.resources import granted

UNPLACED = "on a chromosome that cannot be told from those of the fit"
_NAMED = ("X", "Y", "XY", "MT", "PAR1", "PAR2")


@dataclass(frozen=True)
class Share:
    """The job `part` of `parts`, counted from 0, tests the variants at some `places`.

    With fewer files than jobs, each job passes over all places, and takes its turn of the fit's `chromosomes`.
    """

    places: range
    part: int = 0
    parts: int = 1
    chromosomes: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: GenotypeSource, part: int, parts: int, chromosomes: tuple[str, ...]) -> "Share":
        if (n_files := len(files_of(source))) < parts:
            return cls(places_of(range(n_files)), part, parts, chromosomes)

        @cache
        def opening(file: int) -> str | None:
            blocks = stream(source, 1, places=places_of(range(file, file + 1)))
            return next((table.CHROM.iloc[0] for table, _ in blocks), None)

        def first_file(job: int) -> int:
            # A chromosome in many files stays with one job, which so has each of its regions whole.
            file = job * n_files // parts
            while 0 < file < n_files and len({opening(file - 1), opening(file)} - {None}) < 2:
                file += 1
            return file

        return cls(places_of(range(first_file(part), first_file(part + 1))))

    def holds(self, chromosomes: pd.Series, species: ChromosomeSet) -> np.ndarray:
        """A chromosome that the fit lacks goes to the last job."""
        count, is_last = len(self.chromosomes), self.part == self.parts - 1
        own = self.chromosomes[self.part * count // self.parts : (self.part + 1) * count // self.parts]
        return species.on(chromosomes, *own) | (is_last & ~species.on(chromosomes, *self.chromosomes))


@dataclass(frozen=True, eq=False)
class Reading:
    """All traits' `samples` are increasing positions in the `source`. Each thread tests a `piece` of variants."""

    source: GenotypeSource
    species: ChromosomeSet
    samples: np.ndarray
    subsets: SubsetOptions
    lists: VariantFilter
    piece: int

    @cached_property
    def stored(self) -> np.ndarray:
        """The samples of the rows. Products take as long over idle samples, so a small subset repays its copy."""
        n_samples = len(self.source.samples)
        return self.samples if 2 * len(self.samples) < n_samples else np.arange(n_samples)

    def blocks(self, places: range | None) -> Iterator[tuple[pd.DataFrame, Reader]]:
        samples = None if len(self.stored) == len(self.source.samples) else self.stored
        return stream(self.source, self.piece * granted().threads, samples, places)

    def listed(self, table: pd.DataFrame, among: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
        """The positions that --extract, --exclude and --chr leave of a mask, and how many each drops."""
        failures = self.lists.failures(table, self.species)
        passing, counts = sift(among.sum(), {reason: fails[among] for reason, fails in failures.items()})
        return np.flatnonzero(among)[passing], counts

    def uncalled(self, sex: np.ndarray) -> np.ndarray:
        """For --mind, the `uncalled_counts` of the source's samples. It takes a whole pass."""
        counts = np.zeros((2, len(sex)), np.int64)
        for table, read in self.blocks(None):
            if len(chosen := self.listed(table, np.ones(len(table), bool))[0]):
                rows, calls = rows_and_calls(self.source, read, chosen, self.subsets)
                ploidy = Ploidy.of(table.CHROM.take(chosen), self.species, sex, self.stored)
                counts[:, self.stored] += uncalled_counts(rows, calls, ploidy)
        return counts

    def rows_at(self, places: np.ndarray) -> Rows:
        """The variants at some increasing `places`, in one pass. Beyond the room they go to a temporary file."""

        def parts() -> Iterator[Rows]:
            for own in np.split(places, 1 + np.flatnonzero(np.diff(places // PLACES_A_FILE))):
                for table, read in self.blocks(range(own[0], own[-1] + 1)):
                    first, last = np.searchsorted(own, [table.index[0], table.index[-1] + 1])
                    if first < last:
                        yield read(own[first:last] - table.index[0])

        return settle(copy_rows(parts, (len(places), len(self.stored))))


class Tester:
    """The QC and the tests of one trait, whose `samples` are positions in the rows that are read."""

    def __init__(self, fit: MatchedFit, reading: Reading) -> None:
        self.background, self.reading = fit.background, reading
        self.samples = np.searchsorted(reading.stored, fit.samples.kept)
        self.sex = np.zeros(len(reading.stored), np.int8)
        self.sex[self.samples] = fit.background.sex

    def test(self, variants: pd.DataFrame, rows: Rows, calls: Rows) -> tuple[pd.DataFrame, dict[str, int]]:
        """The `scan_rows` of a block's variants that pass QC, indexed by place, and the count of the others."""
        species, background = self.reading.species, self.background
        ploidy = Ploidy.of(variants.CHROM, species, self.sex, np.arange(len(self.sex)))
        control, names = VariantControl(rows, calls, self.samples, ploidy), species.names(variants.CHROM)
        tally, failures = control.run(self.reading.subsets)
        passing, excluded = sift(len(variants), {UNPLACED: self._are_unplaced(names)} | failures)
        matrix = control.matrix(tally, kept := np.flatnonzero(passing))
        if rows.encoding is Encoding.DOSAGES:
            matrix = ImputedMatrix(
                matrix.rows, matrix.samples, matrix.means, matrix.n_missing, matrix.squares
            )
        columns = {"INFO": control.quality(tally), "PLOIDY": species.ploidies(variants.CHROM)}
        variants = variants.assign(**columns).take(kept).assign(FREQ=matrix.means / 2)
        pieces = variants.index.to_numpy() // self.reading.piece
        tests = background.test(matrix, background.blocks_of(names[kept]), pieces)
        return scan_rows(variants, matrix, background.trait, tests), excluded

    def _are_unplaced(self, chromosomes: np.ndarray) -> np.ndarray:
        """Which may lie on a chromosome that the fit calls otherwise. Their own effects would be in the background."""
        known = set(self.background.blocks) - {"X"}
        is_numbered = any(name.isdecimal() and name != "0" for name in known)

        def is_placed(name: str) -> bool:
            is_usual = is_numbered and (name.isdecimal() or name in _NAMED)
            return len(known) < 2 or (name != "0" and (name in known or is_usual))

        codes, names = pd.factorize(chromosomes)
        return ~np.array(list(map(is_placed, names)), bool)[codes]
