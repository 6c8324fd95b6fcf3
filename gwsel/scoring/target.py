"""The cohort that is scored: files, whose genotypes stay encoded, or an array, which is used as it is."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gwsel.caching import cached_property
from gwsel.cohort.ploidy import Ploidy
from gwsel.cohort.subsets import listed_samples
from gwsel.errors import InputError
from gwsel.genotypes.encode import batch_size, batches, decode_rows
from gwsel.genotypes.rows import Rows, settle
from gwsel.io.formats import ArraySource, GenotypeSource, open_genotypes
from gwsel.io.formats.arrays import refuse_missing_codes
from gwsel.io.sample_ids import Ids, find_samples
from gwsel.runtime.options.genotypes import GenotypeOptions
from gwsel.runtime.options.score import AlleleOptions, PredictOptions
from gwsel.runtime.resources import granted
from gwsel.scoring.matching import Matches, match_listed
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.sums import Addends, Gaps, Sum, add_gaps, copies_in, sum_columns, sum_rows

log = logging.getLogger(__name__)

# Genotypes read at a time, so that a score of millions of variants needs no more memory than a small one.
_SLAB = 1 << 28
# The same for an array in memory, whose values take up to 8 bytes each.
_ARRAY_SLAB = 1 << 21
# Rows shorter than this take longer to ask for than to read, so their file is mapped if there is room.
_SHORT_ROW = 4096


@dataclass(frozen=True, eq=False)
class Target:
    """`kept` are the positions of the samples to score; `excluded` counts the others by reason.

    Variants are given as in `Matches.counts`: by position, or below 0 for all ALT alleles of a site together.
    """

    source: GenotypeSource
    kept: np.ndarray
    excluded: dict[str, int]

    @classmethod
    def open(cls, genotypes: Any, options: PredictOptions) -> "Target":
        source = open_genotypes(genotypes, options.genotypes)
        listed = listed_samples(source, options.samples)
        listed.report()
        return cls(source, listed.kept, listed.excluded)

    @cached_property
    def variants(self) -> pd.DataFrame:
        table = self.source.variants
        # Cells of a table are stripped, and so the names of columns are in a model that was read from one.
        return table.assign(ID=table.ID.str.strip()) if isinstance(self.source, ArraySource) else table

    @property
    def name(self) -> str:
        return str(self.source.variants.attrs["source"])

    @property
    def holds_genotypes(self) -> bool:
        return not isinstance(self.source, ArraySource) or self.source.holds_genotypes

    def only(self, samples: np.ndarray) -> "Target":
        """Those at some increasing positions of the source."""
        return replace(self, kept=samples)

    def ids(self) -> pd.DataFrame:
        """FID and IID of the kept samples."""
        ids = self.source.samples[["FID", "IID"]].take(self.kept).reset_index(drop=True)
        return ids.assign(FID="0") if (ids.FID == "").all() else ids

    def among(self, samples: pd.DataFrame | None) -> np.ndarray | None:
        """The mask of the source's samples that a table FID IID lists; None if there is no telling."""
        own = self.source.samples
        # The rows of a plain array are numbered, and any two arrays share their numbers.
        if samples is None or own.attrs.get("numbered"):
            return None
        return find_samples(Ids.of(samples), Ids.of(own)) >= 0

    def match(self, listed: pd.DataFrame, options: AlleleOptions) -> Matches:
        """Its variants that stand for those which some genotype files have `listed`."""
        frequencies = partial(self.frequencies, samples=self.kept)
        return match_listed(listed, self.variants, self.source.chromosome_set, frequencies, options)

    def frequencies(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Half the mean of each variant over some samples; NaN where all are missing."""
        frequencies = np.empty(len(variants))
        for places, genotypes in self._slabs(variants, samples):
            frequencies[places] = _means(genotypes) / 2
        return frequencies

    def require_range(self, variants: np.ndarray, are_alleles: bool) -> None:
        """Refuse what only an array can hold: infinities, or counts of alleles outside 0 to 2."""
        if not isinstance(self.source, ArraySource):
            return
        for span, values in self._columns(variants, self.kept):
            wrong = (values < 0) | (values > 2) if are_alleles else np.isinf(values)
            for variant in variants[span][np.asarray(wrong.any(axis=0))][:1]:
                fault = (
                    "a value outside 0 to 2; a missing call is NaN" if are_alleles else "an infinite value"
                )
                raise InputError(f"column {self.variants.ID[variant]} of {self.name} holds {fault}")
        if not are_alleles and len(variants):
            refuse_missing_codes(
                self.source.values[:, variants][slice(None) if self._subset is None else self.kept]
            )

    def add_up(self, sums: Sequence[Sum]) -> None:
        """Do all the sums for the kept samples, in one read of their variants, which may come in any order."""
        starts = np.cumsum([0, *(len(each.variants) for each in sums)])
        variants = np.concatenate([each.variants for each in sums])
        distinct, by_row, edges, rows = _grouped(variants)
        needs_means = any(isinstance(terms, Addends) and np.isnan(terms.mean).any() for _, terms, _ in sums)
        for places, genotypes in self._slabs(distinct, self.kept):
            means = _means(genotypes) if needs_means else np.full(len(places), np.nan)
            entries = np.sort(by_row[edges[places[0]] : edges[places[-1] + 1]])
            bounds = np.searchsorted(entries, starts)
            for owner in np.flatnonzero(np.diff(bounds)).tolist():
                own = entries[bounds[owner] : bounds[owner + 1]]
                terms, some = sums[owner].terms.take(own - starts[owner]), rows[own] - places[0]
                terms = terms if isinstance(terms, Gaps) else terms.completed(means[some])
                _add(genotypes, some, terms, sums[owner].total)

    def read(self, variants: np.ndarray) -> Rows:
        """The kept samples' genotypes at some rows, if it `holds_genotypes`."""
        return self._read(variants, self._subset)

    @property
    def _subset(self) -> np.ndarray | None:
        return self.kept if len(self.kept) < len(self.source.samples) else None

    def _columns(self, variants: np.ndarray, samples: np.ndarray) -> Iterator[tuple[slice, Any]]:
        """An array's values for spans of the variants. Dask divides its own work."""
        assert isinstance(self.source, ArraySource)
        values = self.source.values
        size = _ARRAY_SLAB // len(values) if isinstance(values, np.ndarray) else len(variants)
        for span in batches(slice(0, len(variants)), max(1, size)):
            columns = values[:, variants[span]]
            yield span, columns if len(samples) == len(values) else columns[samples]

    def _slabs(self, variants: np.ndarray, samples: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """Some places in `variants` at a time, and their genotypes: `Rows`, or the columns of an array."""
        if isinstance(self.source, ArraySource):
            places = np.arange(len(variants))
            yield from ((places[span], values) for span, values in self._columns(variants, samples))
            return
        subset = samples if len(samples) < len(self.source.samples) else None
        for read, wanted in ((self._read, variants >= 0), (self._read_sites, variants < 0)):
            places = np.flatnonzero(wanted)
            for span in batches(slice(0, len(places)), max(1, _SLAB // len(self.source.samples))):
                yield places[span], read(variants[places[span]], subset)

    def _read(self, variants: np.ndarray, samples: np.ndarray | None) -> Rows:
        distinct, _, _, order = _grouped(variants)
        source, sites = self.source, self.variants[["CHROM", "POS"]].take(variants)
        rows = source.read(distinct, samples).take(order)
        ploidy = Ploidy.of(
            sites, source.chromosome_set, source.sex, slice(None) if samples is None else samples
        )
        rows = ploidy.of_carriers(rows)
        is_mapped = rows.row_bytes < _SHORT_ROW and len(rows.store) * rows.row_bytes <= granted().room
        return settle(rows) if is_mapped else rows

    def _read_sites(self, sites: np.ndarray, samples: np.ndarray | None) -> Rows:
        """The copies of all ALT alleles together."""
        firsts = -1 - sites
        starts = np.flatnonzero(np.append(self.variants.ALT_INDEX, 1) == 1)
        sizes = starts[np.searchsorted(starts, firsts, "right")] - firsts
        edges = np.append(0, np.cumsum(sizes))
        alts = self._read(np.repeat(firsts - edges[:-1], sizes) + np.arange(edges[-1]), samples)

        def decode(span: slice) -> np.ndarray:
            copies = copies_in(alts.take(slice(edges[span.start], edges[span.stop])))
            return np.minimum(np.add.reduceat(copies, edges[span] - edges[span.start]), 2)

        # An eighth of the usual batch, since each site has several rows.
        size = max(1, batch_size(alts.n_samples) // 8)
        return decode_rows(decode, (len(sites), alts.n_samples), size=size)


def _grouped(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values, the order that sorts all, the edges of each one's run in it, and each value's number.

    Unlike that of `np.unique`, a stable sort takes next to no time for values that are mostly in order.
    """
    ordered = values[order := np.argsort(values, kind="stable")]
    edges = np.flatnonzero(np.r_[len(values) > 0, ordered[1:] != ordered[:-1], True])
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(edges) - 1).repeat(np.diff(edges))
    return ordered[edges[:-1]], order, edges, numbers


def _means(genotypes: Any) -> np.ndarray:
    """Those of the variants of a slab; NaN where all are missing."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if not isinstance(genotypes, Rows):
            return np.asarray(np.nanmean(genotypes, 0, np.float64))
        from gwsel.genotypes.counts import tally

        count = tally(genotypes, np.arange(genotypes.n_samples))
        return count.copies / count.present


def _add(genotypes: Any, variants: np.ndarray, terms: Addends | Gaps, total: np.ndarray) -> None:
    if not isinstance(genotypes, Rows):
        total += sum_columns(genotypes[:, variants], terms)
    elif isinstance(terms, Gaps):
        add_gaps(genotypes.take(variants), terms, total)
    else:
        total += sum_rows(genotypes.take(variants), terms)


def training_samples(model: ScoringModel, source: GenotypeSource) -> tuple[Target, bool]:
    """The source's samples that the model names, or all if it names none; and whether none of its own is absent."""
    everyone = Target(source, np.arange(len(source.samples)), {})
    if model.training is None or (trained := everyone.among(model.training)) is None or not trained.any():
        return everyone, False
    return everyone.only(np.flatnonzero(trained)), bool(trained.sum() >= len(model.training))


def find_training(
    model: ScoringModel,
    at_hand: GenotypeSource | None = None,
    opened: dict[str, GenotypeSource] | None = None,
) -> Target | None:
    """All of a model's training samples: in the genotypes `at_hand`, or else in the files that the fit was given.

    `opened` keeps those files for other models.
    """
    given = {
        each.name: model.inputs[each.name] for each in fields(GenotypeOptions) if each.name in model.inputs
    }
    genotypes, opened = model.inputs.get("genotypes"), {} if opened is None else opened
    with suppress(InputError):
        if at_hand is None and repr((genotypes, given)) not in opened:
            opened[repr((genotypes, given))] = open_genotypes(genotypes, GenotypeOptions(**given))
        training, is_whole = training_samples(model, at_hand or opened[repr((genotypes, given))])
        if is_whole:
            return training
    return None if at_hand is None else find_training(model, None, opened)
