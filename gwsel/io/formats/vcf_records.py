"""The genotypes of one VCF record, as cyvcf2 gives it."""

from typing import Any

import numpy as np

from gwsel import kernels
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats.bgen_file import genotype_copies

# How cyvcf2 marks a missing allele and the absent second allele of a haploid, and htslib an absent number.
_MISSING, _ABSENT, _ABSENT_NUMBER = -1, -2, 0x7F800002
# Probabilities and haploid dosages are written with few digits.
_ABOUT_ONE = 1.01
_OR_CALLS = "--vcf-field GT reads the calls"


class RecordError(Exception):
    """What is wrong with a record. The reader adds which record it is."""


def record_dosages(record: Any, field: str, species: ChromosomeSet, out: np.ndarray) -> None:
    """`out` (ALT alleles, n) gets DOSAGES, with haploids doubled. A sample without a dosage has its call."""
    fields, n = record.FORMAT, out.shape[1]
    called = _calls(record) if "GT" in fields else np.full((n, 2), _MISSING, np.int16)
    copies = _imputed(record, called, species) if field == "DS" and record.ALT else None
    if copies is None:
        if "GT" not in fields and record.ALT:
            raise RecordError(f"there is no {'GT' if field == 'GT' else 'GT or DS, HDS or GP'} field")
        copies = np.full(out.shape, np.nan, np.float32)
    if not kernels.recode.count_alleles(called, np.ascontiguousarray(copies, np.float32), out):
        name = "DS" if "DS" in fields else "HDS or GP"
        raise RecordError(f"a {name} value is below 0, or above the sample's number of chromosomes")


def _calls(record: Any) -> np.ndarray:
    # The last column is the phase.
    called = record.genotype.array()
    if called.shape[1] > 3:
        raise RecordError("a genotype has more than two alleles")
    if called.shape[1] == 2:
        called[:, 1] = _ABSENT
    if max(called[:, 0].max(), called[:, 1].max()) > len(record.ALT):
        raise RecordError("a genotype names an allele that ALT does not list")
    return called


def _imputed(record: Any, called: np.ndarray, species: ChromosomeSet) -> np.ndarray | None:
    """(ALT alleles, n) copies from 0 to 2, or NaN; None if the record has only calls."""
    fields = record.FORMAT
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
