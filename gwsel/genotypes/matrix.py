"""All that solvers know of the genotypes."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from gwsel.caching import cached_property
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.rows import CHUNK_BYTES, Rows
from gwsel.runtime.resources import granted, parallel

ADDITIVE, DOMINANCE, PAIR = range(3)
_BLAS_SPEEDUP = 8

# Some vectors as a matrix has laid them out for its kernels, under a key of its own.
Layouts = dict[Any, Any]


@dataclass(frozen=True)
class Terms:
    """Each column's kind is in `kinds`, and its variants in `parents` (p, 2): twice the same but for a pair."""

    kinds: np.ndarray
    parents: np.ndarray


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


class RoughColumns(Protocol):
    """`Columns` in small integers. Each product returns what it was given, rounded, and the result for that.

    A missing call is rounded too, so these steer a search and prove nothing.
    """

    def tdot(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def dot(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class DecodedColumns:
    """`Columns` that are held as their `values` (k, n)."""

    values: np.ndarray

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        return (self.values if power == 1 else self.values**power) @ vector

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients @ self.values


class Matrix(ABC):
    """n samples × p variants, centred on `means` (p,); a missing call is the mean, so it is 0 here.

    A new kind needs only `n_samples`, `means`, `holds_genotypes` and `decode`. All else then works from decoded
    values, and may be replaced by something faster. Vectors are the rows of 2-D arrays, and results are float64.
    `dtype` is the least precision to compute in: float32 is right to about seven digits and several times faster.
    """

    if TYPE_CHECKING:
        # Any attribute, field or property will do.
        @property
        def means(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def n_samples(self) -> int: ...

    @property
    @abstractmethod
    def holds_genotypes(self) -> bool:
        """Whether the values are copies of an allele, from 0 to 2, and not predictors of any other kind."""

    @abstractmethod
    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(k, n) of `dtype`: the centred values of a few variants. Several threads may call it at once."""

    @property
    def n_variants(self) -> int:
        return len(self.means)

    @property
    def terms(self) -> Terms | None:
        """What the columns are, unless each is a variant."""
        return None

    @property
    def holds_dosages(self) -> bool:
        """Whether its genotypes are imputed, so that each variant has an imputation quality."""
        return False

    @cached_property
    def n_missing(self) -> np.ndarray:
        """(p,): the samples in which each variant's value is the mean, for want of a call."""
        return np.zeros(self.n_variants, np.int32)

    @property
    def is_resident(self) -> bool:
        """Whether all of it is in memory, so that a pass reads no file."""
        return True

    @property
    def has_quick_cross(self) -> bool:
        """Whether `cross` is several times faster than floats, and its correlations good to three or four digits."""
        return False

    @cached_property
    def sketch_error(self) -> np.ndarray:
        """(p,): see `Sketch`."""
        return np.zeros(self.n_variants, np.float32)

    def _chunks(self, variants: np.ndarray | None = None) -> list[np.ndarray]:
        variants = np.arange(self.n_variants) if variants is None else variants
        return np.array_split(variants, 1 + 8 * self.n_samples * len(variants) // CHUNK_BYTES)

    def checksums(self) -> np.ndarray:
        """(p,): numbers that change when a genotype does, and are the same on every machine. A pass."""
        rows = (row for chunk in self._chunks() for row in self.decode(chunk))
        return np.array([zlib.crc32(np.ascontiguousarray(row).data) for row in rows])

    def packed(self) -> tuple[Rows, np.ndarray]:
        """If it `holds_genotypes`: those as encoded rows, and the positions of its samples in them."""

        def copies(span: slice) -> np.ndarray:
            return self.decode(np.arange(span.start, span.stop)) + self.means[span, None]

        rows = decode_rows(copies, (self.n_variants, self.n_samples))
        return rows, np.arange(self.n_samples)

    def hold(self, variants: np.ndarray) -> bool:
        """Keep these variants in memory for now, and say if all fit. Not from a task."""
        return True

    def take(self, variants: np.ndarray) -> "Matrix":
        """Some of the variants."""
        return Submatrix(self, variants, slice(None), self.means[variants])

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        """(C, n) → (C, p): Σᵢ xᵢⱼ^power · vectorᵢ, for power 1 or 2. A pass."""
        return np.hstack(parallel(lambda chunk: vectors @ self.decode(chunk).T ** power, self._chunks()))

    def tdot_again(self, vectors: np.ndarray, layouts: Layouts, dtype: type = np.float32) -> np.ndarray:
        """`tdot` of `vectors` that serve many times. Their owner keeps their `layouts`, which start empty."""
        return self.tdot(vectors, dtype=dtype)

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`tdot` of weights (C, n) at powers 1 and 2."""
        return self.tdot(weights), self.tdot(weights, power=2)

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """(C, p) → (C, n). A pass, in which variants whose coefficients are all zero cost nothing."""

        def add_up(variants: np.ndarray) -> np.ndarray:
            parts = (coefficients[:, chunk] @ self.decode(chunk) for chunk in self._chunks(variants))
            return sum(parts, np.zeros((len(coefficients), self.n_samples)))

        used = np.flatnonzero(coefficients.any(axis=0))
        return np.sum(parallel(add_up, np.array_split(used, granted().threads)), axis=0)

    def rough_dot(self, coefficients: np.ndarray) -> np.ndarray:
        """`dot` to about a hundredth, if that is faster."""
        return self.dot(coefficients)

    def pair_products(self, pairs: Any) -> np.ndarray:
        """(p,): xᵀ·pairs·x for each variant, where `pairs` (n, n) is a SciPy array of compressed rows. A pass."""
        decoded = (self.decode(chunk) for chunk in self._chunks())
        return np.concatenate([np.vecdot(values @ pairs, values) for values in decoded])

    def sketch(self, vectors: np.ndarray) -> Sketch:
        """`tdot`, in integers where that is faster. The `vectors` may be integers already."""
        return Sketch(vectors := vectors.astype(np.float64, copy=False), self.tdot(vectors))

    def sketch_cost(self, n_vectors: int) -> float:
        """The time of a sketch, in products of one gathered variant with one vector."""
        return self.n_variants * max(1, n_vectors / _BLAS_SPEEDUP)

    def gather_cost(self, sets: Sequence[np.ndarray]) -> float:
        """In the same unit, the time to `hold` these sets of variants and to multiply each with one vector."""
        return sum(map(len, sets))

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> Columns:
        """Hold some variants ready."""
        return DecodedColumns(self.decode(variants))

    def rough(self, variants: np.ndarray) -> RoughColumns | None:
        """Something much faster than `gather`, if there is such a thing."""
        return None

    def cross(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(left, right): a block of XᵀX, on the calling thread. A missing call may be off by 1/62 of a copy."""
        values = self.decode(left, np.float32)
        return np.hstack([values @ self.decode(chunk, np.float32).T for chunk in self._chunks(right)])

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        """For each row (j, start, stop) of `windows`, XᵀX[j, start:stop], left-aligned. It holds all the variants."""
        values = self.decode(np.arange(self.n_variants))
        out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))
        for products, (row, start, stop) in zip(out, windows, strict=True):
            products[: stop - start] = values[start:stop] @ values[row]
        return out

    def thinned_cross(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """`cross` up to a factor, and only good enough to steer by: it may take just some thousands of the samples."""
        return self.cross(left, right)

    def gram(self, variants: np.ndarray) -> np.ndarray:
        """(k, k): `cross` of a few variants with themselves."""
        values = self.decode(variants)
        return values @ values.T


@dataclass(frozen=True, eq=False)
class Submatrix(Matrix):
    """Some `variants` and `samples` of a `whole` matrix, centred on their own `means`."""

    whole: Matrix
    variants: np.ndarray
    samples: np.ndarray | slice
    means: np.ndarray

    @cached_property
    def n_samples(self) -> int:
        return len(np.arange(self.whole.n_samples)[self.samples])

    @property
    def holds_genotypes(self) -> bool:
        return self.whole.holds_genotypes

    @property
    def is_resident(self) -> bool:
        return self.whole.is_resident

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        own = self.variants[variants]
        shifts = (self.whole.means[own] - self.means[variants]).astype(dtype)
        return self.whole.decode(own, dtype)[:, self.samples] + shifts[:, None]


@dataclass(frozen=True, eq=False)
class DenseMatrix(Matrix):
    """General predictors: a NumPy or Dask array of any numbers, multiplied by BLAS in float64.

    `values` (variants, samples) are centred and imputed. A Dask array stays lazy unless it fits in memory,
    with the copies that centring takes.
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
