"""The samples and variants that the user's lists leave, and the count of those left out for each reason."""

import logging
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.chromosomes import HUMAN, ChromosomeSet
from gwsel.io.formats import GenotypeSource, JoinedSource, is_open
from gwsel.io.ranges import Ranges, read_ranges
from gwsel.io.sample_tables import read_sample_list
from gwsel.io.variant_tables import IdSet, read_variant_ids, read_variant_list
from gwsel.runtime.options.base import listed
from gwsel.runtime.options.genotypes import SubsetOptions

log = logging.getLogger(__name__)

EXCLUDED = "listed in --exclude"
# These reasons single out regions for a closer look, and do not speak against the other variants.
REGIONAL = ("outside --chr, --from-bp and --to-bp", "in no range of --extract")
# These may do so too, or they may choose a genome's worth of variants.
CHOSEN = ("on another chromosome (--chr)", "not listed in --extract")
VARIANT_NAMES = ["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]
_NOT_IN_ALL = "not in every genotype file"


def log_exclusions(noun: str, excluded: dict[str, int]) -> None:
    for reason, count in excluded.items():
        log.info("Excluded %s of the %s: %s", f"{count:,}", noun, reason)


def failed_first(size: int, failures: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The mask of what passes, and by reason the positions of what fails. The first reason counts."""
    passing, failed = np.ones(size, bool), {}
    for reason, fails in failures.items():
        failed[reason] = np.flatnonzero(passing & fails)
        passing &= ~fails
    return passing, failed


def sift(size: int, failures: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, int]]:
    """As `failed_first`, with counts in place of the positions."""
    passing, failed = failed_first(size, failures)
    return passing, {reason: len(places) for reason, places in failed.items()}


def nothing_left(noun: str, excluded: dict[str, int]) -> InputError:
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items())
    return InputError(f"no {noun} are left ({reasons})" if reasons else f"there are no {noun}")


@dataclass(frozen=True)
class Survivors:
    """Positions of the samples or variants still in, and how many were left out for each reason.

    `dropped` has the positions too, but not of what the user's own lists leave out: a list of cases would tell
    the trait. `absent` has FID, IID and REASON of samples that have no position.
    """

    noun: str
    kept: np.ndarray
    excluded: dict[str, int]
    dropped: dict[str, np.ndarray] = field(default_factory=dict)
    absent: pd.DataFrame | None = None

    def without(self, failures: dict[str, np.ndarray], by_lists: bool = False) -> "Survivors":
        """Drop by masks over `kept`."""
        passing, failed = failed_first(len(self.kept), failures)
        dropped = {reason: self.kept[places] for reason, places in failed.items() if len(places)}
        excluded = self.excluded | {reason: len(places) for reason, places in dropped.items()}
        if not passing.any():
            raise nothing_left(self.noun, excluded)
        dropped = self.dropped if by_lists else self.dropped | dropped
        return replace(self, kept=self.kept[passing], excluded=excluded, dropped=dropped)

    def dropped_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """The `dropped_table`, given that of all the samples or variants."""
        rows = dropped_table(table, self.dropped)
        return rows if self.absent is None else pd.concat([rows, self.absent], ignore_index=True)

    def report(self) -> None:
        log_exclusions(self.noun, self.excluded)


def listed_samples(source: GenotypeSource, options: Any) -> Survivors:
    """What the `keep` and `remove` of some options leave."""
    samples, failures = source.samples, {}
    every = Survivors("samples", np.arange(len(samples)), {})
    if isinstance(source, JoinedSource) and len(source.left_out):
        absent = source.left_out.assign(FID=source.left_out.FID.replace("", "0"), REASON=_NOT_IN_ALL)
        every = replace(every, excluded={_NOT_IN_ALL: len(absent)}, absent=absent)
    if options.keep is not None:
        failures["not listed in --keep"] = ~read_sample_list(options.keep, samples)
    if options.remove is not None:
        failures["listed in --remove"] = read_sample_list(options.remove, samples)
    return every.without(failures, by_lists=True)


def dropped_table(table: pd.DataFrame, dropped: dict[str, np.ndarray]) -> pd.DataFrame:
    """The IDs of the samples or variants of a `table` that were `dropped`, in its order, each with its REASON."""
    places = np.concatenate([np.zeros(0, np.int64), *dropped.values()])
    reasons = np.repeat(np.array(list(dropped), object), [len(each) for each in dropped.values()])
    names, order = ["FID", "IID"] if "IID" in table else VARIANT_NAMES, np.argsort(places)
    return table.take(places[order])[names].assign(REASON=reasons[order]).reset_index(drop=True)


def narrowed(genotypes: Any, source: GenotypeSource, subsets: SubsetOptions, species: ChromosomeSet) -> bool:
    """For a run that needs nothing beyond --from-bp and --to-bp: let the source use an index, and say if it does.

    What any other chromosome than the first 22 is, and who is male, may show only in the rest of a file. A list
    is checked against all variants, and `genotypes` that the caller has opened must stay whole.
    """
    name, first, last = HUMAN.name("".join(listed(subsets.chr)).strip()), subsets.from_bp, subsets.to_bp
    if (first, last) == (None, None) or name not in map(str, range(1, 23)):
        return False
    if (
        species.name(name) != name
        or is_open(genotypes)
        or subsets.extract is not None
        or subsets.exclude is not None
    ):
        return False
    if is_narrowed := source.narrow(name, first or 0, np.inf if last is None else last):
        log.info("An index leads to the region, so the variants outside it are neither read nor counted")
        with closing(source.blocks(1, None, 0)) as blocks:
            if next(blocks, None) is None:
                raise InputError(f"no variants are left (all are {REGIONAL[0]})")
    return is_narrowed


class VariantFilter:
    """The lists, chromosomes and ranges: for all the `variants`, or without those for any block of a stream."""

    def __init__(self, subsets: SubsetOptions, variants: pd.DataFrame | None = None) -> None:
        def read(lists: Any) -> IdSet | np.ndarray:
            return read_variant_ids(lists) if variants is None else read_variant_list(lists, variants)

        self.extract = None if subsets.extract is None else read(subsets.extract)
        self.exclude = None if subsets.exclude is None else read(subsets.exclude)
        self.extract_range = None if subsets.extract_range is None else read_ranges(subsets.extract_range)
        self.exclude_range = None if subsets.exclude_range is None else read_ranges(subsets.exclude_range)
        self.chr, self.from_bp, self.to_bp = subsets.chr, subsets.from_bp, subsets.to_bp

    def failures(self, table: pd.DataFrame, species: ChromosomeSet) -> dict[str, np.ndarray]:
        """By reason, in order, the mask of the table's variants that are left out."""

        def are_in(ids: IdSet | np.ndarray) -> np.ndarray:
            return ids.holds(table.ID) if isinstance(ids, IdSet) else ids

        failures = {}
        if self.extract is not None:
            failures[CHOSEN[1]] = ~are_in(self.extract)
        if self.exclude is not None:
            failures[EXCLUDED] = are_in(self.exclude)
        if self.exclude_range is not None:
            failures["in a range of --exclude"] = self.exclude_range.hold(table, species)
        if (self.from_bp, self.to_bp) != (None, None):
            chromosome = np.array(" ".join(listed(self.chr)).split(), object)
            ends = np.array([[self.from_bp or 0], [np.inf if self.to_bp is None else self.to_bp]])
            failures[REGIONAL[0]] = ~(
                Ranges(chromosome, *ends).hold(table, species) & species.listed(table.CHROM, self.chr)
            )
        elif self.chr is not None:
            failures[CHOSEN[0]] = ~species.listed(table.CHROM, self.chr)
        if self.extract_range is not None:
            failures[REGIONAL[1]] = ~self.extract_range.hold(table, species)
        return failures
