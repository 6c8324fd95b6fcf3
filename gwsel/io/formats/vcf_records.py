"""The records of a VCF or a BCF, and the dosages that each holds."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gwsel import kernels
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.bgen import genotype_copies
from gwsel.kernels.encoding import ABSENT, ABSENT_NUMBER, MISSING_ALLELE

# Probabilities and haploid dosages are written with few digits.
_ABOUT_ONE = 1.01
_SECOND_HEADER = "is a header line; give --vcf the files themselves, or join them with bcftools concat"
MALFORMED = "is malformed or cut short"
_OR_CALLS = "--vcf-field GT reads the calls"
_NO_DOSAGES = np.empty((0, 0), np.float32)
# The values of a diploid at a site with one ALT allele.
_USUAL_WIDTHS = {"DS": 1, "HDS": 2, "GP": 3}


class RecordError(Exception):
    """What is wrong with a record. The reader adds which record it is."""


class Malformed(RecordError):
    """The same, where the record may not even have a place. It completes the words "the record"."""


class Record(ABC):
    """One site. `fields` are those of its FORMAT, and it `has_pr` if its INFO has that flag."""

    chromosome: str
    position: int
    name: str
    ref: str
    alts: list[str]
    fields: list[str]

    @property
    @abstractmethod
    def has_pr(self) -> bool: ...

    @abstractmethod
    def calls(self) -> tuple[np.ndarray, int]:
        """(n, 2) int16: the numbers of the first two alleles of GT; and the most alleles that any sample has."""

    @abstractmethod
    def numbers(self, name: str) -> np.ndarray:
        """(n, the most values that any sample has) float32."""


class Line(Record):
    """Of a VCF. htslib would take ten times as long for its samples' columns."""

    def __init__(self, line: bytes, n_samples: int) -> None:
        try:
            columns = line.rstrip().split(b"\t", 9)
            self.chromosome, position, name, self.ref, alts, _, _, self._info = (
                each.decode(errors="replace") for each in columns[:8]
            )
            self.position, self.name = int(position), name or "."
            self.alts = [] if alts in ("", ".") else [each or "." for each in alts.split(",")]
            # A site that does not vary needs no genotypes.
            fields, text = columns[8:] if self.alts or len(columns) > 9 else (b"", b"")
            if not 0 <= self.position < 2**53:
                raise ValueError
        except ValueError:
            raise Malformed(_SECOND_HEADER if line.startswith(b"#") else MALFORMED) from None
        self.fields = fields.decode(errors="replace").split(":")
        self._text, self._n_samples = np.frombuffer(text + b"\n", np.uint8), n_samples

    @property
    def has_pr(self) -> bool:
        return "PR" in self._info.split(";")

    def _read(self, kernel: Any, name: str, out: np.ndarray) -> int:
        if (most := kernel(self._text, self.fields.index(name), out)) >= 0:
            return most
        if (count := 1 + np.count_nonzero(self._text == ord("\t"))) != len(out):
            raise Malformed(f"{MALFORMED}: it has {count:,} samples, but the header names {len(out):,}")
        raise Malformed(f"{MALFORMED}: a sample's {name} cannot be read")

    def calls(self) -> tuple[np.ndarray, int]:
        out = np.empty((self._n_samples, 2), np.int16)
        return out, self._read(kernels.vcf.read_calls, "GT", out)

    def numbers(self, name: str, width: int = 0) -> np.ndarray:
        out = np.empty((self._n_samples, width or _USUAL_WIDTHS[name]), np.float32)
        most = self._read(kernels.vcf.read_numbers, name, out)
        if most > (len(self.alts) + 2) ** 2:
            raise RecordError(f"a sample has {most:,} values of {name}; {_OR_CALLS}")
        return out[:, :most] if most <= out.shape[1] else self.numbers(name, most)


class Binary(Record):
    """Of a BCF, as cyvcf2 gives it."""

    def __init__(self, variant: Any) -> None:
        self.chromosome, self.position, self.name = variant.CHROM, variant.POS, variant.ID or "."
        self.ref, self.alts, self.fields, self._variant = variant.REF, variant.ALT, variant.FORMAT, variant

    @property
    def has_pr(self) -> bool:
        return bool(self._variant.INFO.get("PR"))

    def calls(self) -> tuple[np.ndarray, int]:
        # The last column is the phase.
        called = self._variant.genotype.array()
        called[:, -1] = ABSENT
        return np.ascontiguousarray(called[:, :2]), called.shape[1] - 1

    def numbers(self, name: str) -> np.ndarray:
        values = self._variant.format(name)
        if values is None or values.dtype != np.float32:
            raise RecordError(f"the header does not declare {name} as a Float; {_OR_CALLS}")
        return values


def record_dosages(record: Record, field: str, species: ChromosomeSet, out: np.ndarray) -> np.ndarray:
    """`out` (ALT alleles, n) gets fine dosages, with haploids doubled. A sample without a dosage has its call.

    Returns the calls, as `count_alleles` takes them.
    """
    fields, n_alts, n = record.fields, len(record.alts), out.shape[1]
    called, most = record.calls() if "GT" in fields else (np.full((n, 2), MISSING_ALLELE, np.int16), 2)
    if most > 2:
        raise RecordError("a genotype has more than two alleles")
    copies = _imputed(record, called, species) if field == "DS" and n_alts else None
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


def _imputed(record: Record, called: np.ndarray, species: ChromosomeSet) -> np.ndarray | None:
    """(ALT alleles, n) copies from 0 to 2, or NaN; None if the record has only calls."""
    fields = record.fields
    # DS does not show who is haploid. GT does, and so do the other two.
    if "DS" in fields and ("GT" in fields or not {"HDS", "GP"} & set(fields)):
        return _from_ds(record, called, species)
    if "HDS" in fields:
        return _from_hds(record)
    return _from_gp(record) if "GP" in fields else None


def _unknown(record: Record, values: np.ndarray, need: str) -> np.ndarray:
    """A field may have too few values only if all are missing."""
    if not np.isnan(values).all():
        raise RecordError(f"{need}; {_OR_CALLS}")
    return np.full((len(record.alts), len(values)), np.nan, np.float32)


def _from_ds(record: Record, called: np.ndarray, species: ChromosomeSet) -> np.ndarray:
    dosages = record.numbers("DS")
    if dosages.shape[1] != len(record.alts):
        return _unknown(record, dosages, "DS needs one value for each ALT allele")
    single = called[:, 1] == ABSENT
    if single.any():
        haploid = single & (called[:, 0] != MISSING_ALLELE)
        # A lone dot is a haploid without a call, but some programs write it for a diploid too.
        is_possible = (
            haploid.any() or species.is_haploid or species.name(record.chromosome) in ("X", "Y", "MT")
        )
        if is_possible and not (dosages[single & ~haploid] > _ABOUT_ONE).any():
            haploid = single
        dosages[haploid] *= 2
    return dosages.T


def _from_hds(record: Record) -> np.ndarray:
    haplotypes = record.numbers("HDS")
    if len(record.alts) > 1 or haplotypes.shape[1] > 2:
        return _unknown(record, haplotypes, "HDS needs a site with one ALT allele, and at most two values")
    first, last = haplotypes[:, 0], haplotypes[:, -1]
    return (first + np.where(last.view(np.uint32) == ABSENT_NUMBER, first, last))[None]


def _from_gp(record: Record) -> np.ndarray | None:
    stored, n_alleles = record.numbers("GP"), len(record.alts) + 1
    # Callers of sequence data write GP on the Phred scale, beside the call that they made from it.
    if (stored > _ABOUT_ONE).any():
        if "GT" not in record.fields:
            raise RecordError("GP must hold probabilities, from 0 to 1")
        return None
    diploid = np.array([genotype_copies(n_alleles, allele) for allele in range(1, n_alleles)])
    if stored.shape[1] not in (n_alleles, diploid.shape[1]):
        return _unknown(record, stored, "GP needs one value for each genotype")
    absent = stored.view(np.uint32) == ABSENT_NUMBER
    probabilities = np.where(absent, np.float32(0), stored).T
    copies = 2 * probabilities[1:n_alleles]
    if len(probabilities) > n_alleles:
        copies = np.where(absent[:, n_alleles], copies, diploid @ probabilities)
    with np.errstate(invalid="ignore"):
        return copies / probabilities.sum(axis=0)
