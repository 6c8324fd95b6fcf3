"""Matrices of non-additive terms: heterozygosity, and products of two variants."""

from dataclasses import dataclass, replace

import numpy as np

from gwsel.genotypes.composed import products_by_row
from gwsel.genotypes.counts import tally
from gwsel.genotypes.encode import batch_size, batches, recode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Matrix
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
    recoded = Rows.of(rows.encoding, rows.n_samples, segment)
    counts = tally(recoded, samples)
    return EncodedMatrix(recoded, samples, counts.copies / counts.present, len(samples) - counts.present)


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

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        return products_by_row(self.matrix, np.arange(self.matrix.n_variants), windows)
