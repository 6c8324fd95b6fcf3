"""Making `Rows`: from the values that a reader decodes, or from other rows."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import numpy as np

from gwsel import kernels
from gwsel.genotypes.rows import Rows, with_room, with_share
from gwsel.genotypes.segments import MemorySegment, allocate
from gwsel.genotypes.store import Block
from gwsel.kernels.encoding import DOSAGE_MISSING, Encoding
from gwsel.runtime.resources import granted, parallel

# Genotypes handled at a time: few enough to stay in the cache until they are packed.
BATCH_GENOTYPES = 1 << 20

Decoder = Callable[[slice], np.ndarray]
"""Copies of the effect allele for a span of k variants, as (k, n or more); further columns are padding.

It is int8 with -9 for missing, float32 in [0, 2] with NaN or a negative value for missing, or the uint16 fine dosages
of `kernels.recode`. It is called from several threads.
"""

_GROUPS = ContextVar[np.ndarray | None]("groups", default=None)


@contextmanager
def with_remainders(groups: np.ndarray | None) -> Iterator[None]:
    """Give the dosages that are read meanwhile their `Rows.remainders`. `groups` (g, n) are masks of their samples."""
    token = _GROUPS.set(groups)
    try:
        yield
    finally:
        _GROUPS.reset(token)


def batch_size(n_samples: int) -> int:
    return max(1, BATCH_GENOTYPES // n_samples)


def batches(span: slice, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, span.stop)) for start in range(span.start, span.stop, size))


def encode_batch(
    copies: np.ndarray, n_samples: int, encoding: Encoding, sums: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray | None:
    """(k, row bytes) from what a `Decoder` returns; None if it holds dosages and CALLS are asked for.

    `sums` are the masks (g, n) of some groups of samples, and an array (k, g, 2) that gets their remainders.
    """
    if copies.dtype == np.int8 and encoding is Encoding.CALLS:
        return _pack(copies, n_samples)
    fine, dosages = copies, np.empty((len(copies), n_samples), np.uint8)
    if copies.dtype != np.uint16:
        fine = np.empty(dosages.shape, np.uint16)
        kernels.recode.fine_dosages(np.ascontiguousarray(copies, np.float32), fine)
    groups, remainders = sums or (np.zeros((0, n_samples), bool), np.zeros((len(copies), 0, 2), np.float32))
    kernels.recode.round_dosages(fine, groups, dosages, remainders)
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
    groups, remainders = _no_remainders(n_variants, n_samples)

    def attempt(encoding: Encoding) -> Rows | None:
        def produce(span: slice) -> np.ndarray | None:
            copies = decoder(span) if samples is None else decoder(span).take(samples, 1)
            return encode_batch(copies, n_samples, encoding, (groups, remainders[span]))

        # One variant usually shows that there are dosages, before every thread has decoded a batch in vain.
        if encoding is Encoding.CALLS and not size and n_variants > 1 and produce(slice(0, 1)) is None:
            return None
        return _fill(produce, encoding, n_variants, n_samples, size or batch_size(n_decoded))

    # A decoder of an array may itself read files, of other samples.
    with with_remainders(None):
        rows = attempt(Encoding.CALLS)
        rows = attempt(Encoding.DOSAGES) if rows is None else rows
    assert rows is not None
    return _with(rows, remainders)


def _no_remainders(n_variants: int, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups that are asked for, and room for their remainders."""
    groups = np.zeros((0, n_samples), bool) if (asked := _GROUPS.get()) is None else asked
    assert groups.shape[1] == n_samples
    return groups, np.zeros((n_variants, len(groups), 2), np.float32)


def _with(rows: Rows, remainders: np.ndarray) -> Rows:
    return replace(rows, remainders=remainders) if remainders.any() else rows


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
    # Dosages that all round to calls have remainders too.
    if samples is None and rows.remainders is not None:
        return _with(recoded, rows.remainders[rows.index])
    return recoded


def blanked(rows: Rows, variants: np.ndarray, samples: np.ndarray) -> Rows:
    """The rows, with the calls of some samples at some variants made missing. Both are masks."""
    if not (variants.any() and samples.any()):
        return rows
    own, encoding = rows.take(variants), rows.encoding
    kept, missing = (np.where(samples, 0, 255), np.where(samples, DOSAGE_MISSING, 0))
    if encoding is Encoding.CALLS:
        bits = np.c_[~samples, ~samples], np.c_[samples, np.zeros_like(samples)]
        kept, missing = (np.packbits(each, bitorder="little") for each in bits)

    def produce(span: slice) -> np.ndarray:
        return own.store.copy(own.index[span]) & kept.astype(np.uint8) | missing.astype(np.uint8)

    with with_room(max(0, granted().room - len(rows) * rows.row_bytes)):
        copied = _fill(produce, encoding, len(own), rows.n_samples, batch_size(rows.row_bytes))
    assert copied is not None
    places = np.where(variants, len(rows) + np.cumsum(variants) - 1, np.arange(len(rows)))
    return copied if variants.all() else Rows.concatenate([rows, copied]).take(places)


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
    (n_variants, n_samples), remainders = shape, _no_remainders(*shape)[1]
    for encoding in (Encoding.CALLS, Encoding.DOSAGES):
        segment, start = allocate(n_variants, encoding.row_bytes(n_samples), granted().room), 0
        for part in parts():
            if part.encoding < encoding:
                break
            rows = _recode_part(part, n_variants, encoding)
            for span in batches(slice(0, len(rows)), 4 * batch_size(rows.row_bytes)):
                segment.write(start + span.start, rows.store.copy(rows.index[span]))
            if part.remainders is not None:
                remainders[start : start + len(part)] = part.remainders[part.index]
            start += len(rows)
        if start == n_variants:
            break
    return _with(Rows.of(encoding, n_samples, segment), remainders)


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
