"""Predictors that are used as they are: an array that holds more than calls, or a `Matrix`."""

from typing import Any

import numpy as np

from gwsel.cohort.subsets import Survivors
from gwsel.errors import InputError
from gwsel.genotypes.matrix import DenseMatrix, Matrix, Submatrix
from gwsel.io.formats import ArraySource, GenotypeSource, MatrixSource
from gwsel.runtime.options.base import flag
from gwsel.runtime.options.genotypes import SubsetOptions

# A variance under this share of the mean square is rounding error.
_NO_VARIANCE = 1e-10


def select_predictors(
    source: GenotypeSource, samples: np.ndarray, listed: Survivors, subsets: SubsetOptions
) -> tuple[Matrix, Survivors]:
    """The `listed` columns that vary among `samples`, which are increasing positions."""
    cause = (
        "the array holds more than 0, 1, 2 and NaN"
        if isinstance(source, ArraySource)
        else "a Matrix is used as it is"
    )
    for name in ("mind", "geno", "hwe", "mach_r2_filter", "maf"):
        if getattr(subsets, name) is not None:
            raise InputError(f"{flag(name)} needs genotypes, but {cause}")
    if isinstance(source, MatrixSource):
        return _of_matrix(source.matrix, samples, listed)
    assert isinstance(source, ArraySource)
    values = _subset(source.values, samples, listed.kept)
    lowest, highest = _column_ranges(values)
    for column in listed.kept[np.isinf(lowest) | np.isinf(highest)][:1]:
        raise InputError(f"column {source.variants.ID[column]} of the array holds an infinite value")
    varies = lowest < highest
    variants = listed.without({"does not vary": ~varies})
    values = _subset(values, np.arange(len(samples)), np.flatnonzero(varies))
    return DenseMatrix.of(values), variants


def _of_matrix(whole: Matrix, samples: np.ndarray, listed: Survivors) -> tuple[Matrix, Survivors]:
    weights = np.zeros((1, whole.n_samples))
    weights[0, samples] = 1 / len(samples)
    shifts, squares = (whole.tdot(weights, power, np.float64)[0] for power in (1, 2))
    varies = squares - shifts**2 > _NO_VARIANCE * squares
    variants = listed.without({"does not vary": ~varies[listed.kept]})
    kept = variants.kept
    if len(samples) < whole.n_samples:
        return Submatrix(whole, kept, samples, (whole.means + shifts)[kept]), variants
    return whole if len(kept) == whole.n_variants else whole.take(kept), variants


def _subset(values: Any, rows: np.ndarray, columns: np.ndarray) -> Any:
    """Index a NumPy or Dask array by increasing positions, without a copy where they are all."""
    values = values if len(columns) == values.shape[1] else values[:, columns]
    return values if len(rows) == values.shape[0] else values[rows]


def _column_ranges(values: Any) -> np.ndarray:
    """(2, p): the least and the greatest of each column, or NaN where all are missing."""

    def ranges(block: np.ndarray) -> np.ndarray:
        return np.array([np.fmin.reduce(block), np.fmax.reduce(block)], float)

    if isinstance(values, np.ndarray):
        return ranges(values)
    blocks = values.map_blocks(ranges, chunks=((2,) * values.numblocks[0], values.chunks[1]), dtype=float)
    return ranges(blocks.compute())
