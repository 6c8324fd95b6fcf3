"""All that solvers know of the genotypes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gwsel.resources import Resources


@dataclass(frozen=True)
class Sketch:
    """A cheap product with vectors that were rounded for it.

    For each vector v of `vectors` (C, n), `products` (C, p) is Xᵀv, off for variant j by at most
    `fill_error[j]` times the sum of |v| over the `n_missing[j]` samples that lack a call.
    """

    vectors: np.ndarray
    products: np.ndarray


class Columns(Protocol):
    """A few variants held ready for many products with single vectors, on the calling thread."""

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        """(n,) → (k,): Σᵢ xᵢⱼ^power · vectorᵢ, for power 1 or 2."""

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        """(k,) → (n,). Zero coefficients cost nothing."""


class Matrix(Protocol):
    """n samples × p variants, centred on `means`; a missing call is the mean, so it is 0 here.

    Vectors are the rows of 2-D arrays. `tdot`, `dot` and `sketch` are passes: each runs one Dask graph,
    so none may be called from a task. The other methods run on the calling thread.
    """

    n_samples: int
    n_variants: int
    means: np.ndarray
    resources: Resources

    def take(self, variants: np.ndarray) -> "Matrix":
        """Some of the variants, without copying."""

    def tdot(self, vectors: np.ndarray, power: int = 1) -> np.ndarray:
        """(C, n) → (C, p) float64: Σᵢ xᵢⱼ^power · vectorᵢ, for power 1 or 2."""

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        """(C, p) → (C, n) float64. Zero coefficients cost nothing."""

    def sketch(self, vectors: np.ndarray) -> Sketch:
        """`tdot` in integers."""

    def gather(self, variants: np.ndarray) -> Columns:
        """Hold some variants ready."""

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(k, n): the centred values of a few variants."""
