"""Making `Rows`: from the values that a reader decodes, or from other rows."""

import threading
from collections.abc import Callable, Iterator

import numpy as np

from gwsel import kernels
from gwsel.genotypes.rows import Rows, with_share
from gwsel.genotypes.segments import MemorySegment, allocate
from gwsel.genotypes.store import Block
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.resources import granted, parallel

# Genotypes handled at a time: few enough to stay in the cache until they are packed.
BATCH_GENOTYPES = 1 << 20

Decoder = Callable[[slice], np.ndarray]
"""Copies of the effect allele for a span of k variants, as (k, n or more); further columns are padding.

It is int8 with -9 for missing, float32 in [0, 2] with NaN or a negative value for missing, or uint8 DOSAGES.
It is called from several threads.
"""


def batch_size(n_samples: int) -> int:
    return max(1, BATCH_GENOTYPES // n_samples)


def batches(span: slice, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, span.stop)) for start in range(span.start, span.stop, size))


def encode_batch(copies: np.ndarray, n_samples: int, encoding: Encoding) -> np.ndarray | None:
    """(k, row bytes) from what a `Decoder` returns; None if it holds dosages and CALLS are asked for."""
    if copies.dtype == np.int8 and encoding is Encoding.CALLS:
        return _pack(copies, n_samples)
    dosages = copies
    if copies.dtype != np.uint8:
        dosages = np.empty((len(copies), n_samples), np.uint8)
        kernels.recode.round_dosages(np.ascontiguousarray(copies, np.float32), dosages)
    if encoding is Encoding.DOSAGES:
        return dosages
    calls, lost = hard_calls(block_of(dosages), n_samples, 0)
    return None if lost else calls


def hard_calls(dosages: Block, n_samples: int, distance: int) -> tuple[np.ndarray, int]:
    """Round DOSAGES to CALLS. Also returns how many became missing, for being over `distance` units from a call."""
    copies = np.empty((len(dosages.addresses), 4 * Encoding.CALLS.row_bytes(n_samples)), np.int8)
    copies[:, n_samples:] = 0
    lost = kernels.recode.harden(dosages.addresses, n_samples, distance, copies)
    return _pack(copies, n_samples), lost


def block_of(rows: np.ndarray) -> Block:
    """The rows of a C-ordered array."""
    return Block(rows.ctypes.data + rows.strides[0] * np.arange(len(rows)), rows)


def _pack(copies: np.ndarray, n_samples: int) -> np.ndarray:
    calls = np.empty((len(copies), Encoding.CALLS.row_bytes(n_samples)), np.uint8)
    if padding := 4 * calls.shape[1] - copies.shape[1]:
        copies = np.pad(copies, ((0, 0), (0, padding)))
    kernels.recode.pack_copies(np.ascontiguousarray(copies), calls)
    return calls


def decode_rows(
    decoder: Decoder, shape: tuple[int, int], samples: np.ndarray | None = None, size: int = 0
) -> Rows:
    """Encode all that `decoder` gives, `size` variants at a time: as CALLS unless there is a dosage.

    `shape` is (variants, samples) as decoded, and `samples` the positions to keep.
    """
    n_variants, n_decoded = shape
    n_samples = n_decoded if samples is None else len(samples)

    def attempt(encoding: Encoding) -> Rows | None:
        def produce(span: slice) -> np.ndarray | None:
            copies = decoder(span)
            return encode_batch(copies if samples is None else copies.take(samples, 1), n_samples, encoding)

        # One variant usually shows that there are dosages, before every thread has decoded a batch in vain.
        if encoding is Encoding.CALLS and not size and n_variants > 1 and produce(slice(0, 1)) is None:
            return None
        return _fill(produce, encoding, n_variants, n_samples, size or batch_size(n_decoded))

    rows = attempt(Encoding.CALLS)
    rows = attempt(Encoding.DOSAGES) if rows is None else rows
    assert rows is not None
    return rows


def recode_rows(rows: Rows, samples: np.ndarray | None = None, encoding: Encoding | None = None) -> Rows:
    """The samples at some positions, in any order, and CALLS as DOSAGES if `encoding` says so."""
    target = encoding or rows.encoding
    if samples is None and target is rows.encoding:
        return rows
    positions = (np.arange(rows.n_samples) if samples is None else samples).astype(np.uint32)
    n_samples = len(positions)
    in_order = target is Encoding.CALLS and (positions[1:] > positions[:-1]).all()
    moves = kernels.recode.moves_of(positions, rows.n_samples) if in_order else None
    positions = np.pad(positions, (0, -n_samples % target.value))

    def produce(span: slice) -> np.ndarray:
        block = rows.fetch(span)
        out = np.empty((len(block.addresses), target.row_bytes(n_samples)), np.uint8)
        if moves is not None:
            kernels.recode.keep_calls(block.addresses, *moves, out)
        elif target is Encoding.CALLS:
            kernels.recode.gather_calls(block.addresses, rows.n_samples, positions, out)
        else:
            kernels.recode.gather_dosages(
                block.addresses, rows.n_samples, rows.encoding.value, positions, out
            )
        return out

    recoded = _fill(produce, target, len(rows), n_samples, 4 * batch_size(rows.n_samples))
    assert recoded is not None
    return recoded


def join_rows(parts: list[Rows]) -> Rows:
    """Variants over the same samples, end to end. If any are dosages, all become dosages."""
    encoding, total = min(part.encoding for part in parts), sum(map(len, parts))
    return Rows.concatenate([_recode_part(part, total, encoding) for part in parts])


def _recode_part(part: Rows, n_variants: int, encoding: Encoding) -> Rows:
    with with_share(len(part), n_variants):
        return recode_rows(part, encoding=encoding)


def copy_rows(parts: Callable[[], Iterator[Rows]], shape: tuple[int, int]) -> Rows:
    """As `join_rows`, but copied into one place, so that only one part at a time need be open.

    `shape` is (variants, samples) in all. `parts` is called a second time if any turns out to hold dosages.
    """
    n_variants, n_samples = shape
    for encoding in (Encoding.CALLS, Encoding.DOSAGES):
        segment, start = allocate(n_variants, encoding.row_bytes(n_samples), granted().room), 0
        for part in parts():
            if part.encoding < encoding:
                break
            rows = _recode_part(part, n_variants, encoding)
            for span in batches(slice(0, len(rows)), 4 * batch_size(rows.row_bytes)):
                segment.write(start + span.start, rows.store.copy(rows.index[span]))
            start += len(rows)
        if start == n_variants:
            break
    return Rows.of(encoding, n_samples, segment)


def no_rows(n_samples: int) -> Rows:
    return Rows.of(Encoding.CALLS, n_samples, MemorySegment(0, Encoding.CALLS.row_bytes(n_samples)))


def _fill(
    produce: Callable[[slice], np.ndarray | None],
    encoding: Encoding,
    n_variants: int,
    n_samples: int,
    size: int,
) -> Rows | None:
    """New rows from the batches that `produce` encodes in parallel, or None as soon as any batch is None."""
    segment = allocate(n_variants, encoding.row_bytes(n_samples), granted().room)
    rows = Rows.of(encoding, n_samples, segment)
    abandoned = threading.Event()

    def task(chunk: slice) -> None:
        for span in batches(chunk, size):
            encoded = None if abandoned.is_set() else produce(span)
            if encoded is None:
                return abandoned.set()
            segment.write(span.start, encoded)

    parallel(task, rows.chunks(granted().threads))
    return None if abandoned.is_set() else rows
