"""Pairs of close relatives, and the groups that they form."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel import kernels
from gwsel.io.sample_tables import read_kinship
from gwsel.runtime.options.structure import SECOND_DEGREE, StructureOptions


@dataclass(frozen=True)
class Relatives:
    """Among `n_samples`, the `pairs` (m, 2) of positions whose `kinship` (m,) is at least `cutoff`.

    `families` (n,) numbers any large families, whose members need not all be in pairs.
    """

    n_samples: int
    pairs: np.ndarray
    kinship: np.ndarray
    cutoff: float
    families: np.ndarray | None = None

    @classmethod
    def none(cls, n_samples: int) -> "Relatives":
        return cls(n_samples, np.zeros((0, 2), np.int64), np.zeros(0), SECOND_DEGREE)

    def among(self, samples: np.ndarray) -> "Relatives":
        """The pairs within some of the samples, by position among those."""
        places = np.full(self.n_samples, -1)
        places[samples] = np.arange(len(samples))
        pairs = places[self.pairs]
        kept = (pairs >= 0).all(axis=1)
        families = None if self.families is None else self.families[samples]
        return Relatives(len(samples), pairs[kept], self.kinship[kept], self.cutoff, families)

    @property
    def n_related(self) -> int:
        return int(np.count_nonzero(np.bincount(self.pairs.ravel())))

    def with_family_ties(self) -> "Relatives":
        """With a chain of the closest pairs through each of the `families`, which `groups` then join first."""
        if self.families is None:
            return self
        order = np.argsort(self.families, kind="stable")
        ties = np.c_[order[:-1], order[1:]][np.diff(self.families[order]) == 0]
        kinship = np.append(np.ones(len(ties)), self.kinship)
        return Relatives(self.n_samples, np.vstack([ties, self.pairs]), kinship, self.cutoff)

    def groups(self, largest: int) -> np.ndarray:
        """Each sample's group. Pairs join closest first, unless their group would grow past `largest`."""
        closest = self.pairs[np.argsort(-self.kinship, kind="stable")].astype(np.int64)
        return pd.factorize(kernels.pairs.join_pairs(self.n_samples, closest, int(largest)))[0]


def read_relatives(options: StructureOptions, samples: pd.DataFrame) -> Relatives | None:
    """The pairs of --kinship among the genotype file's `samples`; None without that option."""
    if options.kinship is None:
        return None
    cutoff = options.kinship_cutoff
    return Relatives(len(samples), *read_kinship(options.kinship, samples, cutoff), cutoff)
