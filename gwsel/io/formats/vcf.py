"""VCF, bgzipped VCF and BCF, read by cyvcf2."""

import gzip
import itertools
import logging
import sys
import zlib
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, ChromosomeSet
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
from gwsel.io.formats.vcf_records import RecordError, record_dosages
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding

log = logging.getLogger(__name__)

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class _Store:
    """Rows of unknown number, in a temporary file for each encoding that occurs."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self.segments: dict[Encoding, FileSegment] = {}
        self.encodings = bytearray()

    def append(self, dosages: np.ndarray) -> None:
        calls = encode_batch(dosages, self.n_samples, Encoding.CALLS)
        encoding, rows = (Encoding.DOSAGES, dosages) if calls is None else (Encoding.CALLS, calls)
        if encoding not in self.segments:
            self.segments[encoding] = FileSegment.temporary(0, rows.shape[1])
        segment = self.segments[encoding]
        segment.write(segment.n_rows, rows)
        segment.n_rows += len(rows)
        self.encodings += bytes([encoding]) * len(rows)

    def read(self, variants: np.ndarray, samples: np.ndarray | None) -> Rows:
        encodings, parts, places = np.frombuffer(self.encodings, np.uint8), [], []
        for encoding, segment in self.segments.items():
            stored = encodings == encoding
            if len(wanted := np.flatnonzero(stored[variants])):
                rows = Rows.of(encoding, self.n_samples, segment).take(
                    np.cumsum(stored)[variants[wanted]] - 1
                )
                with with_share(len(rows), len(variants)):
                    parts.append(recode_rows(rows, samples))
                places.append(wanted)
        if not parts:
            return no_rows(self.n_samples if samples is None else len(samples))
        return join_rows(parts).take(np.argsort(np.concatenate(places)))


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
                lines = itertools.takewhile(lambda line: not line.startswith(b"#CHROM"), file)
                return [line.decode(errors="replace") for line in lines]
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self.path} is truncated or damaged") from None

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
        """From variant `start` on, those up to each multiple of `size`, and their DOSAGES.

        The last part may be empty. The next part overwrites the dosages.
        """
        species, n_variants, count = self.declared or ALL_NUMBERS_AUTOSOMES, 0, size - start % size
        rows: list[Any] = []
        dosages = np.empty((size, len(self.samples)), np.uint8)
        for record in self._records():
            alts = record.ALT or ["."]
            n_skipped, n_variants = max(0, start - n_variants), n_variants + len(alts)
            if n_variants <= start:
                continue
            if (stop := len(rows) + len(alts)) > len(dosages):
                dosages = np.resize(dosages, (stop, dosages.shape[1]))
            own = dosages[len(rows) : stop]
            try:
                record_dosages(record, self.field, species, own)
            except RecordError as error:
                raise InputError(f"{self.path}, at {record.CHROM}:{record.POS}: {error}") from None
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
        with closing(self._open()) as vcf:
            place = "the first record"
            try:
                for record in vcf:
                    place = f"the record after {record.CHROM}:{record.POS}"
                    yield record
            except Exception:
                raise InputError(f"{self.path}: {place} is malformed or cut short") from None
