"""The matrix of hard calls or dosages, which stay encoded in every product."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gwsel import kernels
from gwsel.caching import cached_property
from gwsel.genotypes.columns import EncodedColumns, RoughEncodedColumns
from gwsel.genotypes.counts import checksums_of, count_calls_by_group, tally
from gwsel.genotypes.encode import block_of
from gwsel.genotypes.matrix import Layouts, Matrix, Sketch
from gwsel.genotypes.passes import Pass
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.store import Block
from gwsel.kernels import buckets, integers, products
from gwsel.kernels.encoding import DOSAGE_UNIT, Encoding
from gwsel.kernels.isa import ISA, Avx2, Avx512Vnni, Generic
from gwsel.runtime.resources import granted, parallel

# Measured: how many integer products take the time of one float product, in a pass and with one vector.
_INTEGER_SPEEDUP, _ROUGH_SPEEDUP = 5, 2.5
# The time to read a row from a disk, in float products: with its neighbours, and on its own.
_SEQUENTIAL_READ, _SINGLE_READ = 4, 16
# Buckets pay from this many vectors and samples, and rough products from this many genotypes.
_BUCKET_VECTORS, _BUCKET_SAMPLES, _ROUGH_GENOTYPES = 9, 2048, 1 << 21
# Over this many samples, the rounding of missing calls has averaged out.
_QUICK_CROSS_SAMPLES = 8192
_THINNED_SAMPLES, _MOST_THINNING, _CROSS_UNIT = 6000, 16, ISA.digit // 2


def _tdot(
    encoding: int, vectors: np.ndarray, count: int, power: int, addresses: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """One vector beyond whole groups is faster alone than in a further group."""
    parts = (
        [vectors[: count - 1], vectors[count - 1 : count]]
        if count > 1 and count % products.GROUP == 1
        else [vectors]
    )
    return np.vstack([products.tdot(encoding, addresses, means, part, power) for part in parts])


def _pair_products(*arguments: Any) -> np.ndarray:
    """A kernel that is sent to another machine would be compiled again there."""
    return kernels.pairs.pair_products(*arguments)


def _dot(
    encoding: int,
    n_samples: int,
    dtype: type,
    addresses: np.ndarray,
    means: np.ndarray,
    coefficients: np.ndarray,
) -> np.ndarray:
    total = products.padded(len(coefficients), n_samples, dtype)
    products.dot(encoding, addresses, means, coefficients, total)
    return total


class Pinned(NamedTuple):
    """Some `variants` with their `means`, at addresses that no `hold` changes.

    Each stands for so many `counts` of the matrix's own, and `places` (p,) says which stands for each of those.
    """

    block: Block
    means: np.ndarray
    variants: np.ndarray
    places: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class EncodedMatrix(Matrix):
    """A `Matrix` on `rows`. Of their samples it has those at the increasing positions `samples`.

    `squares` (p,) are each variant's sum of centred squares, if its QC has found them.
    """

    rows: Rows
    samples: np.ndarray
    means: np.ndarray
    n_missing: np.ndarray = field()
    squares: np.ndarray | None = None
    holds_genotypes = True

    @staticmethod
    def of(rows: Rows, samples: np.ndarray | None = None) -> "EncodedMatrix":
        """Over some or all samples, whose means take a pass."""
        count = tally(rows, samples := np.arange(rows.n_samples) if samples is None else samples)
        return EncodedMatrix(
            rows, samples, count.copies / np.maximum(count.present, 1), len(samples) - count.present
        )

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @property
    def is_resident(self) -> bool:
        return self.rows.store.is_resident

    @property
    def holds_dosages(self) -> bool:
        return self.rows.encoding is Encoding.DOSAGES

    @property
    def has_quick_cross(self) -> bool:
        return isinstance(ISA, Avx2) and not self.holds_dosages and self.n_samples >= _QUICK_CROSS_SAMPLES

    def packed(self) -> tuple[Rows, np.ndarray]:
        return self.rows, self.samples

    def take(self, variants: np.ndarray) -> "EncodedMatrix":
        rows, squares = self.rows.take(variants), None if self.squares is None else self.squares[variants]
        return replace(
            self, rows=rows, means=self.means[variants], n_missing=self.n_missing[variants], squares=squares
        )

    @cached_property
    def places(self) -> np.ndarray | slice:
        return slice(self.n_samples) if self.n_samples == self.rows.n_samples else self.samples

    def spread(self, vectors: np.ndarray, dtype: type) -> np.ndarray:
        """Vectors over the stored samples, as the kernels take them: 0 where a sample is left out."""
        stored = products.padded(len(vectors), self.rows.n_samples, dtype)
        stored[: len(vectors), self.places] = vectors
        return stored

    def _has_buckets(self, n_vectors: int) -> bool:
        is_large = n_vectors >= _BUCKET_VECTORS and self.rows.n_samples >= _BUCKET_SAMPLES
        return is_large and self.rows.encoding is Encoding.CALLS

    def _side_by_side(self, vectors: np.ndarray, dtype: type) -> tuple[np.ndarray, np.ndarray]:
        """Vectors over the stored samples as `buckets` takes them, and their sums."""
        stored = buckets.side_by_side(len(vectors), self.rows.n_samples, dtype)
        for group, start in zip(stored, range(0, len(vectors), buckets.LANES), strict=True):
            own = vectors[start : start + buckets.LANES]
            group[self.places, : len(own)] = own.T
        return stored, np.einsum("gil->gl", stored, dtype=np.float64)

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        if power == 2 and self.squares is not None and not np.ptp(vectors, axis=1).any():
            return vectors[:, :1] * self.squares
        if power == 1 and self._has_buckets(len(vectors)):
            task = partial(buckets.tdot, *self._side_by_side(vectors, dtype))
        else:
            task = partial(_tdot, self.rows.encoding.value, self.spread(vectors, dtype), len(vectors), power)
        return Pass(self.rows, task, (self.means,)).run()[: len(vectors)]

    def tdot_again(self, vectors: np.ndarray, layouts: Layouts, dtype: type = np.float32) -> np.ndarray:
        if dtype is not np.float32 or not self._has_buckets(len(vectors)):
            return self.tdot(vectors, dtype=dtype)
        if (layout := layouts.get(key := (self.rows.n_samples, self.samples.tobytes()))) is None:
            layouts.clear()
            layouts[key] = layout = self._side_by_side(vectors, dtype)
        return Pass(self.rows, partial(buckets.tdot, *layout), (self.means,)).run()[: len(vectors)]

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels = weights.max(axis=1, keepdims=True)
        if self.rows.encoding is not Encoding.CALLS or ((weights != 0) & (weights != levels)).any():
            return super().moments(weights)
        counts = count_calls_by_group(self.rows, [self.samples[row > 0] for row in weights])
        values = np.arange(3)[:, None] - self.means
        first, second = parallel(
            lambda each: levels * np.einsum("gcp,cp->gp", counts, each), (values, values**2)
        )
        return first, second

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        used = np.flatnonzero(coefficients.any(axis=0))
        has_buckets = self._has_buckets(len(coefficients))
        multiply = buckets.dot if has_buckets else partial(_dot, self.rows.encoding.value)
        arrays = (self.means[used], coefficients.take(used, axis=1).astype(np.float64, copy=False))
        task = partial(multiply, self.rows.n_samples, dtype)
        total = Pass(self.rows.take(used), task, arrays, summed=True).run()
        total = np.hstack(list(total)).T if has_buckets else total
        return total[: len(coefficients), self.places].astype(np.float64, order="C")

    def rough_dot(self, coefficients: np.ndarray) -> np.ndarray:
        if self.holds_dosages or not isinstance(self._isa, Avx512Vnni):
            return self.dot(coefficients)
        digits, factors, steps = kernels.sums.in_digits(coefficients)
        task = partial(kernels.sums.dot, self.rows.n_samples)
        total = Pass(self.rows, task, (self.means, digits, factors), summed=True).run()
        total = kernels.sums.by_sample(total)[: len(digits), self.places]
        return (total / ISA.unit - (digits @ (factors * self.means))[:, None]) * steps[:, None]

    def pair_products(self, pairs: Any) -> np.ndarray:
        paired = np.flatnonzero(np.diff(pairs.indptr) + np.bincount(pairs.indices, minlength=self.n_samples))
        starts, partners = np.append(pairs.indptr[paired], pairs.nnz), np.searchsorted(paired, pairs.indices)
        arrays = self.samples[paired], starts.astype(np.int64), partners, pairs.data.astype(np.float32)
        return Pass(
            self.rows, partial(_pair_products, self.rows.encoding.value, *arrays), (self.means,)
        ).run()

    @property
    def _isa(self) -> Generic:
        """Whose integer ranges to keep to. Those of AVX2 are the narrowest, so every CPU can take them."""
        return Avx2() if granted().is_remote else ISA

    @property
    def _unit(self) -> int:
        return self._isa.unit if self.rows.encoding is Encoding.CALLS else DOSAGE_UNIT

    @cached_property
    def sketch_error(self) -> np.ndarray:
        """In integer products a missing call counts for the nearest whole number of units to the mean."""
        return (np.abs(np.rint(self.means * self._unit) / self._unit - self.means) * self.n_missing).astype(
            np.float32
        )

    def sketch_cost(self, n_vectors: int) -> float:
        return self.n_variants * (
            (n_vectors + 1) / _INTEGER_SPEEDUP + _SEQUENTIAL_READ * (not self.is_resident)
        )

    def gather_cost(self, sets: Sequence[np.ndarray]) -> float:
        reads = 0 if self.is_resident else self.rows.store.reads(self.rows.index[np.concatenate(sets)])
        return (
            sum(len(each) / (_ROUGH_SPEEDUP if self._is_rough(each) else 1) for each in sets)
            + _SINGLE_READ * reads
        )

    def in_integers(self, vectors: np.ndarray) -> tuple[np.ndarray, integers.IntegerProduct]:
        """The vectors rounded, and what multiplies rows with those."""
        digits, rounded = np.zeros((len(vectors), self.rows.n_samples), np.int8), np.empty(vectors.shape)
        vectors = np.ascontiguousarray(vectors, np.float64)
        steps = integers.round_vectors(vectors, self.samples, self._isa.digit, digits, rounded)
        return rounded, integers.IntegerProduct(self.rows.encoding, self._unit, digits, steps)

    def sketch(self, vectors: np.ndarray) -> Sketch:
        # A trait that waits for a shared pass holds only the digits.
        task = self.in_integers(vectors)[1]
        products = Pass(self.rows, task, (self.means,)).run()
        return Sketch(task.digits[:, self.places] * task.steps[:, None], products)

    def _is_rough(self, variants: np.ndarray) -> bool:
        return isinstance(ISA, Avx2) and len(variants) * self.n_samples >= _ROUGH_GENOTYPES

    def rough(self, variants: np.ndarray) -> RoughEncodedColumns | None:
        return (
            RoughEncodedColumns(self.gather(variants), self.in_integers) if self._is_rough(variants) else None
        )

    @cached_property
    def _counted(self) -> np.ndarray:
        digits = np.zeros((1, self.rows.n_samples), np.int8)
        digits[0, self.places] = -1
        return integers.IntegerProduct(Encoding.CALLS, 1, digits, np.ones(1)).interleaved

    def _cross(self, left: np.ndarray, right: np.ndarray, centres: np.ndarray, hop: int) -> np.ndarray:
        own, out = self.rows.fetch(left), np.empty((len(left), len(right)))
        for span, block in self.rows.take(right).blocks():
            sides = (own.addresses, self.means[left]), (block.addresses, centres[span])
            out[:, span] = integers.cross(*sides, self._counted, _CROSS_UNIT, hop)
        return out

    def _rounded_means(self, variants: np.ndarray) -> np.ndarray:
        return np.rint(self.means[variants] * _CROSS_UNIT) / _CROSS_UNIT

    def cross(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if self.holds_dosages:
            return super().cross(left, right)
        return self._cross(left, right, self.means[right], 1) + self._shifts(left, right)

    def _shifts(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """With these, a `_cross` is the very product of the columns whose missing calls are rounded."""
        shifts = [self._rounded_means(side) - self.means[side] for side in (left, right)]
        return np.outer(shifts[0], shifts[1] * self.n_missing[right])

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        return self.gather(np.arange(self.n_variants)).neighbour_products(windows)

    def thinned_cross(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if (hop := min(self.n_samples // _THINNED_SAMPLES, _MOST_THINNING)) < 2:
            return self.cross(left, right)
        if self.holds_dosages:
            thinned = self._middle(left) @ self._middle(right).T
        else:
            thinned = self._cross(left, right, self._rounded_means(right), hop)
        # Variants that differ only in the other samples must not look the same, so each has one more carrier.
        return thinned + (left[:, None] == right)

    def _middle(self, variants: np.ndarray) -> np.ndarray:
        """The centred dosages of a stretch of the stored samples, analysed or not."""
        block, out = self.rows.fetch(variants), products.padded(len(variants), _THINNED_SAMPLES, np.float32)
        first = self.samples[(self.n_samples - out.shape[1]) // 2]
        products.decode(self.rows.encoding.value, block.addresses + first, self.means[variants], out)
        return out[: len(variants)]

    def gram(self, variants: np.ndarray) -> np.ndarray:
        if self.rows.encoding is not Encoding.CALLS:
            values = self.decode(variants, np.float32)
            return (values @ values.T).astype(np.float64)
        block = self.rows.fetch(variants)
        side = block.addresses, self.means[variants]
        upper = integers.cross(side, side, self._counted, _CROSS_UNIT, 1, True) + self._shifts(
            variants, variants
        )
        return np.where(np.tri(len(variants), dtype=bool), upper.T, upper)

    def checksums(self) -> np.ndarray:
        return checksums_of(self.rows)

    @cached_property
    def pinned(self) -> Pinned:
        """All the rows of a small matrix."""
        rows, places = self.rows, np.arange(self.n_variants)
        block = rows.fetch(slice(None)) if self.is_resident else block_of(rows.store.copy(rows.index))
        return Pinned(block, self.means, places, places, np.broadcast_to(1, len(places)))

    @cached_property
    def distinct(self) -> Pinned:
        """The first of each set of identical variants."""
        rows, first = self.rows.store.copy(self.rows.index), dict[bytes, int]()
        keys = rows.view(f"V{rows.shape[1]}").ravel().tolist()
        firsts, places, counts = np.unique(
            list(map(first.setdefault, keys, range(len(keys)))), return_inverse=True, return_counts=True
        )
        whole = self.pinned.block
        return Pinned(Block(whole.addresses[firsts], whole), self.means[firsts], firsts, places, counts)

    def hold(self, variants: np.ndarray) -> bool:
        return self.rows.store.hold(self.rows.index[variants])

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> EncodedColumns:
        return EncodedColumns(self.rows.take(variants), self.means[variants], self.places, dtype)

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        block, out = self.rows.fetch(variants), products.padded(len(variants), self.rows.n_samples, dtype)
        products.decode(self.rows.encoding.value, block.addresses, self.means[variants], out)
        return out[: len(variants), self.places]


class ImputedMatrix(EncodedMatrix):
    """Dosages in memory that are tested once. Many vectors are multiplied with the minor allele's carriers alone."""

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        if power == 2 or dtype is not np.float32 or len(vectors) <= products.GROUP:
            return super().tdot(vectors, power, dtype)
        block, parts = self.rows.fetch(slice(None)), []
        for start in range(0, len(vectors), buckets.LANES):
            (stored,), (totals,) = self._side_by_side(own := vectors[start : start + buckets.LANES], dtype)
            parts.append(buckets.carriers_tdot(block.addresses, self.means, stored, totals).T[: len(own)])
        return np.vstack(parts)
