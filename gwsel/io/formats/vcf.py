"""VCF, bgzipped VCF and BCF, read by cyvcf2."""

import gzip
import io
import itertools
import logging
import sys
import zlib
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.genotypes.encode import (
    batch_size,
    batches,
    decode_rows,
    encode_batch,
    join_rows,
    no_rows,
    recode_rows,
)
from gwsel.genotypes.rows import Rows, with_share
from gwsel.genotypes.segments import FileSegment, Spool
from gwsel.genotypes.store import Store
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, ChromosomeSet
from gwsel.io.formats.bgen import genotype_copies
from gwsel.io.formats.source import (
    LISTED_AT_ONCE,
    PROVISIONAL,
    Blocks,
    GenotypeSource,
    existing,
    join_tables,
    sample_table,
    table_of_rows,
)
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding

log = logging.getLogger(__name__)

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
# How cyvcf2 marks a missing allele and the absent second allele of a haploid, and htslib an absent number.
_MISSING, _ABSENT, _ABSENT_NUMBER = -1, -2, 0x7F800002
# Probabilities and haploid dosages are written with few digits.
_ABOUT_ONE = 1.01
_SECOND_HEADER = "is a header line; give --vcf the files themselves, or join them with bcftools concat"
_OR_CALLS = "--vcf-field GT reads the calls"
_NO_DOSAGES = np.empty((0, 0), np.float32)


class _Store:
    """Rows of unknown number, in a temporary file for calls and one for fine dosages, which a read rounds."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self.segments: dict[Encoding, FileSegment] = {}
        self.encodings = bytearray()

    def append(self, fine: np.ndarray) -> None:
        has_remainders = (fine.astype(np.uint8) != kernels.recode.NO_REST).any()
        calls = None if has_remainders else encode_batch(fine, self.n_samples, Encoding.CALLS)
        encoding, rows = (Encoding.DOSAGES, fine.view(np.uint8)) if calls is None else (Encoding.CALLS, calls)
        if encoding not in self.segments:
            self.segments[encoding] = FileSegment.temporary(0, rows.shape[1])
        segment = self.segments[encoding]
        segment.write(segment.n_rows, rows)
        segment.n_rows += len(rows)
        self.encodings += bytes([encoding]) * len(rows)

    def read(self, variants: np.ndarray, samples: np.ndarray | None) -> Rows:
        encodings, parts, places = np.frombuffer(self.encodings, np.uint8), [], []
        for encoding in self.segments:
            stored = encodings == encoding
            if len(wanted := np.flatnonzero(stored[variants])):
                with with_share(len(wanted), len(variants)):
                    parts.append(self._rows(encoding, np.cumsum(stored)[variants[wanted]] - 1, samples))
                places.append(wanted)
        if not parts:
            return no_rows(self.n_samples if samples is None else len(samples))
        return join_rows(parts).take(np.argsort(np.concatenate(places)))

    def _rows(self, encoding: Encoding, index: np.ndarray, samples: np.ndarray | None) -> Rows:
        if encoding is Encoding.CALLS:
            return recode_rows(
                Rows.of(encoding, self.n_samples, self.segments[encoding]).take(index), samples
            )
        store, shape = Store([self.segments[encoding]]), (len(index), self.n_samples)
        return decode_rows(lambda span: store.copy(index[span]).view(np.uint16), shape, samples)


class VcfSource(GenotypeSource):
    """Each ALT allele of a site is the effect allele of one variant.

    Listing the variants takes a full read, so the genotypes are encoded during it, and kept: in `spool`, if
    the file is one of several.
    """

    def __init__(self, path: Path, field: str, spool: Spool | None = None) -> None:
        self.path, self.paths, self.field, self.spool = existing(path), [path], field, spool
        self._check_complete()
        with closing(self._open()) as vcf:
            self.samples = sample_table(path, "", vcf.samples)
        header = self._header()
        self.declared = ChromosomeSet.of_header(header)
        self._marks_provisional = any(map(PROVISIONAL.match, header))
        # Not a cached_property, whose lock in Python 3.11 would stop several files being read at once.
        self._decoded: tuple[pd.DataFrame, _Store] | None = None

    def listing(self) -> pd.DataFrame:
        return self._decode()[0]

    @property
    def encoding(self) -> Encoding:
        return min(self._decode()[1].segments, default=Encoding.CALLS)

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None, calls: bool = False) -> Rows:
        return self._decode()[1].read(variants, samples)

    def blocks(self, size: int, samples: np.ndarray | None, start: int) -> Blocks:
        def read(dosages: np.ndarray, chosen: np.ndarray, calls: bool = False) -> Rows:
            shape = len(chosen), len(self.samples)
            return decode_rows(lambda span: dosages[chosen[span]], shape, samples)

        for table, dosages in self._parts(size, start):
            table.index, start = pd.RangeIndex(start, start + len(table)), start + len(table)
            if len(table):
                yield table, partial(read, dosages)

    def _check_complete(self) -> None:
        """htslib only warns of a bgzipped file that stops between two blocks."""
        with self.path.open("rb") as file:
            start = file.read(len(_BGZF_END))
            file.seek(-len(start), 2)
            if start[:4] == _BGZF_END[:4] and start[12:14] == b"BC" and file.read() != _BGZF_END:
                raise InputError(f"{self.path} is truncated: it lacks the marker that ends a bgzipped file")

    def _header(self) -> list[str]:
        """The lines before #CHROM, as text. htslib drops a ##chrSet line, whose form it does not know."""
        with self.path.open("rb") as file:
            is_compressed = file.read(2) == _BGZF_END[:2]
        try:
            with gzip.open(self.path) if is_compressed else self.path.open("rb") as file:
                lines = list(itertools.takewhile(lambda line: not line.startswith(b"#CHROM"), file))
                self._check_width(file, lines[0])
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self.path} is truncated or damaged") from None
        return [line.decode(errors="replace") for line in lines]

    def _check_width(self, file: io.BufferedIOBase, start: bytes) -> None:
        """htslib drops the samples of a record beyond those of the header, so a lost name would shift the others."""
        if start.startswith(b"BCF"):
            # The header's length is in bytes 5 to 8 of the file, and a record's samples in its bytes 28 to 30.
            file.seek(0)
            file.seek(9 + int.from_bytes(file.read(9)[5:], "little") + 28)
            count = int.from_bytes(file.read(3), "little")
        else:
            count = len(file.readline().rstrip().split(b"\t")[9:])
        if count and count != len(self.samples):
            raise InputError(
                f"{self.path}: the first record has {count:,} samples, but the header names {len(self.samples):,}"
            )

    def _open(self) -> Any:
        cyvcf2 = import_optional("cyvcf2", "vcf")
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        try:
            return cyvcf2.VCF(str(self.path.absolute()))
        # cyvcf2 raises plain exceptions.
        except Exception:
            raise InputError(
                f"{self.path}: not a VCF or BCF file, or its header is damaged or repeats a sample name"
            ) from None

    def _decode(self) -> tuple[pd.DataFrame, _Store]:
        if self._decoded is None:
            log.info("Decoding %s", self.path)
            store, tables, size = _Store(len(self.samples)), [], batch_size(len(self.samples))
            for table, dosages in self._parts(min(4 * size, LISTED_AT_ONCE), 0):
                tables.append(table)
                for span in batches(slice(0, len(table)), size):
                    store.append(dosages[span])
            if self.spool:
                store.segments = {
                    encoding: self.spool.take_in(own) for encoding, own in store.segments.items()
                }
            self._decoded = join_tables(tables), store
        return self._decoded

    def _parts(self, size: int, start: int) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """From variant `start` on, those up to each multiple of `size`, and their fine dosages.

        The last part may be empty. The next part overwrites the dosages.
        """
        species, n_variants, count = self.declared or ALL_NUMBERS_AUTOSOMES, 0, size - start % size
        rows, is_x = list[Any](), cache(self._is_x)
        dosages = np.empty((size, len(self.samples)), np.uint16)
        for record in self._records():
            alts = record.ALT or ["."]
            n_skipped, n_variants = max(0, start - n_variants), n_variants + len(alts)
            if n_variants <= start:
                continue
            if (stop := len(rows) + len(alts)) > len(dosages):
                dosages = np.resize(dosages, (stop, dosages.shape[1]))
            own = dosages[len(rows) : stop]
            try:
                called = record_dosages(record, self.field, species, own)
            except RecordError as error:
                raise InputError(f"{self.path}, at {record.CHROM}:{record.POS}: {error}") from None
            if is_x(record.CHROM):
                self._note_ploidy((called[:, 0] >= 0) & (called[:, 1] == _ABSENT), called[:, 1] >= 0)
            if n_skipped:
                own[:-n_skipped] = own[n_skipped:]
            chromosome, name, other = sys.intern(record.CHROM), record.ID or ".", sys.intern(record.REF)
            is_ref = not (self._marks_provisional and record.INFO.get("PR"))
            for number, alt in enumerate(alts[n_skipped:], n_skipped + 1):
                rows.append((chromosome, name, sys.intern(alt), other, record.POS, number, is_ref))
            while len(rows) >= count:
                yield table_of_rows(self.path, rows[:count]), dosages[:count]
                dosages[: len(rows) - count] = dosages[count : len(rows)]
                rows, count = rows[count:], size
        yield table_of_rows(self.path, rows), dosages[: len(rows)]

    def _records(self) -> Iterator[Any]:
        place, cause = "the first record", "is malformed or cut short"
        with closing(self._open()) as vcf:
            try:
                for record in vcf:
                    # htslib makes a record of any line without a tab, and crashes if its alleles are asked for.
                    if record.end or record.start:
                        place = f"the record after {record.CHROM}:{record.POS}"
                        yield record
                    elif record.CHROM.strip():
                        cause = _SECOND_HEADER if record.CHROM.startswith("#") else cause
                        raise RecordError
            except Exception:
                raise InputError(f"{self.path}: {place} {cause}") from None


class RecordError(Exception):
    """What is wrong with a record. The reader adds which record it is."""


def record_dosages(record: Any, field: str, species: ChromosomeSet, out: np.ndarray) -> np.ndarray:
    """`out` (ALT alleles, n) gets fine dosages, with haploids doubled. A sample without a dosage has its call.

    Returns the calls, as `count_alleles` takes them.
    """
    fields, n_alts, n = record.FORMAT, len(record.ALT), out.shape[1]
    called = _calls(record) if "GT" in fields else np.full((n, 2), _MISSING, np.int16)
    copies = _imputed(record, fields, called, species) if field == "DS" and n_alts else None
    if copies is None:
        if "GT" not in fields and n_alts:
            raise RecordError(f"there is no {'GT' if field == 'GT' else 'GT or DS, HDS or GP'} field")
        copies = _NO_DOSAGES
    highest, is_valid = kernels.recode.count_alleles(called, np.ascontiguousarray(copies, np.float32), out)
    if highest > n_alts:
        raise RecordError("a genotype names an allele that ALT does not list")
    if not is_valid:
        name = "DS" if "DS" in fields else "HDS or GP"
        raise RecordError(f"a {name} value is below 0, or above the sample's number of chromosomes")
    return called


def _calls(record: Any) -> np.ndarray:
    # The last column is the phase.
    called = record.genotype.array()
    if called.shape[1] > 3:
        raise RecordError("a genotype has more than two alleles")
    if called.shape[1] == 2:
        called[:, 1] = _ABSENT
    return called


def _imputed(record: Any, fields: list[str], called: np.ndarray, species: ChromosomeSet) -> np.ndarray | None:
    """(ALT alleles, n) copies from 0 to 2, or NaN; None if the record has only calls."""
    # DS does not show who is haploid. GT does, and so do the other two.
    if "DS" in fields and ("GT" in fields or not {"HDS", "GP"} & set(fields)):
        return _from_ds(record, called, species)
    if "HDS" in fields:
        return _from_hds(record)
    return _from_gp(record) if "GP" in fields else None


def _numbers(record: Any, name: str) -> np.ndarray:
    values = record.format(name)
    if values is None or values.dtype != np.float32:
        raise RecordError(f"the header does not declare {name} as a Float; {_OR_CALLS}")
    return values


def _unknown(record: Any, values: np.ndarray, need: str) -> np.ndarray:
    """A field may have too few values only if all are missing."""
    if not np.isnan(values).all():
        raise RecordError(f"{need}; {_OR_CALLS}")
    return np.full((len(record.ALT), len(values)), np.nan, np.float32)


def _from_ds(record: Any, called: np.ndarray, species: ChromosomeSet) -> np.ndarray:
    dosages = _numbers(record, "DS")
    if dosages.shape[1] != len(record.ALT):
        return _unknown(record, dosages, "DS needs one value for each ALT allele")
    single = called[:, 1] == _ABSENT
    if single.any():
        haploid = single & (called[:, 0] != _MISSING)
        # A lone dot is a haploid without a call, but some programs write it for a diploid too.
        is_possible = haploid.any() or species.is_haploid or species.name(record.CHROM) in ("X", "Y", "MT")
        if is_possible and not (dosages[single & ~haploid] > _ABOUT_ONE).any():
            haploid = single
        dosages[haploid] *= 2
    return dosages.T


def _from_hds(record: Any) -> np.ndarray:
    haplotypes = _numbers(record, "HDS")
    if len(record.ALT) > 1 or haplotypes.shape[1] > 2:
        return _unknown(record, haplotypes, "HDS needs a site with one ALT allele, and at most two values")
    first, last = haplotypes[:, 0], haplotypes[:, -1]
    return (first + np.where(last.view(np.uint32) == _ABSENT_NUMBER, first, last))[None]


def _from_gp(record: Any) -> np.ndarray | None:
    stored, n_alleles = _numbers(record, "GP"), len(record.ALT) + 1
    # Callers of sequence data write GP on the Phred scale, beside the call that they made from it.
    if (stored > _ABOUT_ONE).any():
        if "GT" not in record.FORMAT:
            raise RecordError("GP must hold probabilities, from 0 to 1")
        return None
    diploid = np.array([genotype_copies(n_alleles, allele) for allele in range(1, n_alleles)])
    if stored.shape[1] not in (n_alleles, diploid.shape[1]):
        return _unknown(record, stored, "GP needs one value for each genotype")
    absent = stored.view(np.uint32) == _ABSENT_NUMBER
    probabilities = np.where(absent, np.float32(0), stored).T
    copies = 2 * probabilities[1:n_alleles]
    if len(probabilities) > n_alleles:
        copies = np.where(absent[:, n_alleles], copies, diploid @ probabilities)
    with np.errstate(invalid="ignore"):
        return copies / probabilities.sum(axis=0)
