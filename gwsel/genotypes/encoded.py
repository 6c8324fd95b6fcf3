"""The matrix of hard calls or dosages, which stay encoded in every product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gwsel.genotypes.matrix import Sketch
from gwsel.genotypes.rows import Rows
from gwsel.kernels import products
from gwsel.kernels.encoding import DOSAGE_UNIT, Encoding
from gwsel.kernels.isa import ISA
from gwsel.resources import Resources

# Measured: how many integer products of a pass take the time of one float product.
_INTEGER_SPEEDUP = 7


@dataclass(frozen=True, eq=False)
class EncodedMatrix:
    """A `Matrix` on `rows`. Of their samples it has those at the increasing positions `samples`."""

    rows: Rows
    samples: np.ndarray
    means: np.ndarray
    n_missing: np.ndarray
    resources: Resources

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @property
    def n_variants(self) -> int:
        return len(self.rows)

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
        stored, out = self.spread(vectors, dtype), np.empty((len(vectors), self.n_variants))

        def multiply(span: slice) -> None:
            block = self.rows.fetch(span)
            product = products.tdot(
                self.rows.encoding.value, block.addresses, self.means[span], stored, power
            )
            out[:, span] = product[: len(vectors)]

        self.resources.map(multiply, self.rows.chunks(self.resources.threads))
        return out

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        used = np.flatnonzero(coefficients.any(axis=0))
        rows = self.rows.take(used)

        def multiply(spans: list[slice]) -> np.ndarray:
            total = products.padded(len(coefficients), rows.n_samples, dtype)
            for span in spans:
                block, part = rows.fetch(span), np.ascontiguousarray(coefficients[:, used[span]], np.float64)
                products.dot(rows.encoding.value, block.addresses, self.means[used[span]], part, total)
            return total[: len(coefficients), self.places]

        threads, chunks = self.resources.threads, list(rows.chunks(self.resources.threads))
        parts = self.resources.map(multiply, [chunks[start::threads] for start in range(threads)])
        return sum(parts, np.zeros((len(coefficients), self.n_samples)))

    @property
    def _unit(self) -> int:
        return ISA.unit if self.rows.encoding is Encoding.CALLS else DOSAGE_UNIT

    @cached_property
    def _fills(self) -> np.ndarray:
        """What a missing call counts for in integer products: the nearest byte to the mean."""
        return np.rint(self.means * self._unit).astype(np.uint8)

    @cached_property
    def sketch_error(self) -> np.ndarray:
        return (np.abs(self._fills / self._unit - self.means) * self.n_missing).astype(np.float32)

    def sketch_cost(self, n_vectors: int) -> float:
        return self.n_variants * -(-n_vectors // products.GROUP) * products.GROUP / _INTEGER_SPEEDUP

    def sketch(self, vectors: np.ndarray) -> Sketch:
        steps = np.abs(vectors).max(axis=1, keepdims=True) / ISA.digit
        rounded = np.rint(vectors / np.where(steps > 0, steps, 1))
        digits = np.zeros((len(vectors), self.rows.n_samples), np.int8)
        digits[:, self.places] = rounded
        interleaved, totals = (
            products.interleave(digits, self.rows.encoding),
            rounded.sum(axis=1, keepdims=True),
        )
        out = np.empty((len(vectors), self.n_variants), np.float32)

        def multiply(span: slice) -> None:
            block = self.rows.fetch(span)
            sums = np.zeros((len(vectors), len(block.addresses)))
            products.tdot_integers(
                self.rows.encoding.value, block.addresses, self._fills[span], interleaved, sums
            )
            out[:, span] = (sums / self._unit - totals * self.means[span]) * steps

        self.resources.map(multiply, self.rows.chunks(self.resources.threads))
        return Sketch(rounded * steps, out)

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> "EncodedColumns":
        return EncodedColumns(self, variants, dtype)

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        block, out = self.rows.fetch(variants), products.padded(len(variants), self.rows.n_samples, dtype)
        products.decode(self.rows.encoding.value, block.addresses, self.means[variants], out)
        return out[: len(variants), self.places]


class EncodedColumns:
    """The `Columns` of an `EncodedMatrix`."""

    def __init__(self, matrix: EncodedMatrix, variants: np.ndarray, dtype: type) -> None:
        self.matrix, self.encoding = matrix, matrix.rows.encoding.value
        self.block, self.means = matrix.rows.fetch(variants), matrix.means[variants]
        self.buffer = products.padded(1, matrix.rows.n_samples, dtype)

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        self.buffer[0][self.matrix.places] = vector
        return products.tdot(self.encoding, self.block.addresses, self.means, self.buffer, power)[0]

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        used, total = coefficients.nonzero()[0], np.zeros_like(self.buffer)
        products.dot(
            self.encoding, self.block.addresses[used], self.means[used], coefficients[used][None], total
        )
        return total[0][self.matrix.places].astype(np.float64)

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        included = self.matrix.spread(np.ones((1, 1)), self.buffer.dtype.type)
        out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))
        scratch = products.padded(1, self.matrix.rows.n_samples, self.buffer.dtype)
        products.neighbour_products(
            self.encoding, self.block.addresses, self.means, included, windows, scratch, out
        )
        return out
