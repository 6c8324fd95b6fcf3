"""VCF, bgzipped VCF and BCF."""

import io
import itertools
import logging
import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.caching import cached_property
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
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, HUMAN, ChromosomeSet
from gwsel.io.formats import tabix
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
from gwsel.io.formats.vcf_records import (
    MALFORMED,
    Binary,
    Line,
    Malformed,
    Record,
    RecordError,
    record_dosages,
)
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import ABSENT, Encoding
from gwsel.runtime.resources import granted, parallel

log = logging.getLogger(__name__)

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
# The threads decode about so many bytes of a VCF's lines together.
_TEXT_BYTES = 2 << 20
# With fewer samples, most of a record's time is Python's.
_THREADED_SAMPLES = 8192


@dataclass(frozen=True)
class _Region:
    """The positions `first` to `last` of a human `chromosome`, and the `index` that leads there."""

    index: Path
    chromosome: str
    first: int
    last: float

    @cached_property
    def starts(self) -> list[tuple[str, int]]:
        """Each spelling of the chromosome in a VCF, and a virtual offset that its positions all follow."""
        found = tabix.starts(self.index, self.first).items()
        return sorted((each for each in found if HUMAN.name(each[0]) == self.chromosome), key=itemgetter(1))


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
        with self._bytes() as file:
            header = self._header(file)
        if self._is_binary:
            import_optional("cyvcf2", "vcf")
        self.declared = ChromosomeSet.of_header(header)
        self._marks_provisional = any(map(PROVISIONAL.match, header))
        self._region: _Region | None = None

    def narrow(self, chromosome: str, first: int, last: float) -> bool:
        if "_decoded" in vars(self) or not (index := tabix.index_of(self.path, self._is_binary)):
            return False
        # In a region htslib finds no record at position 0, and cyvcf2 knows a BCF only by its name.
        if self._is_binary and (first < 1 or self.path.suffix != ".bcf"):
            return False
        self._region = _Region(index, chromosome, first, last)
        # With another file's index it finds none at all, and does not say so.
        if self._is_binary and (starts := tabix.starts(index, np.inf)):
            number, offset = starts.popitem()
            with self._bytes(offset=offset) as file:
                if file.read(12)[8:] != int(number).to_bytes(4, "little"):
                    raise self._wrong_index()
        return True

    def _wrong_index(self) -> InputError:
        return InputError(
            f"{tabix.index_of(self.path, self._is_binary)} is not the index of {self.path}; make it anew"
        )

    def listing(self) -> pd.DataFrame:
        return self._decoded[0]

    @property
    def encoding(self) -> Encoding:
        return min(self._decoded[1].segments, default=Encoding.CALLS)

    def read(self, variants: np.ndarray, samples: np.ndarray | None = None, calls: bool = False) -> Rows:
        return self._decoded[1].read(variants, samples)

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

    @contextmanager
    def _bytes(self, threads: int = 0, offset: int = 0) -> Iterator[io.BufferedIOBase]:
        """The file from a virtual `offset` on, inflated: by so many further `threads`, or by this one."""
        with io.BufferedReader(io.FileIO(self.path), 1 << 18) as file:
            file.seek(offset >> 16)
            if file.peek(2)[:2] != _BGZF_END[:2]:
                yield file
                return
            gzip = import_optional("isal.igzip_threaded", "vcf")
            try:
                with gzip.open(file, threads=threads, block_size=1 << 18) as inflated:
                    inflated.read(offset & 0xFFFF)
                    yield inflated
            except (EOFError, gzip.isal_zlib.error, gzip.igzip.BadGzipFile):
                raise InputError(f"{self.path} is truncated or damaged") from None

    def _header(self, file: io.BufferedIOBase) -> list[str]:
        """Find the samples, and give the lines before theirs."""
        start = file.read(9)
        self._is_binary, text = start.startswith(b"BCF"), file if start == b"##filefor" else io.BytesIO()
        if self._is_binary:
            text = io.BytesIO(file.read(int.from_bytes(start[5:], "little")))
        lines: list[str] = []
        for line in text:
            if not line.startswith(b"##") and lines and line.strip():
                names = line.decode(errors="replace").rstrip().split("\t")
                if names[0] == "#CHROM" and len(names) >= 8 and all(names):
                    self.samples = sample_table(self.path, "", names[9:])
                    self._check_width(file)
                    return lines
                break
            lines.append(line.decode(errors="replace"))
        raise InputError(f"{self.path}: not a VCF or BCF file, or its header is damaged")

    def _check_width(self, file: io.BufferedIOBase) -> None:
        """A lost name would shift the others. A BCF has the count in bytes 28 to 30 of each record."""
        if self._is_binary:
            count = int.from_bytes(file.read(31)[28:], "little")
        else:
            count = len(file.readline().rstrip().split(b"\t")[9:])
        if count and count != len(self.samples):
            raise InputError(
                f"{self.path}: the first record has {count:,} samples, but the header names {len(self.samples):,}"
            )

    @cached_property
    def _decoded(self) -> tuple[pd.DataFrame, _Store]:
        log.info("Decoding %s", self.path)
        store, tables, size = _Store(len(self.samples)), [], batch_size(len(self.samples))
        for table, dosages in self._parts(min(4 * size, LISTED_AT_ONCE), 0):
            tables.append(table)
            for span in batches(slice(0, len(table)), size):
                store.append(dosages[span])
        if self.spool:
            store.segments = {encoding: self.spool.take_in(own) for encoding, own in store.segments.items()}
        return join_tables(tables), store

    def _parts(self, size: int, start: int) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """From variant `start` on, those up to each multiple of `size`, and their fine dosages.

        The last part may be empty. The next part overwrites the dosages.
        """
        count, rows, is_x = size - start % size, list[Any](), cache(self._is_x)
        dosages = np.empty((size, len(self.samples)), np.uint16)
        for record, n_skipped, own, called in self._dosages(start):
            if is_x(record.chromosome):
                self._note_ploidy((called[:, 0] >= 0) & (called[:, 1] == ABSENT), called[:, 1] >= 0)
            if (stop := len(rows) + len(own) - n_skipped) > len(dosages):
                dosages = np.resize(dosages, (stop, dosages.shape[1]))
            dosages[len(rows) : stop] = own[n_skipped:]
            chromosome, other = sys.intern(record.chromosome), sys.intern(record.ref)
            is_ref = not (self._marks_provisional and record.has_pr)
            for number, alt in enumerate((record.alts or ["."])[n_skipped:], n_skipped + 1):
                rows.append(
                    (chromosome, record.name, sys.intern(alt), other, record.position, number, is_ref)
                )
            while len(rows) >= count:
                yield table_of_rows(self.path, rows[:count]), dosages[:count]
                dosages[: len(rows) - count] = dosages[count : len(rows)]
                rows, count = rows[count:], size
        yield table_of_rows(self.path, rows), dosages[: len(rows)]

    def _dosages(self, start: int) -> Iterator[tuple[Record, int, np.ndarray, np.ndarray]]:
        """The records from variant `start` on, each with its variants before that, its dosages and its calls."""
        species, n_samples = self.declared or ALL_NUMBERS_AUTOSOMES, len(self.samples)

        def decode(record: Record) -> tuple[np.ndarray, np.ndarray] | RecordError:
            own = np.empty((len(record.alts) or 1, n_samples), np.uint16)
            try:
                return own, record_dosages(record, self.field, species, own)
            except RecordError as error:
                return error

        n_variants, place, last = 0, "the first record", None
        try:
            for records in self._records():
                starts = list(
                    itertools.accumulate((len(each.alts) or 1 for each in records), initial=n_variants)
                )
                first, n_variants = max(bisect_right(starts, start) - 1, 0), starts[-1]
                decoded = (parallel if n_samples >= _THREADED_SAMPLES else map)(decode, records[first:])
                for last, before, found in zip(records[first:], starts[first:], decoded, strict=False):
                    if isinstance(found, RecordError):
                        raise found
                    yield last, max(0, start - before), *found
                    place = f"the record after {last.chromosome}:{last.position}"
        except Malformed as error:
            raise InputError(f"{self.path}: {place} {error}") from None
        except RecordError as error:
            assert last is not None
            raise InputError(f"{self.path}, at {last.chromosome}:{last.position}: {error}") from None

    def _records(self) -> Iterator[list[Record]]:
        """A few at a time. Those before a malformed one come first."""
        records: list[Record] = []
        try:
            for size, record in self._of_bcf() if self._is_binary else self._of_text():
                records.append(record)
                if size * len(records) >= _TEXT_BYTES:
                    yield records
                    records = []
        except Malformed:
            yield records
            raise
        yield records

    def _of_text(self) -> Iterator[tuple[int, Record]]:
        """Each with about the bytes that it holds."""
        parts = (
            [self._lines_in(self._region, *each) for each in self._region.starts]
            if self._region
            else [self._lines()]
        )
        lines = itertools.chain(*parts)
        return ((len(line) + 1000, Line(line, len(self.samples))) for line in lines if not line.isspace())

    def _lines(self) -> Iterator[bytes]:
        with self._bytes(granted().threads > 1) as file:
            yield from itertools.islice(
                itertools.dropwhile(lambda line: line[:6] != b"#CHROM", file), 1, None
            )

    def _lines_in(self, region: _Region, chromosome: str, offset: int) -> Iterator[bytes]:
        with self._bytes(granted().threads > 1, offset) as file:
            for number, line in enumerate(file):
                if not line.startswith(f"{chromosome}\t".encode()):
                    if not number:
                        raise self._wrong_index()
                    # An index passes over blank lines and headers, so only a sound record ends the chromosome.
                    if line.isspace():
                        continue
                    Line(line, 0)
                    return
                if (position := Line(line, 0).position) > region.last:
                    return
                if position >= region.first:
                    yield line

    def _of_bcf(self) -> Iterator[tuple[int, Record]]:
        cyvcf2 = import_optional("cyvcf2", "vcf")
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        try:
            with closing(cyvcf2.VCF(str(self.path.absolute()))) as file:
                variants = _variants_in(self._region, file) if self._region else file
                # htslib's records share their header, so they are decoded one by one.
                yield from ((_TEXT_BYTES, Binary(variant)) for variant in variants)
        # cyvcf2 raises plain exceptions.
        except Exception:
            raise Malformed(MALFORMED) from None


def _variants_in(region: _Region, file: Any) -> Iterator[Any]:
    """htslib ends a region silently at a damaged block. So it only finds a first record, and the file is read on."""
    file.set_index(str(region.index.absolute()))
    for name in file.seqnames:
        if HUMAN.name(name) == region.chromosome:
            for variant in itertools.chain(itertools.islice(file(f"{name}:{region.first}-"), 1), file):
                if name != variant.CHROM or region.last < variant.POS:
                    break
                # The first record may start before the region and reach into it.
                if region.first <= variant.POS:
                    yield variant
