"""How a streamed scan divides its memory."""

from dataclasses import dataclass

import numpy as np

from gwsel.association.background import testing_bytes
from gwsel.pipeline.streaming.regions import COPIES
from gwsel.runtime.budget import MIB, opened_bytes, require_memory
from gwsel.runtime.resources import granted

# A thread's piece has about this many genotypes, within a range of variants. A tight budget makes it smaller.
_PIECE_GENOTYPES, _USUAL_PIECES, _LEAST_PIECE = 1 << 27, (256, 8192), 16
# A reader's own buffer, a block as it is stored, and one that is still being let go.
_BLOCKS_HELD = 3
_LISTING, _DIGEST, _THREAD, _ROW = 48 * MIB, 24 * MIB, 16 * MIB, 1500
_LEAST_REGION, _USUAL_REGION = 256, 10_000


@dataclass(frozen=True)
class StreamBudget:
    """Each thread tests a `piece` of variants, and regions may fill `room`. With `ample` bytes neither is cut."""

    piece: int
    room: int
    ample: int


def divide(n_samples: int, fits: list[tuple[int, int, int]], held: int) -> StreamBudget:
    """The files have `n_samples`. Each of the `fits` has some samples, columns of its background, and covariates."""
    threads, most_covariates = granted().threads, max(covariates for *_, covariates in fits)
    tables = [8 * n * columns for n, columns, _ in fits]
    nulls = [_DIGEST + testing_bytes(n, 0, covariates) for n, _, covariates in fits]
    # A table is copied as it is read and matched.
    working = max(3 * max(tables), _LISTING + threads * (_THREAD + (100 + 24 * most_covariates) * n_samples))
    opened = opened_bytes(max(n_samples, *(n for n, *_ in fits)), 0, most_covariates, len(fits))
    fixed = held + opened + sum(tables) + sum(nulls) + working
    by_piece, by_region = threads * (_BLOCKS_HELD * n_samples + _ROW), COPIES * n_samples
    least = fixed + _LEAST_PIECE * by_piece + _LEAST_REGION * by_region
    spare = require_memory(least, f"{n_samples:,} samples and {len(fits)} trait(s)")
    usual = int(np.clip(_PIECE_GENOTYPES // n_samples, *_USUAL_PIECES))
    more = min(usual - _LEAST_PIECE, spare // 2 // by_piece)
    room = _LEAST_REGION * by_region + spare - more * by_piece
    ample = least + usual * by_piece + max(usual * by_piece, _USUAL_REGION * by_region)
    return StreamBudget(_LEAST_PIECE + more, room, ample)
