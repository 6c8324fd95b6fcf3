"""Matrices of non-additive terms: heterozygosity, and products of two variants."""

from dataclasses import dataclass, replace

import numpy as np

from gwsel.genotypes.counts import tally
from gwsel.genotypes.encode import batch_size, batches
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Sketch
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.segments import allocate
from gwsel.kernels import terms
from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.runtime.resources import Resources

_BYTES = np.arange(256)
_HETEROZYGOUS = {
    # The code of two copies, 00, becomes that of none, 11.
    Encoding.CALLS: _BYTES | 3 * (~(_BYTES | _BYTES >> 1) & 0x55),
    Encoding.DOSAGES: np.where(_BYTES == DOSAGE_MISSING, _BYTES, DOSAGE_UNIT - np.abs(_BYTES - DOSAGE_UNIT)),
}


def heterozygosity(matrix: EncodedMatrix, room: int) -> EncodedMatrix:
    """1 − |x − 1| of every variant: in memory if that takes at most `room` bytes, else in a temporary file."""
    rows, table = matrix.rows, _HETEROZYGOUS[matrix.rows.encoding].astype(np.uint8)
    segment = allocate(len(rows), rows.row_bytes, room)

    def recode(chunk: slice) -> None:
        for span in batches(chunk, 4 * batch_size(rows.n_samples)):
            block, out = rows.fetch(span), np.empty((span.stop - span.start, rows.row_bytes), np.uint8)
            terms.translate(block.addresses, table, out)
            segment.write(span.start, out)

    matrix.resources.map(recode, rows.chunks(matrix.resources.threads))
    # The new rows exist only here, so their passes are neither shared nor sent to a cluster.
    recoded, resources = (
        Rows.of(rows.encoding, rows.n_samples, segment),
        replace(matrix.resources, sweep=None),
    )
    counts = tally(recoded, matrix.samples, resources)
    return EncodedMatrix(recoded, matrix.samples, counts.copies / counts.present, matrix.n_missing, resources)


@dataclass(frozen=True, eq=False)
class PairMatrix:
    """Products of two rows of `values` (variants, n), for each of `pairs` (p, 2). No product is ever stored."""

    values: np.ndarray
    pairs: np.ndarray
    means: np.ndarray
    resources: Resources

    @classmethod
    def of(cls, values: np.ndarray, pairs: np.ndarray, resources: Resources) -> "PairMatrix":
        values, pairs = np.ascontiguousarray(values), np.ascontiguousarray(pairs)
        return cls(values, pairs, (values @ values.T)[pairs[:, 0], pairs[:, 1]] / values.shape[1], resources)

    @property
    def n_variants(self) -> int:
        return len(self.pairs)

    @property
    def sketch_error(self) -> np.ndarray:
        return np.zeros(self.n_variants, np.float32)

    def hold(self, variants: np.ndarray) -> bool:
        return True

    def sketch_cost(self, n_vectors: int) -> float:
        return self.n_variants * n_vectors

    def take(self, variants: np.ndarray) -> "PairMatrix":
        return replace(self, pairs=self.pairs[variants], means=self.means[variants])

    def tdot(self, vectors: np.ndarray, power: int = 1, dtype: type = np.float32) -> np.ndarray:
        return np.array(self.resources.map(lambda vector: PairColumns(self).tdot(vector, power), vectors))

    def moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.tdot(weights), self.tdot(weights, power=2)

    def dot(self, coefficients: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        return np.array(self.resources.map(PairColumns(self).dot, coefficients))

    def sketch(self, vectors: np.ndarray) -> Sketch:
        return Sketch(vectors, self.tdot(vectors))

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
