"""PLINK 1: .bed, .bim and .fam."""

from pathlib import Path

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, decode_rows, recode_rows
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import FileSegment
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.source import GenotypeSource, beside, existing, sample_table, variant_table
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources

VARIANT_MAJOR = b"\x6c\x1b\x01"
INDIVIDUAL_MAJOR = b"\x6c\x1b\x00"


def read_fam(file: FieldFile) -> pd.DataFrame:
    columns = {"FID": 0, "IID": 1, "SEX": 4} | ({"PHENO": 5} if file.width != 5 else {})
    table = file.read(columns)
    return sample_table(file.path, table.FID, table.IID, table.SEX, table.get("PHENO"))


def read_bim(file: FieldFile) -> pd.DataFrame:
    # The position in centimorgans may be left out.
    position = 2 if file.width == 5 else 3
    columns = {"CHROM": 0, "ID": 1, "POS": position, "A1": position + 1, "A2": position + 2}
    table = file.read(columns, whole="POS")
    return variant_table(file.path, table.CHROM, table.ID, table.A1, table.A2, table.POS)


class Plink1Source(GenotypeSource):
    """The effect allele is column 5 of the .bim."""

    encoding = Encoding.CALLS

    def __init__(self, prefix: Path) -> None:
        self.path, bim, fam = (existing(beside(prefix, suffix)) for suffix in (".bed", ".bim", ".fam"))
        self.paths = [self.path, bim, fam]
        with self.path.open("rb") as file:
            self.magic = file.read(len(VARIANT_MAJOR))
        if self.magic not in (VARIANT_MAJOR, INDIVIDUAL_MAJOR):
            raise InputError(f"{self.path}: not a PLINK .bed file, which starts with the bytes 6C 1B 01")
        self.samples = read_fam(FieldFile.open(fam))
        self.variants = read_bim(FieldFile.open(bim))
        self._check_size(bim, fam)

    def _check_size(self, bim: Path, fam: Path) -> None:
        n, p = len(self.samples), len(self.variants)
        n_rows, width = (p, n) if self.magic == VARIANT_MAJOR else (n, p)
        expected = len(self.magic) + n_rows * Encoding.CALLS.row_bytes(width)
        size = self.path.stat().st_size
        if size != expected:
            cause = "the .bed is truncated, or the files" if size < expected else "the files"
            raise InputError(
                f"{self.path} has {size:,} bytes, but the {p:,} variants of {bim} and the {n:,} samples "
                f"of {fam} take {expected:,}: {cause} do not belong together"
            )

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None = None) -> Rows:
        if self.magic == INDIVIDUAL_MAJOR:
            return self._transpose(variants, resources, samples)
        n = len(self.samples)
        segment = FileSegment.open(
            self.path, len(self.magic), len(self.variants), Encoding.CALLS.row_bytes(n)
        )
        return recode_rows(Rows.of(Encoding.CALLS, n, segment).take(variants), resources, samples)

    def _transpose(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None) -> Rows:
        from bed_reader import open_bed

        n = len(self.samples)
        bed = open_bed(self.path, iid_count=n, sid_count=len(self.variants), skip_format_check=True)

        def decode(span: slice) -> np.ndarray:
            copies = bed.read(np.s_[:, variants[span]], dtype="int8", order="F", num_threads=1).T
            return np.maximum(copies, -9, out=copies)

        # Each batch reads the whole file, so batches are large.
        return decode_rows(decode, (len(variants), n), resources, samples, size=16 * batch_size(n))
