"""The cohort that is scored: files, whose genotypes stay encoded, or an array, which is used as it is."""

import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.rows import Rows
from gwsel.io.formats import ArraySource, GenotypeSource, open_genotypes
from gwsel.io.formats.arrays import refuse_missing_codes
from gwsel.io.sample_ids import Ids, find_samples
from gwsel.io.sample_tables import read_sample_list
from gwsel.options.score import PredictOptions, SampleOptions
from gwsel.runtime.resources import Resources
from gwsel.scoring.sums import Terms, sum_columns, sum_rows

log = logging.getLogger(__name__)

# Genotypes read at a time, so that a score of millions of variants needs no more memory than a small one.
_SLAB = 1 << 28


@dataclass(frozen=True, eq=False)
class Target:
    """`kept` are the positions of the samples to score; `excluded` counts the others by reason."""

    source: GenotypeSource
    kept: np.ndarray
    excluded: dict[str, int]
    resources: Resources

    @classmethod
    def open(cls, genotypes: Any, options: PredictOptions) -> "Target":
        resources = Resources.allotted(options.resources)
        source = open_genotypes(genotypes, options.genotypes, resources)
        return cls(source, *_select(source.samples, options.samples), resources)

    @cached_property
    def variants(self) -> pd.DataFrame:
        table = self.source.variants
        # Cells of a table are stripped, and so the names of columns are in a model that was read from one.
        return table.assign(ID=table.ID.str.strip()) if isinstance(self.source, ArraySource) else table

    @property
    def name(self) -> str:
        return str(self.source.variants.attrs["source"])

    def among(self, samples: pd.DataFrame | None) -> np.ndarray | None:
        """The mask of the source's samples that a table FID IID lists; None if there is no telling."""
        own = self.source.samples
        # The rows of a plain array are numbered, and any two arrays share their numbers.
        if samples is None or own.attrs.get("numbered"):
            return None
        return find_samples(Ids.of(samples), Ids.of(own)) >= 0

    def frequencies(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Half the mean of each variant over some samples; NaN where all are missing."""
        if isinstance(self.source, ArraySource):
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                return np.asarray(np.nanmean(self.source.values[:, variants][samples], 0, np.float64)) / 2
        from gwsel.genotypes.counts import tally

        counts = [tally(rows, samples, self.resources) for _, rows in self._slabs(variants, None)]
        with np.errstate(invalid="ignore"):
            return np.concatenate([count.copies / count.present for count in counts]) / 2

    def require_range(self, variants: np.ndarray, are_alleles: bool) -> None:
        """Refuse what only an array can hold: infinities, or counts of alleles outside 0 to 2."""
        if not isinstance(self.source, ArraySource):
            return
        values = self._columns(variants)
        wrong = (values < 0) | (values > 2) if are_alleles else np.isinf(values)
        for variant in variants[np.asarray(wrong.any(axis=0))][:1]:
            fault = "a value outside 0 to 2; a missing call is NaN" if are_alleles else "an infinite value"
            raise InputError(f"column {self.variants.ID[variant]} of {self.name} holds {fault}")
        if not are_alleles and len(variants):
            refuse_missing_codes(values)

    def sum(self, variants: np.ndarray, terms: Terms) -> np.ndarray:
        """For each kept sample, the sum of the terms, whose variants are at these positions in any order."""
        if isinstance(self.source, ArraySource) and len(variants):
            return sum_columns(self._columns(variants), terms)
        total = np.zeros(len(self.kept))
        for span, rows in self._slabs(variants, self.kept if self.excluded else None):
            total += sum_rows(rows, terms.take(span), self.resources)
        return total

    def _columns(self, variants: np.ndarray) -> Any:
        assert isinstance(self.source, ArraySource)
        values = self.source.values[:, variants]
        return values[self.kept] if self.excluded else values

    def _slabs(self, variants: np.ndarray, samples: np.ndarray | None) -> Iterator[tuple[slice, Rows]]:
        size = max(1, _SLAB // len(self.source.samples))
        for start in range(0, len(variants), size):
            span = slice(start, start + size)
            distinct, order = np.unique(variants[span], return_inverse=True)
            yield span, self.source.read(distinct, self.resources, samples).take(order)


def _select(samples: pd.DataFrame, options: SampleOptions) -> tuple[np.ndarray, dict[str, int]]:
    if options.keep is None and options.remove is None:
        return np.arange(len(samples)), {}
    # These bring in the kernels of quality control, which a plain run is spared.
    from gwsel.cohort.load import read_listed
    from gwsel.cohort.qc import Survivors

    failures = {}
    if options.keep is not None:
        failures["not listed in --keep"] = ~read_listed(options.keep, read_sample_list, samples)
    if options.remove is not None:
        failures["listed in --remove"] = read_listed(options.remove, read_sample_list, samples)
    selection = Survivors.of_all("samples", len(samples)).without(failures)
    selection.report()
    return selection.kept, selection.excluded
