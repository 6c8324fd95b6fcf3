"""The matrix of general predictors: a NumPy or Dask array of any numbers, multiplied by BLAS in float64."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwsel.genotypes.matrix import Sketch
from gwsel.genotypes.rows import CHUNK_BYTES
from gwsel.runtime.resources import Resources

_BLAS_SPEEDUP = 8


@dataclass(frozen=True, eq=False)
class DenseMatrix:
    """A `Matrix` on the rows `index` of `values` (variants, samples), which are centred and imputed.

    A Dask array stays lazy unless it fits in memory, with the copies that centring takes.
    """

    values: Any
    index: np.ndarray
    means: np.ndarray
    resources: Resources

    @classmethod
    def of(cls, values: Any, resources: Resources) -> "DenseMatrix":
        """`values` is (samples, variants), with NaN for missing."""
        values = values.T.astype(np.float64)
        if values.nbytes <= resources.room // 3:
            values = np.ascontiguousarray(values)
        present = ~np.isnan(values)
        means = np.asarray(np.nansum(values, axis=1) / np.maximum(present.sum(axis=1), 1))
        return cls(np.where(present, values - means[:, None], 0.0), np.arange(len(means)), means, resources)

    @property
    def n_samples(self) -> int:
        return self.values.shape[1]

    @property
    def n_variants(self) -> int:
        return len(self.index)

    @property
    def sketch_error(self) -> np.ndarray:
        return np.zeros(self.n_variants, np.float32)

    @property
    def is_resident(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def checksums(self) -> np.ndarray:
        chunks = self._chunks(np.arange(self.n_variants))
        return np.array([zlib.crc32(row) for chunk in chunks for row in self.decode(chunk)])

    def hold(self, variants: np.ndarray) -> bool:
        return True

    def sketch_cost(self, n_vectors: int) -> float:
        return self.n_variants * max(1, n_vectors / _BLAS_SPEEDUP)

    def take(self, variants: np.ndarray) -> "DenseMatrix":
        return replace(self, index=self.index[variants], means=self.means[variants])

    def _chunks(self, variants: np.ndarray) -> list[np.ndarray]:
        return np.array_split(variants, 1 + 8 * self.n_samples * len(variants) // CHUNK_BYTES)

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        chunks = self._chunks(np.arange(self.n_variants))
        return np.hstack(self.resources.map(lambda chunk: vectors @ self.decode(chunk).T ** power, chunks))

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.tdot(weights), self.tdot(weights, power=2)

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        chunks = self._chunks(np.flatnonzero(coefficients.any(axis=0)))
        return np.sum(
            self.resources.map(lambda chunk: coefficients[:, chunk] @ self.decode(chunk), chunks), axis=0
        )

    def sketch(self, vectors: np.ndarray) -> Sketch:
        return Sketch(vectors, self.tdot(vectors))

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> "DenseColumns":
        return DenseColumns(self.decode(variants))

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        return np.ascontiguousarray(self.values[self.index[variants]], dtype)


@dataclass(frozen=True)
class DenseColumns:
    """The `Columns` of a `DenseMatrix`."""

    values: np.ndarray

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        return (self.values if power == 1 else self.values**power) @ vector

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients @ self.values

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))
        for products, (row, start, stop) in zip(out, windows, strict=True):
            products[: stop - start] = self.values[start:stop] @ self.values[row]
        return out
