"""BGEN and its .sample, read by the bgen package."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.rows import Rows
from gwsel.io.formats.fields import FieldFile
from gwsel.io.formats.source import GenotypeSource, existing, sample_table, variant_table
from gwsel.io.optional import import_optional
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources


def read_sample(file: FieldFile) -> pd.DataFrame:
    """A row of names, a row of types, then the samples: ID_1 and ID_2 are FID and IID; a lone ID is IID."""
    table = file.read({str(place): place for place in range(file.width)})
    names = [name.upper() for name in table.iloc[0]]
    if len(table) < 2 or table.iat[1, 0] != "0":
        file.refuse(
            min(1, len(table) - 1), "a .sample starts with a row of names and a row of types (0 0 0 D)"
        )
    two_ids = file.width > 1 and table.iat[1, 1] == "0" and names[1] != "MISSING"
    table = table.iloc[2:].reset_index(drop=True)
    sex = table.iloc[:, names.index("SEX")] if "SEX" in names else None
    return sample_table(file.path, table["0"] if two_ids else "", table["1" if two_ids else "0"], sex)


def _copies(site: Any, allele: int) -> np.ndarray:
    """(n,) expected copies of one allele, with haploids as 0 or 2, and NaN for missing."""
    ploidy, n_alleles = site.ploidy, len(site.alleles)
    if ploidy.max() > 2:
        raise ValueError(f"{site.rsid} has a genotype with more than two alleles")
    if n_alleles == 2 and ploidy.min() == 2:
        return 2 - site.alt_dosage
    probabilities = site.probabilities
    if site.is_phased:
        haplotypes = probabilities[:, allele::n_alleles]
        copies = np.where(ploidy == 2, haplotypes.sum(axis=1), 2 * haplotypes[:, 0])
    else:
        copies = 2 * probabilities[:, allele]
        if ploidy.max() == 2:
            # Genotypes are stored in the order 00, 01, 11, 02, 12, 22.
            second, first = np.tril_indices(n_alleles)
            diploid = probabilities @ (1.0 * (first == allele) + (second == allele))
            copies = np.where(ploidy == 2, diploid, copies)
    return np.where(ploidy == 0, np.nan, copies)


class BgenSource(GenotypeSource):
    """Each allele of a site but the last is the effect allele of one variant."""

    encoding = Encoding.DOSAGES

    def __init__(self, path: Path, sample: Path | None) -> None:
        self.path = existing(path)
        self.paths = [path, sample or path.with_suffix(".sample")]
        bgen = import_optional("bgen", "bgen")
        with self._reading():
            self._reader = bgen.BgenReader(str(path.absolute()), delay_parsing=True)
            names = self._reader.samples if self._reader.header.has_sample_ids else None
        if sample is None and names is not None and not path.with_suffix(".sample").exists():
            self.samples = sample_table(path, "", names)
        elif sample is None and not path.with_suffix(".sample").exists():
            raise InputError(f"{path} does not name its samples: give its .sample file with --sample")
        else:
            self.samples = read_sample(FieldFile.open(existing(sample or path.with_suffix(".sample"))))
            self._check_samples(names)

    def _check_samples(self, names: list[str] | None) -> None:
        samples, source, n = self.samples, self.samples.attrs["source"], self._reader.header.nsamples
        if len(samples) != n:
            raise InputError(f"{source} lists {len(samples):,} samples, but {self.path} holds {n:,}")
        # A .sample may rename the samples, but only its order ties it to the genotypes.
        for listed in (samples.IID.tolist(), (samples.FID + "_" + samples.IID).tolist()):
            if names is not None and listed != names and set(listed) == set(names):
                raise InputError(f"{source} lists the samples of {self.path} in another order")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, IndexError, RuntimeError, OSError, MemoryError) as error:
            raise InputError(f"{self.path}: cannot be read as BGEN ({error})") from None

    @cached_property
    def _alleles(self) -> list[tuple[Any, int]]:
        """The site and the allele number of each variant. Listing sites skips their genotypes."""
        with self._reading():
            sites = list(self._reader)
        if not sites:
            raise InputError(f"{self.path}: there are no variants")
        if sites[-1].next_variant_offset > self.path.stat().st_size:
            raise InputError(f"{self.path} is truncated, within its last variant")
        return [(s, a) for s in sites for a in (range(1, len(s.alleles)) if len(s.alleles) > 2 else [0])]

    @cached_property
    def variants(self) -> pd.DataFrame:
        listed = []
        for site, allele in self._alleles:
            name = site.rsid if site.rsid not in ("", ".") else site.varid or "."
            other = site.alleles[0 if allele else -1]
            listed.append((site.chrom or "0", name, site.alleles[allele], other, site.pos, max(allele, 1)))
        return variant_table(self.path, *zip(*listed, strict=True))

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None = None) -> Rows:
        alleles, n = self._alleles, len(self.samples)
        # The sites share one stream.
        lock = threading.Lock()

        def decode(span: slice) -> np.ndarray:
            copies = np.empty((span.stop - span.start, n), np.float32)
            with lock, self._reading():
                for row, variant in enumerate(variants[span]):
                    site, allele = alleles[variant]
                    # A site keeps what it has decompressed, so a throwaway copy does the reading.
                    copies[row] = _copies(copy.copy(site), allele)
            return np.clip(copies, 0, 2, out=copies)

        return decode_rows(decode, (len(variants), n), resources, samples)
