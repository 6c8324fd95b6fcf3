"""Where the calls of a matrix are missing. Its products take them for the mean, and tests must not."""

from functools import partial
from typing import Any

import numpy as np

from gwsel import kernels
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.passes import Pass


class Gaps:
    """The missing calls of a `matrix` that has some."""

    def __init__(self, matrix: Matrix) -> None:
        self.rows, samples = matrix.packed()
        self.places = np.full(self.rows.n_samples + -self.rows.n_samples % kernels.missing.WORD, -1, np.int32)
        self.places[samples] = np.arange(len(samples))

    def blank(self, variants: np.ndarray | slice, values: np.ndarray, fill: float = 0.0) -> np.ndarray:
        """The `values` (k, n) of a few variants, changed in place to have `fill` for each missing call."""
        block = self.rows.fetch(variants)
        kernels.missing.blank(self.rows.encoding.value, block.addresses, self.places, fill, values)
        return values

    def refit(self, tables: tuple[Any, ...], loadings: np.ndarray) -> np.ndarray:
        """`kernels.missing.refit` of all the variants. A pass."""
        return Pass(
            self.rows, partial(_refit, self.rows.encoding.value, self.places, *tables), (loadings,)
        ).run()


def _refit(*arguments: Any) -> np.ndarray:
    return kernels.missing.refit(*arguments)


def called(matrix: Matrix, variant: int) -> np.ndarray:
    """(n,): 1 for each sample that has a call, and else 0."""
    ones = np.ones((1, matrix.n_samples), np.float32)
    return (Gaps(matrix).blank(np.array([variant]), ones) if matrix.n_missing[variant] else ones)[0]
