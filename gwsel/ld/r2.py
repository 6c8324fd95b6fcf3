"""Linkage disequilibrium, as the squared correlation of allele counts."""

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.runtime.resources import granted, parallel

# Variants that one task holds, and genotypes that are decoded at a time.
GATHERED = 4096
_DECODED = 1 << 20
_ROUGH_SAMPLES = 1024
# From this many variants on, a window is worth a call of its own.
_LONG_WINDOW = 48


def _r2(products: np.ndarray, squares: np.ndarray, other_squares: np.ndarray) -> np.ndarray:
    """A variant that does not vary is linked to none."""
    both = squares[:, None] * other_squares
    return np.minimum(products**2 / np.where(both > 0, both, np.inf), 1)


def r2(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(k, m), between the centred values (k, n) and (m, n)."""
    return _r2(ones @ others.T, np.vecdot(ones, ones), np.vecdot(others, others))


def sums_of_squares(matrix: Matrix) -> np.ndarray:
    return matrix.tdot(np.ones((1, matrix.n_samples)), power=2)[0]


def cross_r2(matrix: Matrix, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(k, m), between some variants and others, to three or four digits."""
    return _r2(
        matrix.cross(ones, others), sums_of_squares(matrix.take(ones)), sums_of_squares(matrix.take(others))
    )


def window_r2(matrix: Matrix, variants: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For each row (j, start, stop) of `windows`, the r² of `variants[j]` with `variants[start:stop]`.

    Rows are left-aligned and padded with 0. Only the variants that the windows name are read.
    """
    out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))

    def task(rows: np.ndarray) -> None:
        centres, starts, stops = windows[rows].T
        others = np.minimum(starts[:, None] + np.arange((stops - starts).max()), stops[:, None] - 1)
        # They are nearly in order, which a merge sort uses and the hash table of `np.unique` does not.
        needed = np.sort(np.append(centres, others), kind="stable")
        needed = needed[np.diff(needed, prepend=-1) > 0]
        centres, others = np.searchsorted(needed, centres), np.searchsorted(needed, others)
        own, ends = matrix.take(variants[needed]), np.column_stack([centres, others[:, 0], others[:, -1] + 1])
        if matrix.has_quick_cross and others.shape[1] >= _LONG_WINDOW:
            products = np.zeros(others.shape)
            for row, (centre, start, stop) in zip(products, ends, strict=True):
                row[: stop - start] = own.cross(np.array([centre]), np.arange(start, stop))[0]
        else:
            products = own.neighbour_products(ends)
        squares = sums_of_squares(own)
        out[rows, : products.shape[1]] = _r2(products, squares[centres], squares[others])

    filled, threads = np.flatnonzero(windows[:, 2] > windows[:, 1]), granted().threads
    if len(filled):
        n_tasks = min(len(filled), threads * (1 + out.size // (GATHERED * threads)))
        parallel(task, np.array_split(filled, n_tasks))
    return out


def pair_r2(matrix: Matrix, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(k,): of each of `ones` with its entry of `others`."""
    windows = 2 * np.arange(len(ones))[:, None] + [0, 1, 2]
    return window_r2(matrix, np.column_stack([ones, others]).ravel(), windows).ravel()


def rough_r2(matrix: Matrix, variants: np.ndarray) -> np.ndarray:
    """(k, k): the r² of all pairs, over evenly spaced samples."""
    step = -(-matrix.n_samples // _ROUGH_SAMPLES)
    batches = np.array_split(variants, min(len(variants), 1 + len(variants) * matrix.n_samples // _DECODED))
    values = parallel(lambda batch: matrix.decode(batch, np.float32)[:, ::step].copy(), batches)
    centred = np.vstack([part - part.mean(axis=1, keepdims=True) for part in values])
    return r2(centred, centred)
