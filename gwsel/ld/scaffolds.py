"""Scaffolds that LD joins. An assembly may have one chromosome in many pieces, in any order."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import FAR_REACHING_R2
from gwsel.ld.r2 import GATHERED, cross_r2
from gwsel.runtime.resources import parallel

_MOST_ANCHORS = 256
# No two of a great many unlinked variants have an r² of this over the samples.
_CHANCE = 40
# Ancestry links all chromosomes, so scaffolds are joined only up to this share of the variants.
_LARGEST = 0.25


def linked_blocks(matrix: Matrix, genome: Genome, sizes: np.ndarray) -> np.ndarray:
    """`genome.blocks`, but a scaffold that is linked to a variant of the largest `sizes` (p,) shares its block.

    Otherwise one signal would lie in several blocks, and in the background that each is tested against.
    """
    anchors = np.argsort(-sizes, kind="stable")[: min(_MOST_ANCHORS, np.count_nonzero(sizes > 0))]
    if not (len(loose := np.flatnonzero(genome.on_scaffold)) and len(anchors)):
        return genome.blocks
    pieces = genome.chromosomes + 1

    def best_links(variants: np.ndarray) -> np.ndarray:
        r2 = cross_r2(matrix, anchors, variants) * (pieces[anchors, None] != pieces[variants])
        return np.array([r2.max(axis=0), pieces[variants], pieces[anchors[r2.argmax(axis=0)]]])

    links = parallel(best_links, np.array_split(loose, 1 + len(loose) // GATHERED))
    own = anchors[genome.on_scaffold[anchors]]
    among = cross_r2(matrix, own, anchors), pieces[own, None], pieces[anchors]
    r2, ones, others = np.hstack([*links, np.reshape(np.broadcast_arrays(*among), (3, -1))])
    order = np.argsort(-r2, kind="stable")[
        : np.count_nonzero(r2 >= max(FAR_REACHING_R2, _CHANCE / matrix.n_samples))
    ]
    pairs = dict.fromkeys(
        zip(ones[order].astype(int).tolist(), others[order].astype(int).tolist(), strict=True)
    )
    groups = _joined(np.bincount(pieces), list(pairs), _LARGEST * len(pieces))
    blocks = np.zeros(len(groups), np.int64)
    blocks[pieces] = genome.blocks
    return blocks[groups[pieces]]


def _joined(counts: np.ndarray, pairs: list[tuple[int, int]], most: float) -> np.ndarray:
    """For each piece, the largest of those that the `pairs` join it to, in turn, while their `counts` allow."""
    parents = np.arange(len(counts))

    def root(piece: int) -> int:
        while parents[piece] != piece:
            piece = parents[piece]
        return piece

    for pair in pairs:
        small, large = sorted(map(root, pair), key=counts.__getitem__)
        if small != large and counts[small] + counts[large] <= most:
            parents[small], counts[large] = large, counts[small] + counts[large]
    return np.array([root(piece) for piece in range(len(counts))])
