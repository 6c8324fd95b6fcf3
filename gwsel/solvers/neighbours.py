"""The local LD among the variants that any fit works on."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import descent
from gwsel.runtime.resources import granted, parallel

_FIRST_WIDTH, _MOST_WIDTH = 16, 64
# Solves that take more iterations than this are slowed by LD that the band does not reach.
_SLOW = 8


class Neighbours:
    """A band of XᵀX over `members`: each one's products with the next `width - 1` in file order.

    It only steers the solver, so one band over all samples serves every fold and family. A new member
    pushes the others apart, so no product is ever computed twice.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._start(_FIRST_WIDTH)

    def _start(self, width: int) -> None:
        self.width, self.members, self.band = width, np.zeros(0, np.int64), np.zeros((0, width))

    def adapt(self, iterations: float) -> None:
        """Start again with a wider band if the last solves took that many iterations on average."""
        if iterations > _SLOW and self.width < _MOST_WIDTH:
            self._start(2 * self.width)

    def add(self, variants: np.ndarray) -> None:
        present = np.zeros(self.matrix.n_variants, bool)
        present[variants] = present[self.members] = True
        members = np.flatnonzero(present)
        if len(members) == len(self.members):
            return
        present[self.members] = False
        new = np.flatnonzero(present[members])
        windows = np.column_stack(
            [new, np.maximum(new - self.width + 1, 0), np.minimum(new + self.width, len(members))]
        )

        def multiply(part: np.ndarray) -> np.ndarray:
            first, last = part[0, 1], part[-1, 2]
            products = self.matrix.gather(members[first:last]).neighbour_products(part - first)
            return np.pad(products, ((0, 0), (0, 2 * self.width - products.shape[1])))

        parts = np.array_split(windows, min(len(new), granted().threads))
        products = np.vstack(parallel(multiply, parts))
        band = np.zeros((len(members), self.width))
        descent.merge_band(self.band, np.searchsorted(members, self.members), windows, products, band)
        self.members, self.band = members, band

    def blocks(self, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `correlation_blocks` of some members."""
        return descent.correlation_blocks(self.band, np.searchsorted(self.members, variants))
