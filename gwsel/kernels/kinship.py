"""Kinship by popcount.

`planes` is (samples, 2, words) uint64 with a bit a marker: whether the sample has the effect allele, and
whether it has the other one. A missing call, and padding, has neither.
"""

import numpy as np

from gwsel.kernels.counts import popcount as popcount
from gwsel.kernels.jit import kernel, row_at

WORD = 64
SCREEN_WORDS = 16
TILE = 64  # samples screened at once: one bit each of a word, and few enough to stay in the first cache
_SQUARES = 32


@kernel
def transpose_calls(addresses: np.ndarray, slots: np.ndarray, word: int, planes: np.ndarray) -> None:
    """Fill one word of `planes` from up to 64 rows of CALLS. `slots` has each stored sample's row, or -1."""
    # Each column is a square of bits: 64 variants by the two bits of 32 samples.
    squares = np.empty((WORD, _SQUARES), np.uint64)
    flat = squares.reshape(-1)
    for start in range(0, len(slots), 32 * _SQUARES):
        n_samples = min(32 * _SQUARES, len(slots) - start)
        squares.fill(0)
        for variant in range(len(addresses)):
            calls = row_at(addresses[variant] + start // 4, (n_samples + 31) // 32 * 8).view(np.uint64)
            for column in range(len(calls)):
                squares[variant, column] = calls[column] ^ np.uint64(0x5555555555555555)
        # Swap the off-diagonal quarters of ever smaller squares.
        mask = np.uint64(0xFFFFFFFF)
        for level in range(6):
            shift, size = np.uint64(32 >> level), (32 >> level) * _SQUARES
            for first in range(0, len(flat), 2 * size):
                upper, lower = flat[first : first + size], flat[first + size : first + 2 * size]
                for place in range(size):
                    swapped = ((upper[place] >> shift) ^ lower[place]) & mask
                    upper[place] ^= swapped << shift
                    lower[place] ^= swapped
            mask ^= mask << (shift >> np.uint64(1))
        for sample in range(n_samples):
            slot = slots[start + sample]
            if slot >= 0:
                planes[slot, 0, word] = squares[2 * (sample & 31), sample >> 5]
                planes[slot, 1, word] = squares[2 * (sample & 31) + 1, sample >> 5]


@kernel
def king(planes: np.ndarray, one: int, other: int) -> tuple[float, float]:
    """A pair's KING-robust kinship as plink2 has it, and the lesser of their counts of heterozygotes."""
    hets = other_hets = distance = np.uint64(0)
    for word in range(planes.shape[2]):
        a, b, c, d = (
            planes[one, 0, word],
            planes[one, 1, word],
            planes[other, 0, word],
            planes[other, 1, word],
        )
        called = (a | b) & (c | d)
        hets += popcount(a & b & called)
        other_hets += popcount(c & d & called)
        # The squared difference in copies is 1 where one allele is not shared, and 4 where neither is.
        distance += popcount(((a ^ c) | (b ^ d)) & called) + np.uint64(3) * popcount(
            (a ^ c) & (b ^ d) & called
        )
    fewer = float(min(hets, other_hets))
    return 0.5 - float(distance) / (4 * fewer), fewer


@kernel
def _screen_tile(own: np.ndarray, tile: np.ndarray, limit: int) -> np.uint64:
    """A bit for each sample of the tile with at most `limit` homozygotes opposite to `own`'s."""
    passed = np.uint64(0)
    for sample in range(TILE):
        count = np.uint64(0)
        for word in range(SCREEN_WORDS):
            count += popcount(
                (own[word] & tile[(SCREEN_WORDS + word) * TILE + sample])
                | (own[SCREEN_WORDS + word] & tile[word * TILE + sample])
            )
        passed |= np.uint64(np.int64(count) <= limit) << np.uint64(sample)
    return passed


@kernel
def _opposite_homozygotes(planes: np.ndarray, one: int, other: int, n_words: int) -> int:
    count = np.uint64(0)
    for word in range(n_words):
        a, b, c, d = (
            planes[one, 0, word],
            planes[one, 1, word],
            planes[other, 0, word],
            planes[other, 1, word],
        )
        count += popcount((a ^ b) & (a ^ c) & (b ^ d))
    return int(count)


@kernel
def search_pairs(
    planes: np.ndarray,
    tiles: np.ndarray,
    start: int,
    own: np.ndarray,
    limits: tuple[int, int],
    least: tuple[float, float],
    partners: np.ndarray,
    kinships: np.ndarray,
) -> None:
    """Keep the closest later relatives of k samples from `start` in `partners` and `kinships` (k, most).

    `own` (k, 2 * SCREEN_WORDS) holds their two planes of homozygotes, and `tiles` all samples', transposed
    TILE at a time. `limits` are the most opposite homozygotes in one and in two runs of SCREEN_WORDS.
    `least` is the least kinship, and the least kinship × √heterozygotes. `kinships` starts as zeros.
    """
    n_words = min(2 * SCREEN_WORDS, planes.shape[2])
    for index in range(start // TILE, len(tiles)):
        tile = tiles[index]
        for row in range(len(own)):
            passed = _screen_tile(own[row], tile, limits[0])
            while passed:
                rest = passed & (passed - np.uint64(1))
                one, other = start + row, index * TILE + np.int64(popcount((passed ^ rest) - np.uint64(1)))
                passed = rest
                if (
                    one < other < len(planes)
                    and _opposite_homozygotes(planes, one, other, n_words) <= limits[1]
                ):
                    kinship, hets = king(planes, one, other)
                    if kinship >= least[0] and kinship * np.sqrt(hets) >= least[1]:
                        weakest = 0
                        for place in range(kinships.shape[1]):
                            if kinships[row, place] < kinships[row, weakest]:
                                weakest = place
                        if kinship > kinships[row, weakest]:
                            partners[row, weakest], kinships[row, weakest] = other, kinship
