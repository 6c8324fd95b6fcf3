"""Moving weights onto other variants: what the absent ones add to the score is regressed on their neighbours."""

from collections.abc import Callable
from threading import Lock

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.runtime.resources import parallel

MOST_SAMPLES = 8192
# A window holds the absent variants that lie among _CORE available ones, and _FLANK more on either side.
_CORE, _FLANK = 128, 64
# The ridge on the neighbours' correlations: this share of their number over that of the samples.
_RIDGE = 0.25


def transfer_bytes(n_variants: int, threads: int) -> int:
    return 250 * n_variants + threads * 16 * (_CORE + 2 * _FLANK) * MOST_SAMPLES


def stand_ins(
    genome: Genome,
    read: Callable[[np.ndarray], Matrix],
    absent: np.ndarray,
    beta: np.ndarray,
    available: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
    """Weights (p,) on the `available` variants (a mask) that best give Σ beta·x over those at `absent`.

    With them come the means (p,) of the variants that took part, and how much (n,) of each sample's new score comes
    from its own part in the regressions. `read` gives the genotypes of some variants.
    """
    windows = _windows(genome, absent, available)
    weights, means = np.zeros((2, len(available)))
    if not windows:
        return weights, means, 0.0
    needed = np.unique(np.concatenate([absent, *(neighbours for _, neighbours in windows)]))
    matrix, lock = read(needed), Lock()
    flattery = np.zeros(matrix.n_samples)

    def regress(window: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        members, neighbours = window
        part = matrix.gather(np.searchsorted(needed, absent[members])).dot(beta[members])
        found, own = _ridge(matrix, np.searchsorted(needed, neighbours), part)
        with lock:
            flattery[:] += own
        return found

    for (_, neighbours), found in zip(windows, parallel(regress, windows), strict=True):
        weights[neighbours] += found
    means[needed] = matrix.means
    return weights, means, flattery


def _windows(
    genome: Genome, absent: np.ndarray, available: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Places in `absent`, and the available variants around them on their chromosome."""
    candidates = genome.order[available[genome.order]]
    slots = np.searchsorted(genome.ranks[candidates], genome.ranks[absent])
    chromosomes, order = genome.chromosomes[absent], np.argsort(genome.ranks[absent])
    changes = (np.diff(chromosomes[order]) != 0) | (np.diff(slots[order] // _CORE) != 0)
    windows = []
    for members in np.split(order, 1 + np.flatnonzero(changes)) if len(absent) else ():
        near = candidates[max(0, slots[members[0]] - _FLANK) : slots[members[-1]] + _FLANK]
        if len(near := near[genome.chromosomes[near] == chromosomes[members[0]]]):
            windows.append((members, near))
    return windows


def _ridge(matrix: Matrix, variants: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each sample's fitted value less the one that it would get if it were left out."""
    columns = matrix.decode(variants, np.float32)
    gram = (columns @ columns.T).astype(float)
    # A variant that does not vary has a column of zeros, and gets no weight.
    penalties = _RIDGE * len(variants) / matrix.n_samples * np.maximum(gram.diagonal(), 1)
    inverse = np.linalg.inv(gram + np.diag(penalties))
    weights = inverse @ (columns @ values.astype(np.float32))
    leverages = np.einsum("jn,jn->n", inverse.astype(np.float32) @ columns, columns)
    return weights, (values - weights.astype(np.float32) @ columns) * leverages / (1 - leverages)
