"""The genotypes of one job, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from gwsel.cohort.qc import Ploidy, uncalled_counts
from gwsel.cohort.subsets import VariantFilter, sift
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.source import GenotypeSource, Reader
from gwsel.io.formats.stream import files_of, places_of, stream
from gwsel.runtime.options.genotypes import SubsetOptions
from gwsel.runtime.resources import granted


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
                rows, ploidy = (
                    read(chosen),
                    Ploidy.of(table.CHROM.take(chosen), self.species, sex, self.stored),
                )
                counts[:, self.stored] += uncalled_counts(rows, rows, ploidy)
        return counts
