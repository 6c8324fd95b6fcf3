"""Σ over variants of a function of each one's copies, in float64.

This is NumPy on look-up tables: for one pass, loading a compiled kernel would take longer than the sums.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gwsel.genotypes.encode import batches
from gwsel.genotypes.rows import Rows
from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.runtime.resources import parallel

# Neither depends on the threads, so that the order of the sums does not.
_BATCH_BYTES = 1 << 18
_BATCHES_A_TASK = 32
# So many values stay in the CPU's cache until they are summed.
_LOOK_UPS = 1 << 15
# The variants and the bytes of their rows whose missing calls are looked at together.
_TILE = 256

_BYTES = np.arange(256)
_COPIES = {
    Encoding.CALLS: np.array([2, np.nan, 1, 0]),
    Encoding.DOSAGES: np.where(_BYTES == DOSAGE_MISSING, np.nan, _BYTES / DOSAGE_UNIT),
}
# Which samples of a byte have no call.
_UNCALLED = {
    Encoding.CALLS: (_BYTES[:, None] >> np.arange(0, 8, 2) & 3 == 1).astype(np.float32),
    Encoding.DOSAGES: (_BYTES[:, None] == DOSAGE_MISSING).astype(np.float32),
}


@dataclass(frozen=True)
class Addends:
    """What k variants add to a score. A missing call takes the `mean` copies and the share `heterozygous`."""

    beta: np.ndarray
    dominance: np.ndarray
    mean: np.ndarray
    heterozygous: np.ndarray
    swapped: np.ndarray

    def take(self, variants: np.ndarray | slice) -> "Addends":
        return Addends(*(values[variants] for values in vars(self).values()))

    def completed(self, counted: np.ndarray | float = np.nan) -> "Addends":
        """A mean that is NaN becomes that of the cohort, which has `counted` copies on average, or else 0."""
        observed = np.nan_to_num(np.where(self.swapped, 2 - counted, counted))
        mean = np.where(np.isnan(self.mean), observed, self.mean)
        heterozygous = np.where(np.isnan(self.heterozygous), mean * (1 - mean / 2), self.heterozygous)
        return replace(self, mean=mean, heterozygous=heterozygous)

    def expected(self) -> np.ndarray:
        """(k,): the mean of each term."""
        return self.beta * self.mean + self.dominance * self.heterozygous

    def at(self, counted: np.ndarray) -> np.ndarray:
        """(m, k), from the copies (m, k) or (m, 1) of the alleles that the cohort counts; NaN is missing."""
        copies = np.where(self.swapped, 2 - counted, counted)
        values = self.beta * copies
        if self.dominance.any():
            values += self.dominance * (1 - np.abs(copies - 1))
        return np.where(np.isnan(copies), self.expected(), values)


@dataclass(frozen=True)
class Gaps:
    """What k variants add for a sample that has no call: their row of `plain`, and then the outer product of their
    rows of `left` and `right`, flattened.
    """

    plain: np.ndarray
    left: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, *columns: np.ndarray) -> "Gaps":
        plain = np.column_stack(columns)
        return cls(plain, plain[:, :0], plain[:, :0])

    def take(self, variants: np.ndarray | slice) -> "Gaps":
        return Gaps(*(values[variants] for values in vars(self).values()))

    def columns(self) -> np.ndarray:
        products = self.left[:, :, None] * self.right[:, None]
        return np.c_[self.plain, products.reshape(len(self.plain), -1)]

    def whole(self) -> np.ndarray:
        """The sum for a sample without any call."""
        return np.r_[self.plain.sum(axis=0), (self.left.T @ self.right).ravel()]


class Sum(NamedTuple):
    """A request to add each sample's sum of the `terms` of some `variants` to its entry or row of `total`."""

    variants: np.ndarray
    terms: Addends | Gaps
    total: np.ndarray

    @classmethod
    def of_gaps(cls, variants: np.ndarray, found: np.ndarray, gaps: Gaps, n_samples: int) -> "Sum":
        """A variant that was not `found` is a missing call of every sample."""
        return cls(variants[found], gaps.take(found), np.tile(gaps.take(~found).whole(), (n_samples, 1)))


def add_gaps(rows: Rows, gaps: Gaps, total: np.ndarray) -> None:
    """Add to `total` (n, q) each sample's sum of the `gaps`, which have one row each."""
    per_byte, size = rows.encoding.value, _TILE * int(np.clip(_BATCH_BYTES // (_TILE * rows.row_bytes), 1, 4))
    for span in batches(slice(0, len(rows)), size):
        codes = _copy(rows, span, rows.row_bytes)
        flags = codes & ~(codes >> 1) & 0x55 if rows.encoding is Encoding.CALLS else codes == DOSAGE_MISSING
        if not len(some := np.flatnonzero(flags.max(axis=1))):
            continue
        columns = gaps.take(span.start + some).columns().astype(np.float32)

        def add(first: int, codes: np.ndarray = codes[some], columns: np.ndarray = columns) -> None:
            own = total[per_byte * first : per_byte * (first + _TILE)]
            for tile in batches(slice(0, len(codes)), _TILE):
                uncalled = _UNCALLED[rows.encoding].take(
                    codes[tile, first : first + _TILE], axis=0, mode="wrap"
                )
                own += (uncalled.reshape(len(uncalled), -1).T @ columns[tile])[: len(own)]

        parallel(add, range(0, rows.row_bytes, _TILE))


def sum_rows(rows: Rows, terms: Addends) -> np.ndarray:
    """(n,): the sum of the terms, which have one row each."""
    width = -(-rows.row_bytes // 8) * 8
    size = 4 * int(np.clip(_BATCH_BYTES // (4 * width), 2, 64 * rows.encoding.value))
    copies = _COPIES[rows.encoding][:, None]

    def task(first: int) -> np.ndarray:
        total = np.zeros(rows.encoding.value * width)
        for start in range(first, min(first + size * _BATCHES_A_TASK, len(rows)), size):
            span = slice(start, start + size)
            codes, tables = _copy(rows, span, width), terms.take(span).at(copies).T
            if rows.encoding is Encoding.CALLS:
                codes, tables = _in_fours(codes, tables)
            tables, places = tables.ravel(), codes + 256 * np.arange(len(codes), dtype=np.uint16)[:, None]
            for some in batches(slice(0, len(total)), _LOOK_UPS // len(codes)):
                total[some] += tables.take(places[:, some], mode="wrap").sum(axis=0)
        return total

    total = sum(parallel(task, range(0, len(rows), size * _BATCHES_A_TASK)))
    return np.reshape(total, (rows.encoding.value, width)).T.ravel()[: rows.n_samples]


def copies_in(rows: Rows) -> np.ndarray:
    """(k, n) float32: the copies in a few rows; NaN is missing."""
    codes = _copy(rows, slice(None), rows.row_bytes)
    if rows.encoding is Encoding.CALLS:
        codes = (codes[:, :, None] >> np.arange(0, 8, 2, dtype=np.uint8)) & 3
    return _COPIES[rows.encoding].astype(np.float32).take(codes).reshape(len(rows), -1)[:, : rows.n_samples]


def _copy(rows: Rows, span: slice, width: int) -> np.ndarray:
    """(k, width): the bytes of some rows, and any of the `SLACK` after them."""
    block = rows.fetch(span)
    low, high = int(block.addresses.min()), int(block.addresses.max())
    # A view that has a row at every address, of which only those of the block are read.
    view = {
        "data": (low, True),
        "shape": (high - low + 1, width),
        "strides": (1, 1),
        "typestr": "|u1",
    }
    return np.asarray(SimpleNamespace(__array_interface__=view))[block.addresses - low]


def _in_fours(codes: np.ndarray, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn bytes of four samples into bytes of four variants, so that one look-up adds four terms.

    From calls (k, width) and tables (k, 4) to (k/4, 4·width) and (k/4, 256). The samples come out in four
    planes: first those that had the low bits of each byte.
    """
    if spare := -len(codes) % 4:
        codes, tables = (np.pad(array, ((0, spare), (0, 0))) for array in (codes, tables))
    words = codes.view(np.uint64).reshape(len(codes) // 4, 2, 2, -1)
    # Transpose each 4 × 4 square of calls: single calls first, then squares of 2 × 2.
    for upper, lower, shift, mask in (
        (words[:, :, 0], words[:, :, 1], 2, 0x3333333333333333),
        (words[:, 0], words[:, 1], 4, 0x0F0F0F0F0F0F0F0F),
    ):
        exchanged = ((upper >> shift) ^ lower) & mask
        lower ^= exchanged
        upper ^= exchanged << shift
    # A product in BLAS would add in an order that depends on the codes, and so on which allele the cohort counts.
    low, high = ((tables[at + 1 :: 4, :, None] + tables[at::4, None]).reshape(-1, 16) for at in (0, 2))
    return codes.reshape(len(words), -1), (high[:, :, None] + low[:, None]).reshape(-1, 256)


def sum_columns(values: Any, terms: Addends | Gaps) -> np.ndarray:
    """Each sample's sum of the terms over `values` (n, k), a NumPy or Dask array that holds any numbers."""
    if isinstance(terms, Gaps):
        return np.asarray(np.isnan(values) @ terms.columns())

    def add(block: np.ndarray) -> np.ndarray:
        return terms.at(block.astype(np.float64)).sum(axis=1)

    if isinstance(values, np.ndarray):
        return np.concatenate(
            [add(block) for block in np.array_split(values, 1 + values.size // _BATCH_BYTES)]
        )
    return values.rechunk({0: "auto", 1: -1}).map_blocks(add, drop_axis=1, meta=np.empty(0)).compute()
