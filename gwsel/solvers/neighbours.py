"""The local LD among the variants that any fit works on."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import descent
from gwsel.runtime.resources import parallel

_WIDTH, _AT_ONCE = 64, 12


class Neighbours:
    """A band of XᵀX over `members`: each one's products with the next 63 in file order.

    It only steers the solver, so one band over all samples serves every fold and family. A new member
    pushes the others apart, so no product is ever computed twice.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.members, self.band = (
            matrix,
            np.zeros(0, np.int64),
            np.zeros((0, _WIDTH), np.float32),
        )

    def add(self, variants: np.ndarray) -> None:
        present = np.zeros(self.matrix.n_variants, bool)
        present[variants] = present[self.members] = True
        members = np.flatnonzero(present)
        if len(members) == len(self.members):
            return
        present[self.members] = False
        new = np.flatnonzero(is_new := present[members])
        band = np.zeros((len(members), _WIDTH), np.float32)
        descent.spread_band(self.band, np.searchsorted(members, self.members), band)

        def multiply(part: np.ndarray) -> None:
            first, last = max(part[0] - _WIDTH + 1, 0), part[-1] + _WIDTH
            descent.fill_band(
                self.matrix.cross(members[part], members[first:last]), part, first, is_new, band
            )

        # Each part is a few new members that lie close together, since they are multiplied with all their neighbours.
        stretches = np.split(new, 1 + np.flatnonzero(np.diff(new // _WIDTH)))
        parallel(
            multiply,
            [own[start : start + _AT_ONCE] for own in stretches for start in range(0, len(own), _AT_ONCE)],
        )
        self.members, self.band = members, band

    def blocks(self, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `correlation_blocks` of some members."""
        return descent.correlation_blocks(self.band, np.searchsorted(self.members, variants))
