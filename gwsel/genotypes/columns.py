"""Products of some encoded rows with one vector at a time.

Idle threads share each product: they divide the rows of XᵀV, or the samples of X·b. No sum is split between threads,
so the result does not depend on how many help.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.rows import READ_BYTES, Rows
from gwsel.kernels import integers, products
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import share_out

# Fewer genotypes than this are not worth another thread.
_LEAST_SHARE = 1 << 25
# Shares are whole tiles of any CPU's kernels.
_ROWS_TOGETHER, _SAMPLES_TOGETHER = 64, 256


class EncodedColumns:
    """The `Columns` of `rows`, over the samples at `places`. Rows that are not in memory are read for each product."""

    def __init__(self, rows: Rows, means: np.ndarray, places: np.ndarray | slice, dtype: type) -> None:
        self.rows, self.means, self.places, self.dtype = rows, means, places, dtype
        self.encoding = rows.encoding.value
        self._kept = list(rows.blocks()) if rows.store.is_resident else []

    def by_rows(self, multiply: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """(k,): the results of `multiply(addresses, means)` for all the rows, which threads divide among them."""
        out = np.empty(len(self.means))

        def divide(addresses: np.ndarray, means: np.ndarray, results: np.ndarray) -> None:
            def part(runs: slice) -> None:
                own = slice(_ROWS_TOGETHER * runs.start, _ROWS_TOGETHER * runs.stop)
                results[own] = multiply(addresses[own], means[own])[0]

            share_out(
                part, -(-len(means) // _ROWS_TOGETHER), len(means) * self.rows.n_samples // _LEAST_SHARE
            )

        for span, block in self._kept or self.rows.blocks():
            divide(block.addresses, self.means[span], out[span])
        return out

    def by_samples(self, add: Callable[..., None], coefficients: np.ndarray, total: np.ndarray) -> np.ndarray:
        """(n,): sum the rows with a nonzero coefficient by `add(addresses, positions, total)`, dividing the samples."""
        used, n_runs = coefficients.nonzero()[0], -(-len(total) // _SAMPLES_TOGETHER)

        def divide(addresses: np.ndarray, own: np.ndarray) -> None:
            def part(runs: slice) -> None:
                first, last = _SAMPLES_TOGETHER * runs.start, _SAMPLES_TOGETHER * runs.stop
                add(addresses + first // self.encoding, own, total[first:last])

            share_out(part, n_runs, len(own) * len(total) // _LEAST_SHARE)

        if self._kept:
            divide(self._kept[0][1].addresses[used], used)
        for span, block in () if self._kept else self.rows.take(used).blocks():
            divide(block.addresses, used[span])
        return total[self.places].astype(np.float64, copy=False)

    def _spread(self, vector: np.ndarray | float) -> np.ndarray:
        stored = products.padded(1, self.rows.n_samples, self.dtype)
        stored[0][self.places] = vector
        return stored

    def tdot(self, vector: np.ndarray, power: int = 1) -> np.ndarray:
        stored = self._spread(vector)
        return self.by_rows(
            lambda addresses, means: products.tdot(self.encoding, addresses, means, stored, power)
        )

    def dot(self, coefficients: np.ndarray) -> np.ndarray:
        def add(addresses: np.ndarray, own: np.ndarray, total: np.ndarray) -> None:
            products.dot(self.encoding, addresses, self.means[own], coefficients[own][None], total[None])

        coefficients = np.asarray(coefficients, np.float64)
        return self.by_samples(add, coefficients, products.padded(1, self.rows.n_samples, self.dtype)[0])

    def neighbour_products(self, windows: np.ndarray) -> np.ndarray:
        out = np.zeros((len(windows), (windows[:, 2] - windows[:, 1]).max(initial=0)))
        included, scratch = self._spread(1), self._spread(0)
        at_once = len(self.rows) if self._kept else READ_BYTES // self.rows.row_bytes
        batches = windows[:, 0] // max(at_once, 1)
        for batch in np.unique(batches):
            part = windows[batches == batch]
            span = slice(part[:, :2].min(), (part[:, ::2] + [1, 0]).max())
            block, found = self.rows.fetch(span), np.zeros((len(part), out.shape[1]))
            arguments = (self.means[span], included, part - span.start, scratch, found)
            products.neighbour_products(self.encoding, block.addresses, *arguments)
            out[batches == batch] = found
        return out


@dataclass(frozen=True)
class RoughEncodedColumns:
    """The `RoughColumns` of the same rows. `in_integers` rounds vectors, and gives what multiplies with those."""

    exact: EncodedColumns
    in_integers: Callable[[np.ndarray], tuple[np.ndarray, integers.IntegerProduct]]

    def tdot(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (rounded,), multiply = self.in_integers(vector[None])
        return rounded, self.exact.by_rows(multiply)

    def dot(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.exact.encoding != Encoding.CALLS:
            return coefficients, self.exact.dot(coefficients)
        rounded = np.zeros(len(coefficients))

        def add(addresses: np.ndarray, own: np.ndarray, total: np.ndarray) -> None:
            integers.dot(addresses, self.exact.means[own], part := coefficients[own], total)
            rounded[own] = part

        return rounded, self.exact.by_samples(add, coefficients, np.zeros(self.exact.rows.n_samples))
