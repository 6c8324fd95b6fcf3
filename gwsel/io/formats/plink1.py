"""PLINK 1: .bed, .bim and .fam."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, decode_rows, recode_rows
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import FileSegment
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.source import Blocks, IndexedSource, beside, existing, sample_table, variant_table
from gwsel.kernels.encoding import Encoding

log = logging.getLogger(__name__)

VARIANT_MAJOR = b"\x6c\x1b\x01"
INDIVIDUAL_MAJOR = b"\x6c\x1b\x00"
_PADDINGS_SEEN = 32


def read_fam(file: FieldFile) -> pd.DataFrame:
    columns = {"FID": 0, "IID": 1, "SEX": 4} | ({"PHENO": 5} if file.width != 5 else {})
    table = file.read(columns)
    return sample_table(file.path, table.FID, table.IID, table.SEX, table.get("PHENO"))


def read_bim(file: FieldFile) -> Iterator[pd.DataFrame]:
    # The position in centimorgans may be left out.
    position = 2 if file.width == 5 else 3
    columns = {"CHROM": 0, "ID": 1, "POS": position, "A1": position + 1, "A2": position + 2}
    for table in file.parts(columns):
        yield variant_table(file.path, *(table[name] for name in ("CHROM", "ID", "A1", "A2", "POS")))


class PlinkSource(IndexedSource):
    """Genotypes whose variants are listed in a file of their own. `_list` ends by checking that the two fit."""

    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        for _ in self._list():
            pass
        yield from super().blocks(size, samples, start)


class Plink1Source(PlinkSource):
    """The effect allele is column 5 of the .bim."""

    encoding = Encoding.CALLS
    # Known once the .bim has been read to its end.
    _n_variants = 0

    def __init__(self, prefix: Path) -> None:
        self.paths = [existing(beside(prefix, suffix)) for suffix in (".bed", ".bim", ".fam")]
        self.path, bim, fam = self.paths
        # The genotypes may be read later, or by a process in another folder.
        self.bed = self.path.absolute()
        with self.path.open("rb") as file:
            self.magic = file.read(len(VARIANT_MAJOR))
        if self.magic not in (VARIANT_MAJOR, INDIVIDUAL_MAJOR):
            raise InputError(f"{self.path}: not a PLINK .bed file, which starts with the bytes 6C 1B 01")
        self.samples, self._bim = read_fam(FieldFile.open(fam)), FieldFile.open(bim)

    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        p = 0
        for table in read_bim(self._bim):
            yield table, np.arange(p, p + len(table))
            p += len(table)
        self._check_size(p)
        self._check_padding(p)
        self._n_variants = p

    def _check_size(self, p: int) -> None:
        n, (_, bim, fam) = len(self.samples), self.paths
        n_rows, width = (p, n) if self.magic == VARIANT_MAJOR else (n, p)
        expected = len(self.magic) + n_rows * Encoding.CALLS.row_bytes(width)
        size = self.path.stat().st_size
        if size != expected:
            cause = "the .bed is truncated, or the files" if size < expected else "the files"
            raise InputError(
                f"{self.path} has {size:,} bytes, but the {p:,} variants of {bim} and the {n:,} samples "
                f"of {fam} take {expected:,}: {cause} do not belong together"
            )

    def _check_padding(self, p: int) -> None:
        """Up to three samples can go missing from a .fam without changing the size that it implies."""
        n = len(self.samples)
        if self.magic != VARIANT_MAJOR or not n % 4 or self._n_variants:
            return
        ends = (
            len(self.magic) - 1 + Encoding.CALLS.row_bytes(n) * np.linspace(1, p, _PADDINGS_SEEN, dtype=int)
        )
        with self.path.open("rb") as file:
            paddings = {os.pread(file.fileno(), 1, end)[0] >> 2 * (n % 4) for end in ends.tolist()}
        if len(paddings) > 1:
            log.warning(
                "%s seems to hold genotypes beyond the %d samples of %s. If a line of that file is lost, "
                "every sample below it has another's genotypes",
                *(self.path, n, self.paths[2]),
            )

    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows:
        if self.magic == INDIVIDUAL_MAJOR:
            return self._transpose(places, samples)
        n = len(self.samples)
        row_bytes = Encoding.CALLS.row_bytes(n)
        first, stop = (int(places.min()), int(places.max()) + 1) if len(places) else (0, 0)
        segment = FileSegment.open(self.bed, len(self.magic) + first * row_bytes, stop - first, row_bytes)
        return recode_rows(Rows.of(Encoding.CALLS, n, segment).take(places - first), samples)

    def _transpose(self, variants: np.ndarray, samples: np.ndarray | None) -> Rows:
        from bed_reader import open_bed

        n = len(self.samples)
        bed = open_bed(self.bed, iid_count=n, sid_count=self._n_variants, skip_format_check=True)

        def decode(span: slice) -> np.ndarray:
            copies = bed.read(np.s_[:, variants[span]], dtype="int8", order="F", num_threads=1).T
            return np.maximum(copies, -9, out=copies)

        # Each batch reads the whole file, so batches are large.
        return decode_rows(decode, (len(variants), n), samples, size=16 * batch_size(n))
