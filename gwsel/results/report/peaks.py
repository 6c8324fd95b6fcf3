"""Associations grouped by distance alone, where no LD is at hand."""

import numpy as np
import pandas as pd

from gwsel.ld.genome import Genome


def peaks_of(variants: pd.DataFrame, strength: np.ndarray, reach: int) -> np.ndarray:
    """For each of the `variants` (CHROM, POS, ID), the row of its peak.

    The strongest is a peak and takes all within `reach` base pairs, then the strongest of the rest, and so on.
    A variant without a position goes only with those of its own ID.
    """
    genome, names = Genome.of(variants), variants["ID"].to_numpy(object)
    apart = np.where(names == ".", len(names) + np.arange(len(names)), pd.factorize(names)[0])
    places = np.where(genome.placed, genome.coordinates, -(1 + apart) * (reach + 1) - reach)
    order = np.argsort(places)
    starts, stops = np.searchsorted(places[order], [places - reach, places + reach + 1])
    peaks = np.full(len(places), -1)
    for row in np.argsort(-strength, kind="stable").tolist():
        if peaks[row] < 0:
            near = order[starts[row] : stops[row]]
            peaks[near[peaks[near] < 0]] = row
    return peaks
