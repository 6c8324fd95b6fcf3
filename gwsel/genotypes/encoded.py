"""The matrix of hard calls or dosages, which stay encoded in every product."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gwsel.genotypes.counts import count_calls_by_group
from gwsel.genotypes.matrix import Matrix, Sketch
from gwsel.genotypes.passes import Pass
from gwsel.genotypes.rows import READ_BYTES, Rows
from gwsel.genotypes.store import Block
from gwsel.kernels import counts, products
from gwsel.kernels.encoding import DOSAGE_UNIT, Encoding
from gwsel.kernels.isa import ISA, Avx2, Generic
from gwsel.runtime.resources import granted

# Measured: how many integer products of a pass take the time of one float product,
# and how many rows a pass reads in the time of one row read on its own.
_INTEGER_SPEEDUP = 7
_SEQUENTIAL_SPEEDUP = 4


def _tdot(
    encoding: int, vectors: np.ndarray, power: int, addresses: np.ndarray, means: np.ndarray
) -> np.ndarray:
    return products.tdot(encoding, addresses, means, vectors, power)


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


def _checksums(row_bytes: int, addresses: np.ndarray) -> np.ndarray:
    return counts.checksums(addresses, row_bytes)


@dataclass(frozen=True, eq=False)
class EncodedMatrix(Matrix):
    """A `Matrix` on `rows`. Of their samples it has those at the increasing positions `samples`."""

    rows: Rows
    samples: np.ndarray
    means: np.ndarray
    n_missing: np.ndarray
    holds_genotypes = True

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @property
    def is_resident(self) -> bool:
        return self.rows.store.is_resident

    def packed(self) -> tuple[Rows, np.ndarray]:
        return self.rows, self.samples

    def take(self, variants: np.ndarray) -> "EncodedMatrix":
        rows = self.rows.take(variants)
        return replace(self, rows=rows, means=self.means[variants], n_missing=self.n_missing[variants])

    @cached_property
    def places(self) -> np.ndarray | slice:
        return slice(self.n_samples) if self.n_samples == self.rows.n_samples else self.samples

    def spread(self, vectors: np.ndarray, dtype: type) -> np.ndarray:
        """Vectors over the stored samples, as the kernels take them: 0 where a sample is left out."""
        stored = products.padded(len(vectors), self.rows.n_samples, dtype)
        stored[: len(vectors), self.places] = vectors
        return stored

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        task = partial(_tdot, self.rows.encoding.value, self.spread(vectors, dtype), power)
        return Pass(self.rows, task, (self.means,)).run()[: len(vectors)]

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels = weights.max(axis=1, keepdims=True)
        if self.rows.encoding is not Encoding.CALLS or ((weights != 0) & (weights != levels)).any():
            return super().moments(weights)
        counts = count_calls_by_group(self.rows, [self.samples[row > 0] for row in weights])
        values = np.arange(3)[:, None] - self.means
        return levels * np.einsum("gcp,cp->gp", counts, values), levels * np.einsum(
            "gcp,cp->gp", counts, values**2
        )

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        used = np.flatnonzero(coefficients.any(axis=0))
        task = partial(_dot, self.rows.encoding.value, self.rows.n_samples, dtype)
        arrays = (self.means[used], coefficients.take(used, axis=1).astype(np.float64, copy=False))
        total = Pass(self.rows.take(used), task, arrays, summed=True).run()
        return total[: len(coefficients), self.places].astype(np.float64)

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
        if not self.is_resident:
            return self.n_variants / _SEQUENTIAL_SPEEDUP
        return self.n_variants * -(-n_vectors // products.GROUP) * products.GROUP / _INTEGER_SPEEDUP

    def sketch(self, vectors: np.ndarray) -> Sketch:
        steps = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / self._isa.digit
        rounded = vectors / np.where(steps > 0, steps, 1)[:, None]
        np.rint(rounded, out=rounded)
        digits = np.zeros((len(vectors), self.rows.n_samples), np.int8)
        digits[:, self.places] = rounded
        task = products.IntegerProduct(self.rows.encoding, self._unit, digits, steps)
        rounded *= steps[:, None]
        return Sketch(rounded, Pass(self.rows, task, (self.means,)).run())

    def checksums(self) -> np.ndarray:
        return Pass(self.rows, partial(_checksums, self.rows.row_bytes)).run()

    def hold(self, variants: np.ndarray) -> bool:
        return self.rows.store.hold(self.rows.index[variants])

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> "EncodedColumns":
        return EncodedColumns(self, variants, dtype)

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        block, out = self.rows.fetch(variants), products.padded(len(variants), self.rows.n_samples, dtype)
        products.decode(self.rows.encoding.value, block.addresses, self.means[variants], out)
        return out[: len(variants), self.places]


class EncodedColumns:
    """The `Columns` of an `EncodedMatrix`. Rows that are not in memory are read again for each product."""

    def __init__(self, matrix: EncodedMatrix, variants: np.ndarray, dtype: type) -> None:
        self.matrix, self.encoding = matrix, matrix.rows.encoding.value
        self.rows, self.means = matrix.rows.take(variants), matrix.means[variants]
        self.buffer = products.padded(1, matrix.rows.n_samples, dtype)
        self.places = matrix.places
        self.kept: Iterable[tuple[slice, Block]] | None = (
            list(self.rows.blocks()) if matrix.is_resident else None
        )

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        self.buffer[0][self.places] = vector
        out = np.empty(len(self.means))
        for span, block in self.kept or self.rows.blocks():
            out[span] = products.tdot(self.encoding, block.addresses, self.means[span], self.buffer, power)[0]
        return out

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        coefficients, means, blocks = np.ascontiguousarray(coefficients, np.float64), self.means, self.kept
        if blocks is None:
            used = coefficients.nonzero()[0]
            coefficients, means, blocks = coefficients[used], means[used], self.rows.take(used).blocks()
        self.buffer.fill(0)
        for span, block in blocks:
            products.dot(self.encoding, block.addresses, means[span], coefficients[None, span], self.buffer)
        total = self.buffer[0][self.places].astype(np.float64)
        self.buffer.fill(0)
        return total

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        included = self.matrix.spread(np.ones((1, 1)), self.buffer.dtype.type)
        out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))
        scratch = products.padded(1, self.rows.n_samples, self.buffer.dtype)
        at_once = len(self.rows) if self.matrix.is_resident else READ_BYTES // self.rows.row_bytes
        batches = windows[:, 0] // max(at_once, 1)
        for batch in np.unique(batches):
            part = windows[batches == batch]
            span = slice(part[:, :2].min(), (part[:, ::2] + [1, 0]).max())
            block, found = self.rows.fetch(span), np.zeros((len(part), out.shape[1]))
            arguments = (self.means[span], included, part - span.start, scratch, found)
            products.neighbour_products(self.encoding, block.addresses, *arguments)
            out[batches == batch] = found
        return out
