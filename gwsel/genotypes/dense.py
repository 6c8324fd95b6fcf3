"""The matrix of general predictors: a NumPy or Dask array of any numbers, multiplied by BLAS in float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import granted


@dataclass(frozen=True, eq=False)
class DenseMatrix(Matrix):
    """`values` (variants, samples) are centred and imputed.

    A Dask array stays lazy unless it fits in memory, with the copies that centring takes.
    """

    values: Any
    means: np.ndarray
    holds_genotypes = False

    @classmethod
    def of(cls, values: Any) -> "DenseMatrix":
        """`values` is (samples, variants), with NaN for missing."""
        values = values.T.astype(np.float64)
        if values.nbytes <= granted().room // 3:
            values = np.ascontiguousarray(values)
        present = ~np.isnan(values)
        means = np.asarray(np.nansum(values, axis=1) / np.maximum(present.sum(axis=1), 1))
        return cls(np.where(present, values - means[:, None], 0.0), means)

    @property
    def n_samples(self) -> int:
        return self.values.shape[1]

    @property
    def is_resident(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        return np.ascontiguousarray(self.values[variants], dtype)
