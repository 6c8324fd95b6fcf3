"""Matrices that are derived from the genotypes: heterozygosity, products of two variants, and several side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwsel.caching import cached_property
from gwsel.genotypes.encode import batch_size, batches, recode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Matrix, Sketch, Terms
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import allocate
from gwsel.kernels import terms
from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.runtime.resources import granted, parallel

_BYTES = np.arange(256)
_HETEROZYGOUS = {
    # The code of two copies, 00, becomes that of none, 11.
    Encoding.CALLS: _BYTES | 3 * (~(_BYTES | _BYTES >> 1) & 0x55),
    Encoding.DOSAGES: np.where(_BYTES == DOSAGE_MISSING, _BYTES, DOSAGE_UNIT - np.abs(_BYTES - DOSAGE_UNIT)),
}


@dataclass(frozen=True, eq=False)
class ComposedMatrix(Matrix):
    """Several matrices as one. Column j is the next one of `parts[owners[j]]`."""

    parts: list[Matrix]
    owners: np.ndarray
    terms: Terms | None = None
    holds_genotypes = False

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.owners == owner) for owner in range(len(self.parts))]

    def _split(self, variants: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """Each part that has some of `variants`, their places among those, and their numbers in the part."""
        owners = self.owners[variants]
        for owner, (part, columns) in enumerate(zip(self.parts, self._columns, strict=True)):
            if len(places := np.flatnonzero(owners == owner)):
                yield part, places, columns.searchsorted(variants[places])

    def _join(self, compute: Callable[[Any], Any], *shape: int, dtype: type = np.float64) -> np.ndarray:
        """(*shape, p), from what `compute` gives for each part."""
        out: np.ndarray = np.empty((*shape, self.n_variants), dtype)
        for part, columns in zip(self.parts, self._columns, strict=True):
            if len(columns):
                out[..., columns] = compute(part)
        return out

    @property
    def n_samples(self) -> int:
        return self.parts[0].n_samples

    @property
    def n_variants(self) -> int:
        return len(self.owners)

    @property
    def is_resident(self) -> bool:
        return self.parts[0].is_resident

    @cached_property
    def means(self) -> np.ndarray:
        return self._join(lambda part: part.means)

    @cached_property
    def sketch_error(self) -> np.ndarray:
        return self._join(lambda part: part.sketch_error, dtype=np.float32)

    def checksums(self) -> np.ndarray:
        """Those of the first part, which the others are derived from."""
        return self.parts[0].checksums()

    def hold(self, variants: np.ndarray) -> bool:
        fits = [part.hold(own) for part, _, own in self._split(variants)]
        return all(fits)

    def gather_cost(self, sets: Sequence[np.ndarray]) -> float:
        return sum(part.gather_cost([own]) for part, _, own in self._split(np.concatenate(sets)))

    def sketch_cost(self, n_vectors: int) -> float:
        return sum(part.sketch_cost(n_vectors) for part in self.parts)

    def take(self, variants: np.ndarray) -> "ComposedMatrix":
        owners = self.owners[variants]
        own = [columns.searchsorted(variants[owners == owner]) for owner, columns in enumerate(self._columns)]
        return ComposedMatrix([part.take(kept) for part, kept in zip(self.parts, own, strict=True)], owners)

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        return self._join(lambda part: part.tdot(vectors, power, dtype), len(vectors))

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = self._join(lambda part: part.moments(weights), 2, len(weights))
        return first, second

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        total = np.zeros((len(coefficients), self.n_samples))
        for part, places, _ in self._split(np.arange(self.n_variants)):
            total += part.dot(coefficients[:, places], dtype)
        return total

    def sketch(self, vectors: np.ndarray) -> Sketch:
        """All parts get the first one's rounded vectors, which rounding leaves as they are."""
        first = self.parts[0]
        lead = first.sketch(vectors)

        def products(part: Matrix) -> np.ndarray:
            return (lead if part is first else part.sketch(lead.vectors)).products

        return Sketch(lead.vectors, self._join(products, len(vectors), dtype=np.float32))

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> "ComposedColumns":
        held = [(part.gather(own, dtype), places) for part, places, own in self._split(variants)]
        return ComposedColumns(self, variants, held)

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        out: np.ndarray = np.empty((len(variants), self.n_samples), dtype)
        for part, places, own in self._split(variants):
            out[places] = part.decode(own, dtype)
        return out


@dataclass(frozen=True)
class ComposedColumns:
    """`held` has each part's columns, and their places among `variants`."""

    matrix: ComposedMatrix
    variants: np.ndarray
    held: list[tuple[Any, np.ndarray]]

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        out = np.empty(len(self.variants))
        for columns, places in self.held:
            out[places] = columns.tdot(vector, power)
        return out

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        total = np.zeros(self.matrix.n_samples)
        for columns, places in self.held:
            total += columns.dot(coefficients[places])
        return total


def heterozygosity(matrix: Matrix, room: int) -> EncodedMatrix:
    """1 − |x − 1| of every variant: in memory if that takes at most `room` bytes, else in a temporary file."""
    rows, samples = matrix.packed()
    table, segment = _HETEROZYGOUS[rows.encoding].astype(np.uint8), allocate(len(rows), rows.row_bytes, room)

    def recode(chunk: slice) -> None:
        for span in batches(chunk, 4 * batch_size(rows.n_samples)):
            block, out = rows.fetch(span), np.empty((span.stop - span.start, rows.row_bytes), np.uint8)
            terms.translate(block.addresses, table, out)
            segment.write(span.start, out)

    parallel(recode, rows.chunks(granted().threads))
    return EncodedMatrix.of(Rows.of(rows.encoding, rows.n_samples, segment), samples)


def among(matrix: Matrix, samples: np.ndarray) -> Matrix:
    """A copy of some samples' genotypes, centred as before. It does not know how many of their calls are missing."""
    if len(samples) == matrix.n_samples:
        return matrix
    rows, positions = matrix.packed()
    rows = recode_rows(rows, positions[samples])
    return EncodedMatrix(rows, np.arange(len(samples)), matrix.means, np.zeros(matrix.n_variants))


@dataclass(frozen=True, eq=False)
class PairMatrix(Matrix):
    """Products of two rows of `values` (variants, n), for each of `pairs` (p, 2). No product is ever stored."""

    values: np.ndarray
    pairs: np.ndarray
    means: np.ndarray
    holds_genotypes = False

    @classmethod
    def of(cls, values: np.ndarray, pairs: np.ndarray) -> "PairMatrix":
        values, pairs = np.ascontiguousarray(values), np.ascontiguousarray(pairs)
        return cls(values, pairs, (values @ values.T)[pairs[:, 0], pairs[:, 1]] / values.shape[1])

    @property
    def n_samples(self) -> int:
        return self.values.shape[1]

    def sketch_cost(self, n_vectors: int) -> float:
        return self.n_variants * n_vectors

    def take(self, variants: np.ndarray) -> "PairMatrix":
        return replace(self, pairs=self.pairs[variants], means=self.means[variants])

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        return np.array(parallel(lambda vector: PairColumns(self).tdot(vector, power), vectors))

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        return np.array(parallel(PairColumns(self).dot, coefficients))

    def gather(self, variants: np.ndarray, dtype: type = np.float32) -> "PairColumns":
        return PairColumns(self.take(variants))

    def decode(self, variants: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        one, other = self.pairs[variants].T
        return np.asarray(self.values[one] * self.values[other] - self.means[variants, None], dtype)


@dataclass(frozen=True)
class PairColumns:
    """The columns of a whole `PairMatrix`, on the calling thread."""

    matrix: PairMatrix

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        matrix, vector = self.matrix, np.ascontiguousarray(vector, np.float64)
        return terms.pair_tdot(matrix.values, matrix.pairs, matrix.means, vector, power)

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        matrix, coefficients = self.matrix, np.ascontiguousarray(coefficients, np.float64)
        return terms.pair_dot(matrix.values, matrix.pairs, coefficients) - coefficients @ matrix.means
