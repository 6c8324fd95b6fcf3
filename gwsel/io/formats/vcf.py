"""VCF, bgzipped VCF and BCF, read by cyvcf2."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, encode_batch, join_rows, no_rows, recode_rows, share
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import FileSegment
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.source import GenotypeSource, existing, sample_table, variant_table
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources

log = logging.getLogger(__name__)

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class _Store:
    """Rows of unknown number, in a nameless temporary file for each encoding."""

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples
        self.segments = {
            encoding: FileSegment(tempfile.TemporaryFile(buffering=0), 0, 0, encoding.row_bytes(n_samples))  # noqa: SIM115
            for encoding in Encoding
        }
        self.encodings: list[Encoding] = []

    def append(self, copies: np.ndarray) -> None:
        for encoding in (Encoding.CALLS, Encoding.DOSAGES):
            if (rows := encode_batch(copies, self.n_samples, encoding)) is not None:
                segment = self.segments[encoding]
                segment.write(segment.n_rows, rows)
                segment.n_rows += len(rows)
                return self.encodings.extend([encoding] * len(rows))

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None) -> Rows:
        encodings, parts, places = np.array(self.encodings), [], []
        for encoding, segment in self.segments.items():
            stored = encodings == encoding
            if len(wanted := np.flatnonzero(stored[variants])):
                rows = Rows.of(encoding, self.n_samples, segment).take(
                    np.cumsum(stored)[variants[wanted]] - 1
                )
                parts.append(recode_rows(rows, share(resources, len(rows), len(variants)), samples))
                places.append(wanted)
        if not parts:
            return no_rows(self.n_samples if samples is None else len(samples))
        return join_rows(parts, resources).take(np.argsort(np.concatenate(places)))


class VcfSource(GenotypeSource):
    """Each ALT allele of a site is the effect allele of one variant.

    Listing the variants takes a full read, so the genotypes are encoded during it, and kept.
    """

    def __init__(self, path: Path, field: str) -> None:
        self.path, self.field = existing(path), field
        self.paths = [path]
        self._check_complete()
        with closing(self._open()) as vcf:
            self.samples = sample_table(path, "", vcf.samples)
            self.declared = ChromosomeSet.of_header(vcf.raw_header.splitlines())
        # Not a cached_property, whose lock in Python 3.11 would stop several files being read at once.
        self._decoded: tuple[pd.DataFrame, _Store] | None = None

    @property
    def variants(self) -> pd.DataFrame:
        return self._decode()[0]

    @property
    def encoding(self) -> Encoding:
        return min(self._decode()[1].encodings, default=Encoding.CALLS)

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None = None) -> Rows:
        return self._decode()[1].read(variants, resources, samples)

    def _check_complete(self) -> None:
        """htslib only warns of a bgzipped file that stops between two blocks."""
        with self.path.open("rb") as file:
            start = file.read(len(_BGZF_END))
            file.seek(-len(start), 2)
            if start[:4] == _BGZF_END[:4] and start[12:14] == b"BC" and file.read() != _BGZF_END:
                raise InputError(f"{self.path} is truncated: it lacks the marker that ends a bgzipped file")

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
            n = len(self.samples)
            store, batch = _Store(n), np.empty((batch_size(n), n), np.float32)
            listed: list[tuple[Any, ...]] = []
            for record, allele, called, dosages in self._alleles():
                row = len(listed) % len(batch)
                if not kernels.recode.count_allele(called, dosages, allele, batch[row]):
                    self._refuse(record, "a DS value is below 0, or above the sample's number of chromosomes")
                alt = record.ALT[allele - 1] if record.ALT else "."
                listed.append(
                    (
                        record.CHROM,
                        record.ID or ".",
                        alt,
                        record.REF,
                        record.POS,
                        allele,
                        not record.INFO.get("PR"),
                    )
                )
                if row == len(batch) - 1:
                    store.append(batch)
            if not listed:
                raise InputError(f"{self.path}: there are no variants")
            if remaining := len(listed) % len(batch):
                store.append(batch[:remaining])
            self._decoded = variant_table(self.path, *zip(*listed, strict=True)), store
        return self._decoded

    def _alleles(self) -> Iterator[tuple[Any, int, np.ndarray, np.ndarray]]:
        """For each ALT allele: its record, its number, and the arguments of `count_allele`."""
        no_dosages = np.full(len(self.samples), np.nan, np.float32)
        no_calls = np.full((len(self.samples), 2), -1, np.int16)
        for record in self._records():
            fields, n_alts = record.FORMAT, len(record.ALT)
            dosages = self._dosages(record) if self.field == "DS" and "DS" in fields and n_alts else None
            if "GT" not in fields and dosages is None and n_alts:
                self._refuse(record, f"there is no {'GT' if self.field == 'GT' else 'GT or DS'} field")
            called = self._calls(record) if "GT" in fields else no_calls
            for allele in range(1, max(n_alts, 1) + 1):
                yield record, allele, called, no_dosages if dosages is None else dosages[allele - 1]

    def _records(self) -> Iterator[Any]:
        with closing(self._open()) as vcf:
            place = "the first record"
            try:
                for record in vcf:
                    place = f"the record after {record.CHROM}:{record.POS}"
                    yield record
            except Exception:
                raise InputError(f"{self.path}: {place} is malformed or cut short") from None

    def _calls(self, record: Any) -> np.ndarray:
        # The last column is the phase.
        called = record.genotype.array()
        if called.shape[1] > 3:
            self._refuse(record, "a genotype has more than two alleles")
        if called.shape[1] == 2:
            called[:, 1] = -2
        if max(called[:, 0].max(), called[:, 1].max()) > len(record.ALT):
            self._refuse(record, "a genotype names an allele that ALT does not list")
        return called

    def _dosages(self, record: Any) -> np.ndarray:
        """(ALT alleles, n)."""
        dosages = record.format("DS")
        if dosages is None or dosages.dtype != np.float32:
            self._refuse(record, "the header does not declare DS as a Float; --vcf-field GT reads the calls")
        if dosages.shape[1] != len(record.ALT):
            if not np.isnan(dosages).all():
                self._refuse(record, "DS needs one value for each ALT allele; --vcf-field GT reads the calls")
            return np.full((len(record.ALT), len(dosages)), np.nan, np.float32)
        return np.ascontiguousarray(dosages.T)

    def _refuse(self, record: Any, cause: str) -> None:
        raise InputError(f"{self.path}, at {record.CHROM}:{record.POS}: {cause}")
