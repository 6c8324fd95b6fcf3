"""Missing calls, filled in from the variants that are in LD with them.

Beside a strong signal the mean will not do. A proxy that has a call where the causal variant has none explains the
trait better there, and would pass for the causal variant, or for a second one.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gwsel import kernels
from gwsel.genotypes.encode import encode_batch
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.missing import Gaps
from gwsel.genotypes.rows import READ_BYTES, Rows
from gwsel.genotypes.segments import allocate
from gwsel.genotypes.store import PatchedStore
from gwsel.runtime.resources import granted, parallel

# Variants on either side that count as neighbours.
_NEAR = 50
# The χ² of a variant that may be part of a signal, and of a signal.
_LEAST_SQUARE, _LEAST_PEAK = 16.0, 20.0
# Missing calls matter once they cost this much χ².
_LEAST_LOSS = 0.25
# A run of variants and its two flanks, each half as long, have about so many values, within these bounds on the run.
_VALUES, _RUN = 1 << 22, (8, 32)
# A round of EM moves the guesses by about the missing share of the last one's move. It is not worth less than this
# share of a standard deviation.
_LEFT, _MOST_ROUNDS = 0.02, 20


def worth_filling(matrix: Matrix, order: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The variants, in this `order`, whose deviates `z` (p,) are so large that missing calls near them matter."""
    squares, lacking = np.nan_to_num(z[order]) ** 2, matrix.n_missing[order] / matrix.n_samples
    peak, most_lacking = map(_greatest_near, (squares, lacking))
    squares = squares / (1 - lacking)
    return order[(peak >= _LEAST_PEAK) & (squares >= _LEAST_SQUARE) & (squares * most_lacking >= _LEAST_LOSS)]


def _greatest_near(values: np.ndarray) -> np.ndarray:
    """Of each value and its neighbours. None is negative."""
    values, width = np.pad(values, _NEAR), 1
    while step := min(width, 2 * _NEAR + 1 - width):
        values, width = np.maximum(values[step:], values[:-step]), width + step
    return values


def filled(
    matrix: EncodedMatrix, variants: np.ndarray, judge: Callable[[Matrix], np.ndarray]
) -> EncodedMatrix:
    """With the `variants`, which are in the genome's order, filled in from each other.

    A call stays missing where the mean is the best guess at it. So do all calls of a variant that explains more of
    the trait with its mean, as `judge` tells of them all: they may be missing because a family lacks the allele.
    """
    rows, size = matrix.rows, int(np.clip(_VALUES // (2 * matrix.n_samples), *_RUN))
    patch = allocate(len(variants), rows.row_bytes, max(READ_BYTES, granted().budget.surplus // 4))

    def fill(start: int) -> None:
        first = max(start - size // 2, 0)
        own = slice(start - first, start - first + size)
        near = matrix.take(variants[first : start + size + size // 2])
        guess, means = _expected(near)[own], near.means[own, None].astype(np.float32)
        copies = np.zeros((len(guess), rows.n_samples), np.float32)
        copies[:, matrix.places] = (
            (guess + means).clip(0, 2) if matrix.holds_dosages else _calls(guess, means)
        )
        encoded = encode_batch(copies, rows.n_samples, rows.encoding)
        assert encoded is not None
        patch.write(start, encoded)

    matrix.hold(variants)
    parallel(fill, range(0, len(variants), size))
    new = EncodedMatrix.of(Rows.of(rows.encoding, rows.n_samples, patch), matrix.samples)
    slots = np.flatnonzero(~(judge(new) < judge(matrix.take(variants))))
    new = new.take(slots)
    variants = variants[slots]
    means = matrix.means.copy()
    n_missing = matrix.n_missing.copy()
    rows = replace(rows, store=PatchedStore(rows.store, rows.index[variants], patch, slots))
    means[variants], n_missing[variants] = new.means, new.n_missing
    if (squares := matrix.squares) is not None:
        squares = squares.copy()
        squares[variants] = new.tdot(np.ones((1, new.n_samples)), 2, np.float64)[0]
    return EncodedMatrix(rows, matrix.samples, means, n_missing, squares)


def _expected(matrix: Matrix) -> np.ndarray:
    """(k, n): the centred values, with each missing one's expectation if they were jointly normal."""
    (count, n_samples), everything = (matrix.n_variants, matrix.n_samples), np.arange(matrix.n_variants)
    values = np.vstack([matrix.decode(everything, np.float32), np.ones((1, n_samples), np.float32)])
    products = (values @ values.T).astype(np.float64)
    is_missing = np.isnan(Gaps(matrix).blank(everything, values.copy(), np.nan))
    # The samples of one batch or family lack the same calls, and so share most of the work.
    patterns, lacking = np.packbits(is_missing, axis=0), np.flatnonzero(is_missing.any(axis=0))
    lacking = lacking[np.lexsort(patterns[:, lacking])]
    bounds = np.flatnonzero(np.diff(patterns[:, lacking], prepend=0, append=0).any(axis=0))
    known, is_missing = values.T[lacking], is_missing.T[lacking[bounds[:-1]]]
    expected, whole = known.copy(), products - known.T @ known
    # The ridge keeps copies of a variant apart, and chance correlations small.
    ridge = np.diag(np.append(products.diagonal()[:-1] * count / n_samples + 1e-3, 0))
    share, usual = matrix.n_missing.max() / n_samples, matrix.n_missing @ ridge.diagonal()[:-1] / count
    for _ in range(_MOST_ROUNDS):
        precision, before = np.linalg.inv((products + ridge) / n_samples).astype(np.float32), expected.copy()
        uncertain = kernels.missing.expect(is_missing, bounds, precision, known @ precision, expected)
        before -= expected
        if share**2 * np.vdot(before, before) <= _LEFT**2 * usual:
            break
        products = whole + expected.T @ expected + uncertain
    values[:, lacking] = expected.T
    return values[:-1]


def _calls(centred: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The nearest number of copies, or NaN where the mean is nearer."""
    copies = np.rint(centred + means).clip(0, 2)
    return np.where(np.abs(centred + means - copies) <= np.abs(centred) + 1e-4, copies, np.nan)
