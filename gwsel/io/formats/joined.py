"""Several files, such as one a chromosome, as one matrix."""

import logging
from functools import cached_property

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.genotypes.encode import join_rows, no_rows, share
from gwsel.genotypes.rows import Rows
from gwsel.io.formats.source import GenotypeSource
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import Resources

log = logging.getLogger(__name__)


def _positions(part: pd.DataFrame, samples: pd.DataFrame) -> np.ndarray:
    """Where each of `samples` is in `part`, or -1."""
    ids = ["FID", "IID"]
    if part[ids].equals(samples[ids]):
        return np.arange(len(samples))
    return pd.MultiIndex.from_frame(part[ids]).get_indexer(pd.MultiIndex.from_frame(samples[ids]))


class JoinedSource(GenotypeSource):
    """The variants of each file in turn, over the samples that all of them hold, in the order of the first.

    `n_left_out` counts the samples that only some of the files hold.
    """

    def __init__(self, parts: list[GenotypeSource], resources: Resources) -> None:
        self.parts, self.resources = parts, resources
        self.paths = list(dict.fromkeys(path for part in parts for path in part.paths))
        first = parts[0].samples
        positions = [_positions(part.samples, first) for part in parts]
        shared = np.ones(len(first), bool)
        for part, found in zip(parts, positions, strict=True):
            shared &= found >= 0
            if not shared.any():
                name = part.samples.attrs["source"]
                raise InputError(f"{name} has no sample in common with the genotype files before it")
        self._positions = [found[shared] for found in positions]
        self.samples = first[shared].reset_index(drop=True)
        others = [part.samples[["FID", "IID"]].drop(found) for part, found in self._each()]
        self.n_left_out = len(pd.concat(others).drop_duplicates())
        if self.n_left_out:
            fewest = min((part.samples for part in parts), key=len)
            log.warning(
                "%d samples are not in every genotype file, and are left out; %s has the fewest, %d",
                *(self.n_left_out, fewest.attrs["source"], len(fewest)),
            )

    def _each(self) -> list[tuple[GenotypeSource, np.ndarray]]:
        return list(zip(self.parts, self._positions, strict=True))

    @cached_property
    def variants(self) -> pd.DataFrame:
        tables = self.resources.map(lambda part: part.variants, self.parts)
        variants = pd.concat(tables, ignore_index=True)
        variants.attrs["source"] = f"{tables[0].attrs['source']} and {len(tables) - 1} more"
        return variants

    @property
    def encoding(self) -> Encoding:
        return min(part.encoding for part in self.parts)

    def read(self, variants: np.ndarray, resources: Resources, samples: np.ndarray | None = None) -> Rows:
        parts, start = [], 0
        for part, found in self._each():
            stop = start + len(part.variants)
            own = variants[(start <= variants) & (variants < stop)] - start
            positions = found if samples is None else found[samples]
            as_stored = np.array_equal(positions, np.arange(len(part.samples)))
            if len(own):
                allowed = share(resources, len(own), len(variants))
                parts.append(part.read(own, allowed, None if as_stored else positions))
            start = stop
        return (
            join_rows(parts, resources)
            if parts
            else no_rows(len(self.samples if samples is None else samples))
        )
