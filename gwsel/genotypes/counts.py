"""Passes that count genotypes over some of the samples, which are given as positions in the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.encode import batch_size, batches, block_of, hard_calls
from gwsel.genotypes.rows import Block, Rows
from gwsel.kernels import counts as kernels
from gwsel.kernels.encoding import DOSAGE_UNIT, SLACK, Encoding
from gwsel.resources import Resources

# PLINK 2 takes a dosage within 0.1 of a whole number as a hard call, and any other as no call.
HARD_CALL_DISTANCE = int(0.1 * DOSAGE_UNIT)


@dataclass(frozen=True)
class Tally:
    """For each variant: the samples with a value, their copies of the effect allele, and if those differ."""

    present: np.ndarray
    copies: np.ndarray
    varies: np.ndarray

    @classmethod
    def of_calls(cls, calls: np.ndarray) -> "Tally":
        none, one, two = calls.T
        present = none + one + two
        return cls(present, one + 2.0 * two, np.maximum(np.maximum(none, one), two) < present)


def count_calls(rows: Rows, samples: np.ndarray, resources: Resources) -> np.ndarray:
    """(p, 3): the hard calls with no, one and two copies of the effect allele."""
    bits = np.zeros(64 * -(-rows.n_samples // 32), bool)
    bits[2 * samples] = True
    mask = np.packbits(bits, bitorder="little").view(np.uint64)
    counts = np.empty((len(rows), 3), np.int64)

    def task(chunk: slice) -> None:
        for span, block in _blocks_of_calls(rows, chunk):
            kernels.count_calls(block.addresses, mask, counts[span])

    resources.map(task, rows.chunks(resources.threads))
    missing, one, none = counts.T
    return np.column_stack([none, one, len(samples) - missing - one - none])


def tally(rows: Rows, samples: np.ndarray, resources: Resources) -> Tally:
    if rows.encoding is Encoding.CALLS:
        return Tally.of_calls(count_calls(rows, samples, resources))
    mask = np.zeros(rows.n_samples, np.uint8)
    mask[samples] = 255
    sums = np.empty((len(rows), 3), np.int64)

    def task(chunk: slice) -> None:
        block = rows.fetch(chunk)
        kernels.sum_dosages(block.addresses, mask, sums[chunk])

    resources.map(task, rows.chunks(resources.threads))
    missing, total, squares = sums.T
    present = len(samples) - missing
    # Whole numbers are all equal just when their squares sum to their sum times their mean, rounded down.
    varies = squares != total * (total // np.maximum(present, 1))
    return Tally(present, total / DOSAGE_UNIT, varies)


def count_uncalled(rows: Rows, resources: Resources) -> np.ndarray:
    """(n,): for each sample, the variants at which it has no hard call."""
    shape = (4, Encoding.CALLS.row_bytes(rows.n_samples))
    chunks = list(rows.chunks(resources.threads))

    def task(thread: int) -> np.ndarray:
        planes = np.zeros(shape, np.int32)
        for chunk in chunks[thread :: resources.threads]:
            for _, block in _blocks_of_calls(rows, chunk):
                kernels.add_missing_calls(block.addresses, planes)
        return planes

    return np.sum(resources.map(task, range(resources.threads)), axis=0).T.ravel()[: rows.n_samples]


def _blocks_of_calls(rows: Rows, chunk: slice) -> Iterator[tuple[slice, Block]]:
    if rows.encoding is Encoding.CALLS:
        yield chunk, rows.fetch(chunk)
        return
    for span in batches(chunk, batch_size(rows.n_samples)):
        calls, _ = hard_calls(rows.fetch(span), rows.n_samples, HARD_CALL_DISTANCE)
        yield span, block_of(np.pad(calls, ((0, 0), (0, SLACK))))
