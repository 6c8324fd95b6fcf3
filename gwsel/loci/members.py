"""The variants of each locus: those selected, and the proxies of its confident signals."""

import numpy as np
import pandas as pd

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import window_r2

PROXY_R2 = 0.8
# Proxies are looked for within reach, but among at least and at most this many variants on either side.
_FEWEST, _MOST = 50, 1000


def find_proxies(matrix: Matrix, genome: Genome, signals: np.ndarray, reach: int) -> pd.DataFrame:
    """Rows `variant`, `signal`, `r2`: each variant that could stand for one of `signals`, with its best."""
    ranks, places = genome.ranks[signals], genome.coordinates[genome.order]
    chromosomes, located = genome.chromosomes[genome.order], genome.located[signals]
    before = ranks - np.searchsorted(places, places[ranks] - reach)
    after = np.searchsorted(places, places[ranks] + reach, side="right") - ranks - 1
    before, after = (np.clip(count * located, _FEWEST, _MOST) for count in (before, after))
    starts = np.maximum(ranks - before, np.searchsorted(chromosomes, chromosomes[ranks]))
    stops = np.minimum(ranks + after + 1, np.searchsorted(chromosomes, chromosomes[ranks], side="right"))
    r2 = window_r2(matrix, genome.order, np.column_stack([ranks, starts, stops]))
    rows, offsets = np.nonzero(r2 >= PROXY_R2)
    pairs = {
        "variant": genome.order[starts[rows] + offsets],
        "signal": signals[rows],
        "r2": r2[rows, offsets],
    }
    return pd.DataFrame(pairs).sort_values("r2", ascending=False, kind="stable").drop_duplicates("variant")


def r2_with_leads(matrix: Matrix, variants: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The r² of each of `variants` with its entry of `leads`. Rows of one lead must be adjacent, the lead first."""
    firsts = np.flatnonzero(variants == leads)
    stops = np.append(firsts[1:], len(variants))[: len(firsts)]
    # Windows of one width, however large a locus is.
    starts = np.flatnonzero((np.arange(len(variants)) - np.repeat(firsts, stops - firsts)) % 16 == 1)
    locus = np.searchsorted(firsts, starts) - 1
    windows = np.column_stack([firsts[locus], starts, np.minimum(starts + 16, stops[locus])])
    band, r2 = window_r2(matrix, variants, windows), np.ones(len(variants))
    r2[variants != leads] = band[np.arange(band.shape[1]) < (windows[:, 2] - starts)[:, None]]
    return r2


def assign_variants(genome: Genome, variants: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(p,): `rows` at `variants`, and at any located variant between two of one locus; elsewhere -1."""
    assignment = np.full(len(genome.order), -1)
    assignment[variants] = rows
    marks = genome.sorted(variants[genome.located[variants]])
    if len(marks) > 1:
        following = np.searchsorted(genome.ranks[marks], genome.ranks)
        before, after = marks[np.maximum(following - 1, 0)], marks[np.minimum(following, len(marks) - 1)]
        between = (before != after) & (assignment[before] == assignment[after]) & genome.located
        between &= (genome.chromosomes[before] == genome.chromosomes[after]) & (assignment < 0)
        assignment[between] = assignment[before[between]]
    return assignment
