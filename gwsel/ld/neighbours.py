"""The local LD among the variants that any fit works on."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.kernels import descent
from gwsel.runtime.resources import granted, parallel

_AT_ONCE, _NARROWEST, _WIDEST = 12, 64, 256
# The band is widened if this share of the members are linked to one in its outer quarter, as far as the memory allows.
_LINKED_R2, _FAR_REACHING, _SHARE_OF_MEMORY = 0.2, 0.1, 1 / 128


class Neighbours:
    """A band of XᵀX over `members`: each one's products with the next ones in file order, as far as LD reaches.

    It only steers the solver, so one band over all samples serves every fold and family. A new member
    pushes the others apart, so no product is computed twice until the band is widened.
    """

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.members = matrix, np.zeros(0, np.int64)
        self.band = np.zeros((0, _NARROWEST), np.float32)

    def add(self, variants: np.ndarray) -> None:
        present = np.zeros(self.matrix.n_variants, bool)
        present[variants] = present[self.members] = True
        members = np.flatnonzero(present)
        if len(members) == len(self.members):
            return
        self._fit_width(len(members))
        present[self.members], width = False, self.band.shape[1]
        new = np.flatnonzero(is_new := present[members])
        band = np.zeros((len(members), width), np.float32)
        descent.spread_band(self.band, np.searchsorted(members, self.members), band)

        def multiply(part: np.ndarray) -> None:
            first, last = max(part[0] - width + 1, 0), part[-1] + width
            descent.fill_band(
                self.matrix.thinned_cross(members[part], members[first:last]), part, first, is_new, band
            )

        # Each part is a few new members that lie close together, since they are multiplied with all their neighbours.
        stretches = np.split(new, 1 + np.flatnonzero(np.diff(new // width)))
        parallel(
            multiply,
            [own[start : start + _AT_ONCE] for own in stretches for start in range(0, len(own), _AT_ONCE)],
        )
        self.members, self.band = members, band

    def _fit_width(self, n_members: int) -> None:
        """Twice as wide if LD reaches further and the memory allows, or half as wide if it no longer does."""
        width, affordable = self.band.shape[1], _SHARE_OF_MEMORY * granted().memory / (8 * n_members)
        if width > max(affordable, _NARROWEST):
            self.band = self.band[:, : width // 2].copy()
        elif 2 * width <= min(affordable / 2, _WIDEST):
            n_linked = descent.count_linked(self.band, width - width // 4, _LINKED_R2)
            if n_linked > _FAR_REACHING * len(self.band):
                self.members, self.band = self.members[:0], np.zeros((0, 2 * width), np.float32)

    def blocks(self, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `correlation_blocks` of some members."""
        return descent.correlation_blocks(self.band, np.searchsorted(self.members, variants))
