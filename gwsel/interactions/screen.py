"""The score of every pair: Σ rᵢaᵢbᵢ for centred variants a and b, and the residual r of a model without the pair.

For a block of variants a, the vectors r·a are rounded to one byte and multiplied with all b in one integer pass.
"""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from gwsel.interactions.pairs import Pairs
from gwsel.interactions.serial import Serial

log = logging.getLogger(__name__)

MOST_SURVIVORS = 100_000
# A block's rounded vectors stay in the second cache, and a pass's products in the third.
_BLOCK_BYTES, _PRODUCTS = 1 << 18, 1 << 21
_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 128
_PRODUCTS_A_ROUND = 3e12


def screen(matrix: Any, residual: np.ndarray, pairs: Pairs, least: float) -> tuple[np.ndarray, int]:
    """The pairs (k, 2) of variants whose |z| reaches `least`, up to `MOST_SURVIVORS`, and how many did."""
    resources, n_samples = matrix.resources, matrix.n_samples
    residual = residual / np.abs(residual).max()
    # Without LD, the score's variance is the product of these two variants' figures.
    variances = matrix.tdot(residual[None] ** 2, power=2)[0] / np.linalg.norm(residual)
    scales = (np.maximum(variances, 1e-30) ** -0.5)[pairs.order].astype(np.float32)
    ordered = replace(matrix.take(pairs.order), resources=Serial.within(resources))
    size = 4 * int(np.clip(_BLOCK_BYTES // n_samples, _SMALLEST_BLOCK, _LARGEST_BLOCK) // 4)

    def scan(start: int) -> tuple[np.ndarray, int]:
        """Rows |z|, one, other."""
        block, found, count = np.arange(start, min(start + size, pairs.n_leading)), np.empty((0, 3)), 0
        if not len(partners := pairs.partners(block)):
            return found, count
        vectors = ordered.decode(block, np.float32) * residual.astype(np.float32) * scales[block, None]
        for part in np.array_split(partners, 1 + len(partners) * size // _PRODUCTS):
            z = ordered.take(part).sketch(vectors).products
            np.abs(z, out=z)
            rows, columns = np.divmod(np.flatnonzero(z >= np.float32(least) / scales[part]), len(part))
            ones, others = block[rows], part[columns]
            new = np.c_[z[rows, columns] * scales[others], ones, others][pairs.includes(ones, others)]
            found, count = _strongest([found, new]), count + len(new)
        return found, count

    starts, survivors, n_passed = np.arange(0, pairs.n_leading, size), np.empty((0, 3)), 0
    n_rounds = min(
        1 + int(pairs.count() * n_samples / _PRODUCTS_A_ROUND), -(-len(starts) // resources.threads)
    )
    for done in range(n_rounds):
        # Each round takes blocks from all over the triangle, so that rounds are equally long.
        found, counts = zip(*resources.map(scan, starts[done::n_rounds].tolist()), strict=True)
        survivors, n_passed = _strongest([survivors, *found]), n_passed + sum(counts)
        if n_rounds > 1:
            log.info("Screened %.1f%%", 100 * (done + 1) / n_rounds, extra={"progress": (done + 1, n_rounds)})
    return np.unique(np.sort(pairs.order[survivors[:, 1:].astype(np.int64)], axis=1), axis=0), n_passed


def _strongest(parts: list[np.ndarray]) -> np.ndarray:
    rows = np.vstack(parts)
    return rows if len(rows) <= MOST_SURVIVORS else rows[np.lexsort(rows.T[::-1])[-MOST_SURVIVORS:]]
