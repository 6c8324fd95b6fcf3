"""Passes that count genotypes over some of the samples, which are given as positions in the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gwsel.genotypes.encode import batch_size, batches, block_of, hard_calls
from gwsel.genotypes.passes import Pass
from gwsel.genotypes.rows import Rows
from gwsel.genotypes.store import Block
from gwsel.kernels import counts as kernels
from gwsel.kernels.encoding import DOSAGE_UNIT, SLACK, Encoding

# PLINK 2 takes a dosage within 0.1 of a whole number as a hard call, and any other as no call.
HARD_CALL_DISTANCE = int(0.1 * DOSAGE_UNIT)


@dataclass(frozen=True)
class Tally:
    """For each variant: the samples with a value, their copies of the effect allele, and the squares of those."""

    present: np.ndarray
    copies: np.ndarray
    squares: np.ndarray

    @classmethod
    def of_calls(cls, calls: np.ndarray) -> "Tally":
        none, one, two = calls.T
        return cls(none + one + two, one + 2.0 * two, one + 4.0 * two)


def count_calls(rows: Rows, samples: np.ndarray) -> np.ndarray:
    """(p, 3): the hard calls with no, one and two copies of the effect allele."""
    return count_calls_by_group(rows, [samples])[0].T.astype(np.int64)


def count_calls_by_group(rows: Rows, groups: Sequence[np.ndarray]) -> np.ndarray:
    """(groups, 3, p) int32: `count_calls` for several sets of samples, in one pass."""
    bits = np.zeros((len(groups), 512 * -(-rows.n_samples // 256)), bool)
    for mask, samples in zip(bits, groups, strict=True):
        mask[2 * samples] = True
    masks = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
    return Pass(rows, partial(_count_calls, rows.encoding, rows.n_samples, masks)).run()


def _count_calls(encoding: Encoding, n_samples: int, masks: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    parts = [np.empty((len(masks), 3, 0), np.int32)]
    for block in _blocks_of_calls(encoding, n_samples, addresses):
        parts.append(np.empty((len(masks), 3, len(block.addresses)), np.int32))
        kernels.count_calls(block.addresses, masks, parts[-1])
    missing, one, none = np.concatenate(parts, axis=2).swapaxes(0, 1)
    sizes = np.bitwise_count(masks).sum(axis=1, dtype=np.int32, keepdims=True)
    return np.stack([none, one, sizes - missing - one - none], axis=1)


def tally(rows: Rows, samples: np.ndarray) -> Tally:
    if rows.encoding is Encoding.CALLS:
        return Tally.of_calls(count_calls(rows, samples))
    mask = np.zeros(rows.n_samples, np.uint8)
    mask[samples] = 255
    missing, total, squares = Pass(rows, partial(_sum_dosages, mask)).run()
    return Tally(len(samples) - missing, total / DOSAGE_UNIT, squares / DOSAGE_UNIT**2)


def _sum_dosages(mask: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    sums = np.empty((len(addresses), 3), np.int64)
    kernels.sum_dosages(addresses, mask, sums)
    return sums.T


def count_uncalled(rows: Rows) -> np.ndarray:
    """(n,): for each sample, the variants at which it has no hard call."""
    planes = Pass(rows, partial(_count_uncalled, rows.encoding, rows.n_samples), summed=True).run()
    return planes.T.ravel()[: rows.n_samples]


def _count_uncalled(encoding: Encoding, n_samples: int, addresses: np.ndarray) -> np.ndarray:
    planes = np.zeros((4, Encoding.CALLS.row_bytes(n_samples)), np.int32)
    for block in _blocks_of_calls(encoding, n_samples, addresses):
        kernels.add_missing_calls(block.addresses, planes)
    return planes


def checksums_of(rows: Rows) -> np.ndarray:
    """(p,): see `Matrix.checksums`."""
    return Pass(rows, partial(_checksums, rows.row_bytes)).run()


def _checksums(row_bytes: int, addresses: np.ndarray) -> np.ndarray:
    return kernels.checksums(addresses, row_bytes)


def _blocks_of_calls(encoding: Encoding, n_samples: int, addresses: np.ndarray) -> Iterator[Block]:
    if encoding is Encoding.CALLS:
        yield Block(addresses, None)
        return
    for span in batches(slice(0, len(addresses)), batch_size(n_samples)):
        calls, _ = hard_calls(Block(addresses[span], None), n_samples, HARD_CALL_DISTANCE)
        yield block_of(np.pad(calls, ((0, 0), (0, SLACK))))
