"""PLINK 2: .pgen, .pvar and .psam, read by pgenlib."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, decode_rows
from gwsel.genotypes.rows import Rows
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.plink1 import read_bim, read_fam
from gwsel.io.formats.source import GenotypeSource, beside, existing, sample_table, variant_table
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources

_NOT_TRAITS = ("FID", "IID", "SID", "PAT", "MAT", "SEX")


def read_psam(file: FieldFile) -> pd.DataFrame:
    names = file.header("FID", "IID")
    if names is None:
        return read_fam(file)
    if len(names) != file.width:
        file.refuse(0, f"found {file.width} fields, but the header has {len(names)}")
    columns = _places(file, names, "IID") | {
        name: names.index(name) for name in ("FID", "SEX") if name in names
    }
    traits = [place for place, name in enumerate(names) if name not in _NOT_TRAITS]
    table = file.read(columns | ({"PHENO": traits[0]} if traits else {}))
    return sample_table(file.path, table.get("FID", ""), table.IID, table.get("SEX"), table.get("PHENO"))


def read_pvar(file: FieldFile, trusted: bool) -> pd.DataFrame:
    """One row a site: EFFECT_ALLELE may list several alleles."""
    names = file.header("CHROM")
    if names is None:
        return read_bim(file)
    # INFO may hold spaces.
    table = file.read(_places(file, names, "CHROM", "POS", "ID", "REF", "ALT"), whole="POS", exact=False)
    return variant_table(file.path, table.CHROM, table.ID, table.ALT, table.REF, table.POS, 1, trusted)


def _places(file: FieldFile, names: list[str], *required: str) -> dict[str, int]:
    for name in required:
        if name not in names:
            raise InputError(f"{file.path}: the header has no {name} column")
    return {name: names.index(name) for name in required}


class PgenSource(GenotypeSource):
    """Each ALT allele of a site is the effect allele of one variant."""

    def __init__(self, prefix: Path) -> None:
        self.path = existing(beside(prefix, ".pgen"))
        pvar = existing(*(beside(prefix, suffix) for suffix in (".pvar", ".pvar.zst", ".bim")))
        psam = existing(beside(prefix, ".psam"), beside(prefix, ".fam"))
        self._pgenlib = import_optional("pgenlib", "pgen")
        self.samples = read_psam(FieldFile.open(psam))
        self.paths, file = [self.path, pvar, psam], FieldFile.open(pvar)
        self.declared = ChromosomeSet.of_header(file.comments)
        with self.path.open("rb") as pgen:
            header = pgen.read(12).ljust(12)
        self.variants = sites = read_pvar(file, header[2] != 1 and header[11] >> 6 < 2)
        n_alts = np.array([alts.count(",") + 1 for alts in sites.EFFECT_ALLELE.tolist()])
        self._n_sites = len(sites)
        self._site = np.repeat(np.arange(len(sites), dtype=np.uint32), n_alts)
        self._allele = np.arange(len(self._site)) - np.repeat(np.cumsum(n_alts) - n_alts, n_alts) + 1
        self._allele_offsets = None
        if len(self._site) > len(sites):
            self._allele_offsets = np.cumsum(np.append(0, n_alts + 1)).astype(np.uintp)
            split = sites.assign(EFFECT_ALLELE=sites.EFFECT_ALLELE.str.split(","))
            self.variants = split.explode("EFFECT_ALLELE", ignore_index=True).astype({"EFFECT_ALLELE": str})
            self.variants["ALT_INDEX"] = self._allele.astype(np.uint16)
        try:
            # Reading the last site finds a truncated file now.
            with self._reader() as reader:
                reader.read_dosages(len(sites) - 1, np.empty(len(self.samples), np.float32))
        except RuntimeError as error:
            raise InputError(
                f"{self.path} is truncated, or does not hold the {len(sites):,} variants of {pvar} and the "
                f"{len(self.samples):,} samples of {psam} (pgenlib: {' '.join(str(error).split())})"
            ) from None

    def _reader(self) -> Any:
        return self._pgenlib.PgenReader(
            os.fsencode(self.path), len(self.samples), self._n_sites, allele_idx_offsets=self._allele_offsets
        )

    @property
    def encoding(self) -> Encoding:
        """pgenlib does not say, and reads calls several times faster as such; two bytes of the header do.

        Modes 1 and 2 store only calls. So does mode 16 unless its record types are a byte wide.
        """
        with self.path.open("rb") as file:
            header = file.read(12)
        only_calls = header[2] in (1, 2) or (header[2] == 16 and header[11] & 15 < 4)
        return Encoding.CALLS if only_calls else Encoding.DOSAGES

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None = None) -> Rows:
        n = len(self.samples)
        sites, alleles = self._site[variants], self._allele[variants]
        dosages = self.encoding is Encoding.DOSAGES
        local = threading.local()

        def decode(span: slice) -> np.ndarray:
            if not hasattr(local, "reader"):
                local.reader = self._reader()
                local.copies = np.zeros((batch_size(n), n + -n % 4), np.float32 if dosages else np.int8)
            read = local.reader.read_dosages_list if dosages else local.reader.read_list
            copies = local.copies[: span.stop - span.start]
            try:
                read(sites[span], copies)
                for row in np.flatnonzero(alleles[span] > 1):
                    read(sites[span][row : row + 1], copies[row : row + 1], alleles[span][row])
            except RuntimeError as error:
                first, last = sites[span][[0, -1]] + 1
                raise InputError(f"{self.path}: cannot read variants {first} to {last} ({error})") from None
            return copies

        return decode_rows(decode, (len(variants), n), resources, samples)
