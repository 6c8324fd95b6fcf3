"""From the probabilities of one BGEN site, decompressed, to DOSAGES."""

import numpy as np

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT
from gwsel.kernels.jit import kernel


@kernel
def _byte(copies: np.float32, is_missing: bool) -> np.uint8:
    scaled = min(np.int32(copies * np.float32(DOSAGE_UNIT) + np.float32(0.5)), np.int32(2 * DOSAGE_UNIT))
    return np.uint8(DOSAGE_MISSING) if is_missing else np.uint8(scaled)


@kernel
def decode_triples(triples: np.ndarray, out: np.ndarray) -> None:
    """Layout 1: `out` (n,) gets the first allele's copies from (3n,) uint16, whose sums may be below 1."""
    for sample in range(len(out)):
        both, one = np.float32(triples[3 * sample]), np.float32(triples[3 * sample + 1])
        total = both + one + np.float32(triples[3 * sample + 2])
        out[sample] = _byte((both + both + one) / max(total, np.float32(1)), total == 0)


@kernel
def decode_pairs(
    ploidies: np.ndarray, pairs: np.ndarray, is_phased: bool, unit: float, out: np.ndarray
) -> None:
    """Layout 2, as nearly all sites are: two alleles, diploids, and (2n,) whole bytes or words of `unit`."""
    first, second = np.float32(unit if is_phased else 2 * unit), np.float32(unit)
    for sample in range(len(out)):
        copies = first * np.float32(pairs[2 * sample]) + second * np.float32(pairs[2 * sample + 1])
        out[sample] = _byte(copies, ploidies[sample] > 127)


@kernel
def decode_bits(
    ploidies: np.ndarray, data: np.ndarray, bits: int, weights: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> bool:
    """Any layout 2. False if `data` is too short, or a sample has more than two chromosomes.

    A sample of ploidy z stores `sizes[z]` probabilities. Its copies are their sum with `weights[z, 1:]`, plus
    `weights[z, 0]`.
    """
    largest = (1 << bits) - 1
    position, held, n_held = 0, np.int64(0), 0
    for sample in range(len(out)):
        ploidy = ploidies[sample] & 63
        if ploidy > 2 or 8 * (len(data) - position) + n_held < bits * sizes[ploidy]:
            return False
        total = 0.0
        for place in range(sizes[ploidy]):
            while n_held < bits:
                held |= np.int64(data[position]) << n_held
                position, n_held = position + 1, n_held + 8
            total += weights[ploidy, 1 + place] * (held & largest)
            held, n_held = held >> bits, n_held - bits
        copies = max(weights[ploidy, 0] + total / largest, 0.0)
        out[sample] = _byte(np.float32(copies), ploidy == 0 or ploidies[sample] > 127)
    return True
