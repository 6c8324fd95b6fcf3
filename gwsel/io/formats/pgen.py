"""PLINK 2: .pgen, .pvar and .psam, read by pgenlib."""

import os
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.rows import Rows
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.plink1 import PlinkSource, read_bim, read_fam
from gwsel.io.formats.source import PROVISIONAL, Blocks, beside, existing, sample_table, variant_table
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding

_NOT_TRAITS = ("FID", "IID", "SID", "PAT", "MAT", "SEX")
_BED, _FIXED_CALLS, _VARIABLE, _SEPARATE_INDEX = 1, 2, 16, 32
_ALL, _LISTED = 2, 3
_SITES_IN_BLOCK = 1 << 16


def read_psam(file: FieldFile) -> pd.DataFrame:
    names = file.header("FID", "IID")
    if names is None:
        return read_fam(file)
    if len(names) != file.width:
        file.refuse(0, f"found {file.width} fields, but the header has {len(names)}")
    columns = _places(file, names, "IID") | {
        name: names.index(name) for name in ("FID", "SID", "SEX") if name in names
    }
    traits = [place for place, name in enumerate(names) if name not in _NOT_TRAITS]
    table = file.read(columns | ({"PHENO": traits[0]} if traits else {}))
    return sample_table(file.path, table.get("FID", ""), table.IID, *map(table.get, ("SEX", "PHENO", "SID")))


def read_pvar(file: FieldFile) -> Iterator[pd.DataFrame]:
    """REF is taken for the reference allele unless INFO marks it PR."""
    names = file.header("CHROM")
    if names is None:
        yield from read_bim(file)
        return
    marks = ["INFO"] if "INFO" in names and any(map(PROVISIONAL.match, file.comments)) else []
    columns = _places(file, names, "CHROM", "POS", "ID", "REF", "ALT", *marks)
    # INFO may hold spaces.
    for sites in map(pd.DataFrame, file.parts(columns, exact=False)):
        alt_index = np.ones(len(sites), np.int64)
        if any("," in alleles for alleles in sites.ALT.unique()):
            sites = sites.assign(ALT=sites.ALT.str.split(",")).explode("ALT")
            alt_index, sites = sites.groupby(level=0).cumcount().to_numpy() + 1, sites.reset_index(drop=True)
        is_ref = ~sites.INFO.str.contains("(?:^|;)PR(?:;|$)").to_numpy(bool) if marks else True
        yield variant_table(
            file.path, sites.CHROM, sites.ID, sites.ALT, sites.REF, sites.POS, alt_index, is_ref
        )


def _places(file: FieldFile, names: list[str], *required: str) -> dict[str, int]:
    for name in required:
        if name not in names:
            raise InputError(f"{file.path}: the header has no {name} column")
    return {name: names.index(name) for name in required}


@dataclass(frozen=True)
class PgenHeader:
    """What the header of a .pgen says, and pgenlib does not pass on.

    `layout` holds the width of the index in bits 0 to 5, and which REF alleles are provisional in 6 and 7.
    """

    path: Path
    mode: int
    n_sites: int
    layout: int

    @classmethod
    def read(cls, path: Path) -> "PgenHeader":
        """pgenlib refuses a faulty header, later."""
        with path.open("rb") as file:
            return cls(path, *struct.unpack("<2xBI4xB", file.read(12).ljust(12)))

    @property
    def has_only_calls(self) -> bool:
        """Dosages need record types that are a byte wide."""
        return self.mode in (_BED, _FIXED_CALLS) or (self.mode == _VARIABLE and self.layout & 15 < 4)

    def provisional(self) -> np.ndarray:
        """Whether REF is only a guess, as after a conversion from a .bed: one flag for all sites, or one for each."""
        if not _BED < self.mode < _SEPARATE_INDEX or (self.layout >> 6 == _LISTED and self.layout & 8):
            return np.array([True])
        if self.layout >> 6 != _LISTED:
            return np.array([self.layout >> 6 == _ALL])
        flags = b"".join(flags for _, _, flags in self._index())
        return np.unpackbits(np.frombuffer(flags or b"\1", np.uint8), bitorder="little").view(bool)

    def surplus(self) -> int:
        """The bytes after the last record. pgenlib looks for those only among records of one length."""
        if self.mode != _VARIABLE or self.layout & 8:
            return 0
        ((start, lengths, _),) = deque(self._index(), 1)
        digits = (
            np.frombuffer(lengths, np.uint8).reshape(-1, 1 + (self.layout & 3)).sum(axis=0, dtype=np.int64)
        )
        return self.path.stat().st_size - start - int(digits @ 256 ** np.arange(len(digits)))

    def _index(self) -> Iterator[tuple[int, bytes, bytes]]:
        """For each block of sites: where its records start, their lengths, and any flags of provisional alleles."""
        starts, is_indexed = range(0, self.n_sites, _SITES_IN_BLOCK), self.mode >= _VARIABLE
        with self.path.open("rb") as file:
            file.seek(12)
            offsets = [int.from_bytes(file.read(8 * is_indexed), "little") for _ in starts]
            for start, offset in zip(starts, offsets, strict=True):
                size = min(_SITES_IN_BLOCK, self.n_sites - start)
                # Record types come first, and numbers of alleles between the lengths and the flags.
                file.seek((size if self.layout & 4 else -(-size // 2)) * is_indexed, os.SEEK_CUR)
                lengths = file.read(size * (1 + (self.layout & 3)) * is_indexed)
                file.seek(size * (self.layout >> 4 & 3) * is_indexed, os.SEEK_CUR)
                yield offset, lengths, file.read(-(-size // 8) * (self.layout >> 6 == _LISTED))


class PgenSource(PlinkSource):
    """Each ALT allele of a site is the effect allele of one variant."""

    def __init__(self, prefix: Path) -> None:
        self.path = existing(beside(prefix, ".pgen"))
        pvar = existing(*(beside(prefix, suffix) for suffix in (".pvar", ".pvar.zst", ".bim")))
        psam = existing(beside(prefix, ".psam"), beside(prefix, ".fam"))
        self.paths = [self.path, pvar, psam, *filter(Path.exists, [beside(prefix, ".pgen.pgi")])]
        self._pgenlib = import_optional("pgenlib", "pgen")
        self.samples, self._pvar = read_psam(FieldFile.open(psam)), FieldFile.open(pvar)
        self.declared = ChromosomeSet.of_header(self._pvar.comments)
        self._header = PgenHeader.read(self.path)
        # A reader holds the file open, and takes as long to make as the file has variants.
        self._idle_readers: list[Any] = []

    @property
    def encoding(self) -> Encoding:
        return Encoding.CALLS if self._header.has_only_calls else Encoding.DOSAGES

    @property
    def stores_calls(self) -> bool:
        return self.encoding is Encoding.DOSAGES

    def _list(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        n_sites, later_alts, provisional = 0, [], self._header.provisional()
        for table in read_pvar(self._pvar):
            is_first = table.ALT_INDEX.to_numpy() == 1
            sites = n_sites + np.cumsum(is_first) - 1
            yield table.assign(REF=table.REF.mask(provisional.take(sites, mode="clip"), "")), sites
            n_sites = int(sites[-1]) + 1
            later_alts.append(sites[~is_first])
        self._n_sites, self._allele_offsets = n_sites, None
        if len(extra := np.concatenate(later_alts)):
            n_alleles = 2 + np.bincount(extra, minlength=n_sites)
            self._allele_offsets = np.cumsum(np.append(0, n_alleles)).astype(np.uintp)
        self._check_end()

    def _check_end(self) -> None:
        try:
            with self._reader() as reader:
                reader.read_dosages(self._n_sites - 1, np.empty(len(self.samples), np.float32))
        except RuntimeError as error:
            _, pvar, psam, *_ = self.paths
            raise InputError(
                f"{self.path} is truncated, or does not hold the {self._n_sites:,} variants of {pvar} and the "
                f"{len(self.samples):,} samples of {psam} (pgenlib: {' '.join(str(error).split())})"
            ) from None
        if (surplus := self._header.surplus()) > 0:
            raise InputError(
                f"{self.path} has {surplus:,} bytes after the {self._n_sites:,} variants that its header declares; "
                "give --pfile the files themselves, or join them with plink2 --pmerge-list and not with cat"
            )

    def _reader(self) -> Any:
        return self._pgenlib.PgenReader(
            os.fsencode(self.path), len(self.samples), self._n_sites, allele_idx_offsets=self._allele_offsets
        )

    @contextmanager
    def _closing_readers(self) -> Iterator[None]:
        try:
            yield
        finally:
            # Another thread's read may take the last one first.
            with suppress(IndexError):
                while True:
                    self._idle_readers.pop().close()

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None, calls: bool = False) -> Rows:
        with self._closing_readers():
            return super().read(variants, samples, calls)

    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        with self._closing_readers():
            yield from super().blocks(size, samples, start)

    def _read(
        self, places: np.ndarray, alt_index: np.ndarray, samples: np.ndarray | None, calls: bool
    ) -> Rows:
        n, dosages = len(self.samples), self.encoding is Encoding.DOSAGES and not calls

        def decode(span: slice) -> np.ndarray:
            sites, alleles = places[span].astype(np.uint32), alt_index[span]
            try:
                reader = self._idle_readers.pop()
            except IndexError:
                reader = self._reader()
            read = reader.read_dosages_list if dosages else reader.read_list
            copies = np.empty((len(sites), n + -n % 4), np.float32 if dosages else np.int8)
            copies[:, n:] = 0
            try:
                read(sites, copies)
                for row in np.flatnonzero(alleles > 1):
                    read(sites[row : row + 1], copies[row : row + 1], alleles[row])
            except RuntimeError as error:
                first, last = sites[[0, -1]] + 1
                raise InputError(f"{self.path}: cannot read variants {first} to {last} ({error})") from None
            finally:
                self._idle_readers.append(reader)
            return copies

        return decode_rows(decode, (len(places), n), samples)
