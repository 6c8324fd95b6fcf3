"""The result of `gwsel.read_genotypes`: genotype files as a lazy Dask array."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.array import Array, from_array
from dask.base import tokenize

from gwsel.caching import cached_property
from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, batches
from gwsel.io.formats import SUFFIXES, GenotypeSource, expand, open_genotypes
from gwsel.runtime.identity import stamp
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.resources import Resources, using
from gwsel.scoring.sums import copies_in

# Genotypes in a chunk, which then takes 64 MiB.
CHUNK = 1 << 24
# Dask gives each chunk one thread.
_OF_A_CHUNK = Resources(threads=1, memory=4 * CHUNK)
_OPENING = threading.Lock()


class _Files:
    """Genotype files as Dask reads them, a chunk at a time. A pickle holds their names, and not what is open."""

    dtype, ndim = np.dtype(np.float32), 2

    def __init__(self, genotypes: Any, options: GenotypeOptions) -> None:
        # The working folder may change, and a worker has its own.
        named: dict[str, Any] = {name: _absolute(getattr(options, name)) for name in (*SUFFIXES, "sample")}
        self.arguments = _absolute(genotypes), replace(options, **named)
        self._source: GenotypeSource | None = open_genotypes(*self.arguments)
        self.stamps = {path: stamp([path]) for path in self._source.paths}
        self.shape = len(self._source.samples), len(self._source.variants)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": None}

    def source(self) -> GenotypeSource:
        for path, noted in self.stamps.items():
            if stamp([path]) != noted:
                raise InputError(f"{path} is gone, or has changed since read_genotypes opened it")
        with _OPENING:
            return self._source or _reopened(*self.arguments, tuple(self.stamps.values()))

    def chunk(self, place: tuple[slice, slice]) -> np.ndarray:
        n, p = self.shape
        with using(_OF_A_CHUNK):
            rows = self.source().read(np.arange(*place[1].indices(p)))
        copies = np.empty((len(rows), n), self.dtype)
        for span in batches(slice(0, len(rows)), batch_size(n)):
            copies[span] = copies_in(rows.take(span))
        return copies.T


def _absolute(paths: Any) -> tuple[Path, ...]:
    return tuple(path.absolute() for path in expand(paths))


@lru_cache(maxsize=4)
def _reopened(genotypes: tuple[Path, ...], options: GenotypeOptions, stamps: object) -> GenotypeSource:
    """A worker lists the variants once, and not for each chunk."""
    source = open_genotypes(genotypes, options)
    source.listing()
    return source


class Genotypes:
    """Genotype files that are open. Every function that takes genotypes takes this in place of the files."""

    def __init__(self, genotypes: Any, options: GenotypeOptions) -> None:
        self._files = _Files(genotypes, options)

    def __repr__(self) -> str:
        return "<Genotypes of {:,} samples and {:,} variants>".format(*self.shape)

    def _open_source(self) -> GenotypeSource:
        return self._files.source()

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of variants."""
        return self._files.shape

    @cached_property
    def array(self) -> Array:
        """Copies of the effect allele as a lazy Dask array of float32, samples × variants, with NaN for missing."""
        files, n = self._files, self.shape[0]
        name = f"read-genotypes-{tokenize(repr(files.arguments), list(files.stamps.values()))}"
        meta = np.empty((0, 0), files.dtype)
        return from_array(files, (n, max(1, CHUNK // n)), name=name, getitem=_Files.chunk, meta=meta)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """FID, IID and SEX (1 male, 2 female, 0 unknown) of each row of the array."""
        return self._open_source().samples.drop(columns="PHENO", errors="ignore")

    @cached_property
    def variants(self) -> pd.DataFrame:
        """CHROM, POS, ID, EFFECT_ALLELE and OTHER_ALLELE of each column of the array."""
        return self._open_source().variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]].copy()
