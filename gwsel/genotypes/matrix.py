"""All that solvers know of the genotypes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gwsel.runtime.resources import Resources


@dataclass(frozen=True)
class Sketch:
    """A cheap product with vectors that were rounded for it.

    For each v of the rounded `vectors` (C, n), `products` (C, p) is Xᵀv. Variant j's is off by at most
    `matrix.sketch_error[j] * max|v|`, and that error is linear in v, so sketches may be combined.
    """

    vectors: np.ndarray
    products: np.ndarray


class Columns(Protocol):
    """k variants held ready for many products with single vectors, on the calling thread."""

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        """(n,) → (k,): Σᵢ xᵢⱼ^power · vectorᵢ, for power 1 or 2."""

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        """(k,) → (n,). Zero coefficients cost nothing."""

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        """Pieces of XᵀX: for each row (j, start, stop) of `windows`, its entries [j, start:stop], left-aligned."""


class Matrix(Protocol):
    """n samples × p variants, centred on `means`; a missing call is the mean, so it is 0 here.

    Vectors are the rows of 2-D arrays, and results are float64. `dtype` is the least precision to compute in:
    float32 is right to about seven digits and several times faster. `tdot`, `dot` and `sketch` are passes:
    each runs one Dask graph, so none may be called from a task. The other methods run on the calling thread.
    """

    @property
    def n_samples(self) -> int: ...

    @property
    def n_variants(self) -> int: ...

    @property
    def means(self) -> np.ndarray: ...

    @property
    def resources(self) -> Resources: ...

    @property
    def sketch_error(self) -> np.ndarray:
        """(p,): see `Sketch`."""

    @property
    def is_resident(self) -> bool:
        """Whether all of it is in memory, so that a pass reads no file."""

    def checksums(self) -> np.ndarray:
        """(p,): numbers that change when a genotype does, and are the same on every machine. A pass."""

    def hold(self, variants: np.ndarray) -> bool:
        """Keep these variants in memory for now, and say if all fit. Not from a task."""

    def sketch_cost(self, n_vectors: int) -> float:
        """The time of a sketch, in products of one gathered variant with one vector."""

    def take(self, variants: np.ndarray) -> "Matrix":
        """Some of the variants."""

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        """(C, n) → (C, p): Σᵢ xᵢⱼ^power · vectorᵢ, for power 1 or 2."""

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`tdot` of weights (C, n) at powers 1 and 2: a pass, and a cheap one where weights are 0 or equal."""

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """(C, p) → (C, n). Variants whose coefficients are all zero cost nothing."""

    def sketch(self, vectors: np.ndarray) -> Sketch:
        """`tdot` in integers."""

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> Columns:
        """Hold some variants ready."""

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(k, n) of `dtype`: the centred values of a few variants."""
