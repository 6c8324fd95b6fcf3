"""Many products with one region's genotypes. Most variants of a sequence are rare, and cost only their carriers."""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import RoughColumns
from gwsel.genotypes.missing import Gaps
from gwsel.genotypes.rows import READ_BYTES
from gwsel.kernels import carriers

# Measured: a listed call takes as long as this many packed ones.
_PACKED_A_LISTED = 48
_MOST_LISTED = READ_BYTES // 8


class SplitColumns:
    """The `Columns` of a `matrix` of hard calls: its `rare` variants as lists, and its `common` ones packed."""

    def __init__(self, matrix: EncodedMatrix) -> None:
        most = (
            np.ceil(np.minimum(matrix.means, 2 - matrix.means) * matrix.n_samples).astype(int)
            + matrix.n_missing
        )
        order = np.argsort(most, kind="stable")
        is_rare = (most[order] * _PACKED_A_LISTED < matrix.n_samples) & (most[order].cumsum() < _MOST_LISTED)
        self.rare, self.common = np.sort(order[is_rare]), np.sort(order[~is_rare])
        count, size, places = len(self.rare), most[self.rare].sum() + 1, Gaps(matrix).places
        self._lists = carriers.Lists(
            np.empty(count),
            np.zeros(count + 1, np.int64),
            np.empty(size, np.uint32),
            np.empty(size, np.float32),
        )
        for span, block in matrix.rows.take(self.rare).blocks():
            carriers.find(block.addresses, matrix.means[self.rare[span]], places, self._lists, span.start)
        assert self._lists.bounds[-1] < size, "the means are not those of the samples"
        self._packed, self._rough = matrix.gather(self.common), matrix.rough(self.common)

    @property
    def rough(self) -> RoughColumns | None:
        """Not kept, since a cycle of references would hold the lists of many regions until garbage is collected."""
        return self._rough and _RoughColumns(self, self._rough)

    def with_rare_products(self, of_common: np.ndarray, vector: np.ndarray) -> np.ndarray:
        out = np.empty(len(self.rare) + len(self.common))
        out[self.common], out[self.rare] = of_common, carriers.tdot(self._lists, vector)
        return out

    def with_rare_sum(self, of_common: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        carriers.dot(self._lists, coefficients[self.rare], of_common)
        return of_common

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        assert power == 1
        return self.with_rare_products(self._packed.tdot(vector), vector)

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        return self.with_rare_sum(self._packed.dot(coefficients[self.common]), coefficients)


@dataclass(frozen=True)
class _RoughColumns:
    exact: SplitColumns
    packed: RoughColumns

    def tdot(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rounded, products = self.packed.tdot(vector)
        return rounded, self.exact.with_rare_products(products, rounded)

    def dot(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rounded, common = coefficients.copy(), self.exact.common
        rounded[common], total = self.packed.dot(coefficients[common])
        return rounded, self.exact.with_rare_sum(total, coefficients)
