"""Dosages in memory that are tested once, with the products of a test made cheap."""

import numpy as np

from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.kernels import buckets, carriers, products


class ImputedMatrix(EncodedMatrix):
    """Many vectors are multiplied with the carriers of the minor allele alone."""

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        if power == 2 or dtype is not np.float32 or len(vectors) <= products.GROUP:
            return super().tdot(vectors, power, dtype)
        block, parts = self.rows.fetch(slice(None)), []
        (stored,) = buckets.side_by_side(1, self.rows.n_samples + -self.rows.n_samples % carriers.WORD, dtype)
        for start in range(0, len(vectors), buckets.LANES):
            own = vectors[start : start + buckets.LANES]
            stored[self.places, : len(own)] = own.T
            totals = np.resize(own.sum(axis=1), buckets.LANES)
            parts.append(carriers.tdot(block.addresses, self.means, stored, totals).T[: len(own)])
        return np.vstack(parts)
