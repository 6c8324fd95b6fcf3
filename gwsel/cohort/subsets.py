"""The samples and variants that the user's lists leave, and the count of those left out for each reason."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.chromosomes import ChromosomeSet
from gwsel.io.formats import GenotypeSource, JoinedSource
from gwsel.io.sample_tables import read_sample_list
from gwsel.io.variant_tables import IdSet, read_variant_ids, read_variant_list
from gwsel.runtime.options.genotypes import SubsetOptions

log = logging.getLogger(__name__)

EXCLUDED = "listed in --exclude"


def log_exclusions(noun: str, excluded: dict[str, int]) -> None:
    for reason, count in excluded.items():
        log.info("Excluded %s of the %s: %s", f"{count:,}", noun, reason)


def sift(size: int, failures: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, int]]:
    """The mask of what passes, and a count by reason. Whatever fails several is counted under the first."""
    passing, counts = np.ones(size, bool), {}
    for reason, fails in failures.items():
        counts[reason] = int((passing & fails).sum())
        passing &= ~fails
    return passing, counts


def nothing_left(noun: str, excluded: dict[str, int]) -> InputError:
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items())
    return InputError(f"no {noun} are left ({reasons})" if reasons else f"there are no {noun}")


@dataclass(frozen=True)
class Survivors:
    """Positions of the samples or variants still in, and how many were left out for each reason."""

    noun: str
    kept: np.ndarray
    excluded: dict[str, int]

    def without(self, failures: dict[str, np.ndarray]) -> "Survivors":
        """Drop by masks over `kept`."""
        passing, counts = sift(len(self.kept), failures)
        excluded = self.excluded | {reason: count for reason, count in counts.items() if count}
        if not passing.any():
            raise nothing_left(self.noun, excluded)
        return Survivors(self.noun, self.kept[passing], excluded)

    def report(self) -> None:
        log_exclusions(self.noun, self.excluded)


def listed_samples(source: GenotypeSource, options: Any) -> Survivors:
    """What the `keep` and `remove` of some options leave."""
    samples, failures, excluded = source.samples, {}, {}
    if isinstance(source, JoinedSource) and source.n_left_out:
        excluded["not in every genotype file"] = source.n_left_out
    if options.keep is not None:
        failures["not listed in --keep"] = ~read_sample_list(options.keep, samples)
    if options.remove is not None:
        failures["listed in --remove"] = read_sample_list(options.remove, samples)
    return Survivors("samples", np.arange(len(samples)), excluded).without(failures)


class VariantFilter:
    """--extract, --exclude and --chr: for all the `variants`, or without those for any block of a stream."""

    def __init__(self, subsets: SubsetOptions, variants: pd.DataFrame | None = None) -> None:
        def read(lists: Any) -> IdSet | np.ndarray:
            return read_variant_ids(lists) if variants is None else read_variant_list(lists, variants)

        self.extract = None if subsets.extract is None else read(subsets.extract)
        self.exclude = None if subsets.exclude is None else read(subsets.exclude)
        self.chromosomes = subsets.chr

    def failures(self, table: pd.DataFrame, species: ChromosomeSet) -> dict[str, np.ndarray]:
        """By reason, in order, the mask of the table's variants that are left out."""

        def are_in(listed: IdSet | np.ndarray) -> np.ndarray:
            return listed.holds(table.ID) if isinstance(listed, IdSet) else listed

        failures = {}
        if self.extract is not None:
            failures["not listed in --extract"] = ~are_in(self.extract)
        if self.exclude is not None:
            failures[EXCLUDED] = are_in(self.exclude)
        if self.chromosomes is not None:
            failures["on another chromosome (--chr)"] = ~species.listed(table.CHROM, self.chromosomes)
        return failures
