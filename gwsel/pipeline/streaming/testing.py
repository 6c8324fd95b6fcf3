"""The QC and the tests of one block of variants, for one trait."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from gwsel.association.table import scan_rows
from gwsel.cohort.qc import Ploidy, VariantControl
from gwsel.cohort.subsets import sift
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.imputed import ImputedMatrix
from gwsel.genotypes.rows import Rows
from gwsel.kernels.encoding import Encoding
from gwsel.pipeline.streaming.models import Model
from gwsel.pipeline.streaming.reading import Reading
from gwsel.runtime.resources import parallel

UNPLACED = "on a chromosome that cannot be told from those of the fit"
_NAMED = ("X", "Y", "XY", "MT", "PAR1", "PAR2")


@dataclass(frozen=True)
class Tests:
    """The variants that pass QC: their `table`, indexed by place, and their `matrix`. The others are `excluded`."""

    table: pd.DataFrame
    matrix: EncodedMatrix
    excluded: dict[str, int]


class Tester:
    def __init__(self, model: Model, reading: Reading) -> None:
        self.model, self.reading = model, reading
        self.samples = np.searchsorted(reading.stored, model.samples.kept)
        self.sex = np.zeros(len(reading.stored), np.int8)
        self.sex[self.samples] = model.background.sex
        self.null = lru_cache(1)(model.background.null)

    def test(self, variants: pd.DataFrame, rows: Rows) -> Tests:
        species, background = self.reading.species, self.model.background
        ploidy = Ploidy.of(variants.CHROM, species, self.sex, np.arange(len(self.sex)))
        control, names = VariantControl(rows, rows, self.samples, ploidy), species.names(variants.CHROM)
        tally, failures = control.run(self.reading.subsets)
        passing, excluded = sift(len(variants), {UNPLACED: self._are_unplaced(names)} | failures)
        matrix = control.matrix(tally, kept := np.flatnonzero(passing))
        if rows.encoding is Encoding.DOSAGES:
            matrix = ImputedMatrix(
                matrix.rows, matrix.samples, matrix.means, matrix.n_missing, matrix.squares
            )
        columns = {"INFO": control.quality(tally), "PLOIDY": species.ploidies(variants.CHROM)}
        variants = variants.assign(**columns).take(kept).assign(FREQ=matrix.means / 2)
        blocks, tests = background.blocks_of(names[kept]), np.empty((3, len(kept)))
        # The last digits of a test depend on its company, which so must not depend on the threads or on a restart.
        pieces = variants.index.to_numpy() // self.reading.piece
        for block in pd.unique(blocks):
            null, members = self.null(block), np.flatnonzero(blocks == block)
            parts = np.split(members, 1 + np.flatnonzero(np.diff(pieces[members])))
            tests[:, members] = np.hstack(parallel(null.test, map(matrix.take, parts)))
        return Tests(scan_rows(variants, matrix, background.trait, tests), matrix, excluded)

    def _are_unplaced(self, chromosomes: np.ndarray) -> np.ndarray:
        """Which may lie on a chromosome that the fit calls otherwise. Their own effects would be in the background."""
        known = set(self.model.background.blocks) - {"X"}
        is_numbered = any(name.isdecimal() and name != "0" for name in known)

        def is_placed(name: str) -> bool:
            is_usual = is_numbered and (name.isdecimal() or name in _NAMED)
            return len(known) < 2 or (name != "0" and (name in known or is_usual))

        codes, names = pd.factorize(chromosomes)
        return ~np.array(list(map(is_placed, names)), bool)[codes]
