"""The score of every pair: Σ rᵢaᵢbᵢ for centred variants a and b, and the residual r of a model without the pair.

For a block of variants a, the vectors r·a are rounded to one byte and multiplied with all b in one integer pass.
"""

import logging
from dataclasses import dataclass

import numpy as np

from gwsel.association.interactions.pairs import Pairs
from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import granted, parallel

log = logging.getLogger(__name__)

MOST_SURVIVORS = 100_000
# Sizes that keep a block's rounded vectors in the L2 cache, and a pass's products in the L3 cache.
_BLOCK_BYTES, _PRODUCTS = 1 << 18, 1 << 21
_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 128
_PRODUCTS_A_ROUND = 3e12
_SAMPLED = 200_000


@dataclass(frozen=True)
class Screened:
    """What a screen found. `n_passed` pairs passed, and `strongest` has up to `MOST_SURVIVORS` of them.

    Its rows are |z| and the two variants. `sample` is the |z| of evenly spread pairs, whether they passed or not.
    """

    strongest: np.ndarray
    n_passed: int
    sample: np.ndarray

    @classmethod
    def join(cls, parts: list["Screened"]) -> "Screened":
        rows = np.vstack([np.empty((0, 3)), *(part.strongest for part in parts)])
        if len(rows) > MOST_SURVIVORS:
            rows = rows[np.lexsort(rows.T[::-1])[-MOST_SURVIVORS:]]
        sample = np.concatenate([[], *(part.sample for part in parts)])
        return cls(rows, sum(part.n_passed for part in parts), sample)

    def survivors(self, least: float) -> np.ndarray:
        """The variants (k, 2) of the pairs whose |z| reaches `least`, in file order."""
        pairs = self.strongest[self.strongest[:, 0] >= least, 1:].astype(np.int64)
        return np.unique(np.sort(pairs, axis=1), axis=0)


def screen(matrix: Matrix, residual: np.ndarray, pairs: Pairs, least: float) -> Screened:
    """A pair passes if its |z| reaches `least`."""
    resources, n_samples, n_pairs = granted(), matrix.n_samples, pairs.count()
    residual = residual / np.abs(residual).max()
    # Without LD, the score's variance is the product of these two variants' figures.
    variances = matrix.tdot(residual[None] ** 2, power=2)[0] / np.linalg.norm(residual)
    scales = (np.maximum(variances, 1e-30) ** -0.5)[pairs.order].astype(np.float32)
    ordered = matrix.take(pairs.order)
    size = 4 * int(np.clip(_BLOCK_BYTES // n_samples, _SMALLEST_BLOCK, _LARGEST_BLOCK) // 4)
    stride = 1 + n_pairs // _SAMPLED

    def multiply(block: np.ndarray, vectors: np.ndarray, partners: np.ndarray) -> Screened:
        products = ordered.take(partners).sketch(vectors).products
        np.abs(products, out=products)

        def rows_at(cells: np.ndarray) -> np.ndarray:
            rows, columns = np.divmod(cells, len(partners))
            ones, others = block[rows], partners[columns]
            found = np.c_[products[rows, columns] * scales[others], pairs.order[ones], pairs.order[others]]
            return found[pairs.includes(ones, others)]

        passed = rows_at(np.flatnonzero(products >= np.float32(least) / scales[partners]))
        return Screened(passed, len(passed), rows_at(np.arange(stride // 2, products.size, stride))[:, 0])

    def scan(start: int) -> Screened:
        block, found = np.arange(start, min(start + size, pairs.n_leading)), Screened.join([])
        if len(partners := pairs.partners(block)):
            vectors = ordered.decode(block, np.float32) * residual.astype(np.float32) * scales[block, None]
            for part in np.array_split(partners, 1 + len(partners) * size // _PRODUCTS):
                found = Screened.join([found, multiply(block, vectors, part)])
        return found

    starts, found = np.arange(0, pairs.n_leading, size), Screened.join([])
    n_rounds = min(1 + int(n_pairs * n_samples / _PRODUCTS_A_ROUND), -(-len(starts) // resources.threads))
    for done in range(n_rounds):
        # Each round takes blocks from all over the triangle, so that rounds are equally long.
        found = Screened.join([found, *parallel(scan, starts[done::n_rounds].tolist())])
        if n_rounds > 1:
            log.info("Screened %.1f%%", 100 * (done + 1) / n_rounds, extra={"progress": (done + 1, n_rounds)})
    return found
