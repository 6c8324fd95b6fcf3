"""From decoded genotypes or a BGEN site to encoded rows, and from one encoding or order of samples to another."""

import numpy as np

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT
from gwsel.kernels.jit import kernel, row_at

NO_REST = 128


@kernel
def pack_copies(copies: np.ndarray, out: np.ndarray) -> None:
    """(k, 4m) int8 copies, 0, 1, 2 or -9 for missing → (k, m) CALLS."""
    for variant in range(len(out)):
        quads, row = copies[variant].view(np.uint32), out[variant]
        for byte in range(len(row)):
            # The low bits of -9 are 3, so 0, 1, 2, 3 must become 3, 2, 0, 1: an inverted Gray code.
            quad = quads[byte] & np.uint32(0x03030303)
            quad ^= ((quad >> np.uint32(1)) & np.uint32(0x01010101)) ^ np.uint32(0x03030303)
            quad |= quad >> np.uint32(6)
            row[byte] = quad | (quad >> np.uint32(12))


@kernel
def _fine(copies: np.float32, is_missing: bool) -> np.uint16:
    """A fine dosage. Its high byte is the nearest of the DOSAGES, and its low byte the remainder, plus `NO_REST`."""
    scaled = min(max(copies, np.float32(0)), np.float32(2)) * np.float32(DOSAGE_UNIT) + np.float32(0.5)
    fine = min(np.int32(scaled * np.float32(256) + np.float32(0.5)), np.int32(np.int32(scaled) << 8 | 255))
    return np.uint16(DOSAGE_MISSING << 8 | NO_REST) if is_missing else np.uint16(fine)


@kernel
def fine_dosages(copies: np.ndarray, out: np.ndarray) -> None:
    """(k, n) float32 copies in [0, 2], NaN or negative for missing → (k, n) fine dosages."""
    for variant in range(len(out)):
        values, row = copies[variant], out[variant]
        for sample in range(len(row)):
            row[sample] = _fine(values[sample], not values[sample] >= 0)


@kernel
def round_dosages(fine: np.ndarray, groups: np.ndarray, out: np.ndarray, remainders: np.ndarray) -> None:
    """(k, n or more) fine dosages → (k, n) DOSAGES, and the `Rows.remainders` (k, g, 2) of the `groups` (g, n)."""
    unit = 256 * DOSAGE_UNIT
    for variant in range(len(out)):
        values, row = fine[variant], out[variant]
        for sample in range(len(row)):
            row[sample] = values[sample] >> 8
        for group in range(len(groups)):
            members, count, copies, squares = groups[group], np.int32(0), np.int32(0), np.float32(0)
            for sample in range(len(row)):
                code = np.int32(values[sample] >> 8)
                rest = np.int32(np.int32(values[sample] & 255) - NO_REST if members[sample] else 0)
                count = np.int32(count + (members[sample] & (code != DOSAGE_MISSING)))
                copies = np.int32(copies + rest)
                squares += np.float32(np.int32(rest * np.int32(512 * code + rest)))
            remainders[variant, group, 0] = copies / (max(int(count), 1) * unit)
            remainders[variant, group, 1] = squares / (max(int(count), 1) * unit**2)


@kernel
def harden(addresses: np.ndarray, n_samples: int, distance: int, out: np.ndarray) -> int:
    """DOSAGES → (k, n or more) int8 copies, with -9 for missing. Returns how many dosages were lost.

    A dosage is lost, and becomes missing, when it is over `distance` units from a whole number of copies.
    """
    lost = 0
    for variant in range(len(addresses)):
        row, copies = row_at(addresses[variant], n_samples), out[variant]
        lost_here = np.int32(0)
        for sample in range(n_samples):
            code = np.int32(row[sample])
            nearest = np.int32(code > DOSAGE_UNIT // 2) + np.int32(code > 3 * DOSAGE_UNIT // 2)
            far = abs(np.int32(code - nearest * DOSAGE_UNIT)) > np.int32(distance)
            copies[sample] = -9 if far | (code == DOSAGE_MISSING) else nearest
            lost_here = np.int32(lost_here + (far & (code != DOSAGE_MISSING)))
        lost += int(lost_here)
    return lost


@kernel
def gather_calls(addresses: np.ndarray, n_samples: int, samples: np.ndarray, out: np.ndarray) -> None:
    """CALLS → (k, m) CALLS of the 4m samples at the uint32 positions `samples`."""
    for variant in range(len(addresses)):
        source, row = row_at(addresses[variant], (n_samples + 3) // 4), out[variant]
        for byte in range(len(row)):
            packed = 0
            for place in range(4):
                sample = samples[np.uint64(4 * byte + place)]
                packed |= ((source[np.uint64(sample >> 2)] >> (2 * (sample & 3))) & 3) << (2 * place)
            row[byte] = packed


def moves_of(samples: np.ndarray, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """For `keep_calls` of increasing `samples`: the masks (6, words), and the bit at which each word's calls go."""
    words, places = np.divmod(samples.astype(np.int64), 32)
    starts = np.searchsorted(words, np.arange(-(-n_samples // 32)))
    gaps, bits = places - np.arange(len(samples)) + starts[words], np.zeros((6, len(starts), 32, 2), bool)
    bits[0, words, places] = True
    for turn in range(5):
        moves = gaps >> turn & 1
        bits[1 + turn, words, places] = moves[:, None]
        places -= moves << turn
    return np.packbits(bits.reshape(6, -1), axis=1, bitorder="little").view(np.uint64), 2 * starts.astype(
        np.uint64
    )


@kernel
def keep_calls(addresses: np.ndarray, masks: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """`gather_calls` for samples in their own order, a word at a time: each closes its gaps by 1, 2, 4, 8 and 16."""
    closed, row = np.empty(len(starts), np.uint64), np.zeros(len(starts) + 1, np.uint64)
    one, last = np.uint64(1), np.uint64(63)
    for variant in range(len(addresses)):
        source = row_at(addresses[variant], 8 * len(starts)).view(np.uint64)
        for word in range(len(starts)):
            calls = source[word] & masks[0, word]
            for turn in range(5):
                moving = calls & masks[1 + turn, word]
                calls = calls ^ moving | moving >> np.uint64(2 << turn)
            closed[word] = calls
        place, held = np.uint64(0), np.uint64(0)
        spilt = held
        for word in range(len(starts)):
            shift, own = starts[word] & last, starts[word] >> np.uint64(6)
            held = (held if own == place else spilt) | closed[word] << shift
            place, row[own], spilt = own, held, closed[word] >> one >> (last - shift)
        row[place + one] = spilt
        packed, target = row.view(np.uint8), out[variant]
        for byte in range(len(target)):
            target[byte] = packed[byte]


@kernel
def gather_dosages(
    addresses: np.ndarray, n_samples: int, per_byte: int, samples: np.ndarray, out: np.ndarray
) -> None:
    """Rows with `per_byte` samples in a byte → (k, m) DOSAGES of those at the uint32 positions `samples`."""
    dosages = np.array([2 * DOSAGE_UNIT, DOSAGE_MISSING, DOSAGE_UNIT, 0], np.uint8)
    for variant in range(len(addresses)):
        source, row = row_at(addresses[variant], (n_samples + per_byte - 1) // per_byte), out[variant]
        if per_byte == 1:
            for place in range(len(row)):
                row[place] = source[samples[place]]
        else:
            for place in range(len(row)):
                sample = samples[place]
                row[place] = dosages[(source[sample >> 2] >> (2 * (sample & 3))) & 3]


@kernel
def count_alleles(called: np.ndarray, copies: np.ndarray, out: np.ndarray) -> tuple[int, bool]:
    """`out` (k, n) gets the fine dosages of the alleles 1 to k, a haploid's doubled.

    `called` (n, 2) holds allele numbers: -1 is missing, and -2 the absent second allele of a haploid.
    `copies` (k or 0, n), from 0 to 2, take precedence where they are not NaN. Returns the highest allele that is
    called, and whether all dosages are valid.
    """
    highest, valid, pairs = np.int32(0), True, called.reshape(-1).view(np.int32)
    for allele in range(1, len(out) + 1):
        row = out[allele - 1]
        for sample in range(len(row)):
            first, second = np.int32(np.int16(pairs[sample])), np.int32(pairs[sample] >> 16)
            second = first if second == -2 else second
            count = np.float32(first == allele) + np.float32(second == allele)
            highest = max(highest, first, second)
            row[sample] = _fine(count, min(first, second) < 0)
        for sample in range(len(row) if len(copies) else 0):
            dosage = copies[allele - 1, sample]
            if dosage == dosage:
                valid &= -0.01 <= dosage <= 2.01
                row[sample] = _fine(dosage, False)
    return int(highest), valid


@kernel
def decode_triples(triples: np.ndarray, out: np.ndarray) -> None:
    """BGEN layout 1: `out` (n,) gets the first allele's copies from (3n,) uint16, whose sums may be below 1."""
    for sample in range(len(out)):
        both, one = np.float32(triples[3 * sample]), np.float32(triples[3 * sample + 1])
        total = both + one + np.float32(triples[3 * sample + 2])
        out[sample] = _fine((both + both + one) / max(total, np.float32(1)), total == 0)


@kernel
def decode_pairs(
    ploidies: np.ndarray, pairs: np.ndarray, is_phased: bool, unit: float, out: np.ndarray
) -> None:
    """BGEN layout 2, as nearly all sites are: two alleles, diploids, and (2n,) whole bytes or words of `unit`."""
    first, second = np.float32(unit if is_phased else 2 * unit), np.float32(unit)
    for sample in range(len(out)):
        copies = first * np.float32(pairs[2 * sample]) + second * np.float32(pairs[2 * sample + 1])
        out[sample] = _fine(copies, ploidies[sample] > 127)


@kernel
def decode_bits(
    ploidies: np.ndarray, data: np.ndarray, bits: int, weights: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> bool:
    """Any BGEN layout 2. False if `data` is too short, or a sample has more than two chromosomes.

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
        copies = weights[ploidy, 0] + total / largest
        out[sample] = _fine(np.float32(copies), ploidy == 0 or ploidies[sample] > 127)
    return True
