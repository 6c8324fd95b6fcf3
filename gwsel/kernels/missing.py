"""Work on the missing calls alone, so that it costs little where they are few.

`places` gives each stored sample's position among the analysed ones, or -1, and is padded to whole words of calls.
"""

import numpy as np

from gwsel.kernels.counts import popcount
from gwsel.kernels.encoding import DOSAGE_MISSING
from gwsel.kernels.jit import LANES, kernel, row_at

WORD = 32
# A covariate with less of its variance left among the called samples is constant there, or one of the others.
_LEAST_PIVOT = 1e-6
# The shares of the squares of its normal equations that a regression may leave, and a probe of their rank.
_SOLVED, _PROBED = 1e-12, 1e-6
# With more covariates than this, conjugate gradients are faster than an inverse.
_MOST_INVERTED = 16


@kernel
def _uncalled(encoding: int, address: int, places: np.ndarray, out: np.ndarray) -> int:
    """Count a row's samples without a call, and put their positions in `out`, which is twice as long as `places`."""
    count = 0
    if encoding == 1:
        row = row_at(address, len(places))
        for sample in range(len(places)):
            if row[sample] == DOSAGE_MISSING and places[sample] >= 0:
                out[count] = places[sample]
                count += 1
        return count
    words, one = row_at(address, len(places) // 4).view(np.uint64), np.uint64(1)
    lows, n_words = np.uint64(0x5555555555555555), 0
    # The words with a missing call are listed first, without a branch that the CPU would often guess wrong.
    listed = out[len(places) :]
    for word in range(len(words)):
        listed[n_words] = word
        n_words += words[word] & ~(words[word] >> one) & lows != 0
    for index in range(n_words):
        word = listed[index]
        bits = words[word] & ~(words[word] >> one) & lows
        while bits:
            out[count] = place = places[WORD * word + np.int64(popcount(~bits & (bits - one)) >> one)]
            count += place >= 0
            bits &= bits - one
    return count


@kernel
def blank(encoding: int, addresses: np.ndarray, places: np.ndarray, fill: float, values: np.ndarray) -> None:
    """Set the missing calls among `values` (rows, n) to `fill`."""
    samples = np.empty(2 * len(places), np.int32)
    for row in range(len(addresses)):
        for index in range(_uncalled(encoding, addresses[row], places, samples)):
            values[row, samples[index]] = fill


@kernel
def _sweep(square: np.ndarray, pivot: int) -> None:
    """Regress the variables of a matrix of products on one of them, by Goodnight's sweep operator."""
    own = square[pivot]
    scale, own[pivot] = 1 / own[pivot], 1
    for column in range(len(own)):
        own[column] *= scale
    for row in range(len(square)):
        if row != pivot:
            factor, square[row, pivot] = square[row, pivot], 0
            for column in range(len(own)):
                square[row, column] -= factor * own[column]


@kernel
def _invert(absent: np.ndarray, square: np.ndarray) -> int:
    """The covariates' rank among the called samples. `square` gets an inverse of their products there.

    `absent` has the basis and the curvature of the other samples.
    """
    rank, n_kept = len(square), 0
    for one in range(rank):
        for other in range(one + 1):
            total = 1.0 * (one == other)
            for sample in range(absent.shape[1]):
                total -= absent[one, sample] * absent[other, sample] * absent[rank, sample]
            square[one, other] = square[other, one] = total
    for one in range(rank):
        if square[one, one] > _LEAST_PIVOT:
            _sweep(square, one)
            n_kept += 1
        else:
            square[one, :] = square[:, one] = 0
    return n_kept


@kernel
def _solve(absent: np.ndarray, target: np.ndarray, share: float, work: np.ndarray) -> float:
    """Conjugate gradients for the covariates' products over the called samples, which are nearly the identity.

    It ends when this `share` of the `target`'s squares is left, and returns what is left of them. `work` (4, rank)
    then starts with the solution.
    """
    (rank,), count = target.shape, absent.shape[1]
    solution, left, step, bent = work[0], work[1], work[2], work[3]
    values, size = np.empty(count), 0.0
    for one in range(rank):
        solution[one], left[one], step[one] = 0, target[one], target[one]
        size += target[one] ** 2
    enough = share * size
    for _ in range(2 * rank):
        values.fill(0)
        for one in range(rank):
            for sample in range(count):
                values[sample] += step[one] * absent[one, sample]
        for sample in range(count):
            values[sample] *= absent[rank, sample]
        bend = length = fallen = 0.0
        for one in range(rank):
            total = step[one]
            for sample in range(count):
                total -= absent[one, sample] * values[sample]
            bent[one], bend, length = total, bend + total * step[one], length + step[one] ** 2
        if bend <= _LEAST_PIVOT * length:
            break
        for one in range(rank):
            solution[one] += size / bend * step[one]
            left[one] -= size / bend * bent[one]
            fallen += left[one] ** 2
        if fallen <= enough:
            return fallen
        for one in range(rank):
            step[one] = left[one] + fallen / size * step[one]
        size = fallen
    return size


@kernel
def refit(
    encoding: int, places: np.ndarray, table: np.ndarray, addresses: np.ndarray, loadings: np.ndarray
) -> np.ndarray:
    """Regress each row's variant, and the residual, on the covariates over the called samples.

    For each sample, `table` has the basis (rank,), the curvature under which that is orthonormal, the residual, and
    further columns. The result (table's columns + 4, rows) has the new `loadings` (rank, rows); the sum of each other
    column over the missing calls; what the covariates explain of the variant's squares, of its product with the
    residual, and of the residual's squares; and their rank.
    """
    rank, width = len(loadings), table.shape[1]
    out, samples = np.empty((width + 4, len(addresses))), np.empty(2 * len(places), np.int32)
    targets, solutions, work = np.empty((3, rank)), np.empty((2, rank)), np.empty((4, rank))
    square, room = np.empty((rank, rank)), np.empty(0)
    # An arbitrary target has a solution only at full rank.
    for one in range(rank):
        targets[2, one] = 1 + (0.618 * one) ** 2 % 1
    for row in range(len(addresses)):
        count = _uncalled(encoding, addresses[row], places, samples)
        if width * count > len(room):
            room = np.empty(width * count)
        absent = room[: width * count].reshape(width, count)
        for column in range(width):
            for index in range(count):
                absent[column, index] = table[np.uint64(samples[index]), column]
        for one in range(rank):
            total = 0.0
            for index in range(count):
                total -= absent[one, index] * absent[rank + 1, index]
            targets[0, one], targets[1, one] = loadings[one, row], total
        for column in range(rank, width):
            total = 0.0
            for index in range(count):
                total += absent[column, index]
            out[column, row] = total
        if rank > _MOST_INVERTED and _solve(absent, targets[2], _PROBED, work) <= 4 * _PROBED * rank:
            out[width + 3, row] = rank
            for side in range(2):
                _solve(absent, targets[side], _SOLVED, work)
                for one in range(rank):
                    solutions[side, one] = work[0, one]
        else:
            out[width + 3, row] = _invert(absent, square)
            for one in range(rank):
                own = pull = 0.0
                for other in range(rank):
                    own += square[one, other] * targets[0, other]
                    pull += square[one, other] * targets[1, other]
                solutions[0, one], solutions[1, one] = own, pull
        own = both = pull = 0.0
        for one in range(rank):
            out[one, row] = solutions[0, one]
            own += solutions[0, one] * targets[0, one]
            both += solutions[0, one] * targets[1, one]
            pull += solutions[1, one] * targets[1, one]
        out[width, row], out[width + 1, row], out[width + 2, row] = own, both, pull
    return out


@kernel
def expect(
    is_missing: np.ndarray, bounds: np.ndarray, precision: np.ndarray, pulls: np.ndarray, expected: np.ndarray
) -> np.ndarray:
    """The E-step for normal values with this `precision` (k, k). Returns the sum of the missing ones' covariances.

    The samples from each of the `bounds` to the next lack what one row of `is_missing` says. `pulls` (samples, k) are
    their known values times the precision, and `expected` gets the means of the others.
    """
    width = len(precision)
    places, total = np.empty(width, np.uint64), np.zeros((width, width))
    room, own = np.empty(width * (width + LANES), np.float32), np.empty(width + LANES, np.float32)
    for group in range(len(is_missing)):
        size = 0
        for column in range(width):
            places[size] = column
            size += is_missing[group, column]
        padded = size if size < LANES // 4 else size + -size % LANES
        square = room[: size * padded].reshape(size, padded)
        square.fill(0)
        own.fill(0)
        for one in range(size):
            for other in range(size):
                square[one, other] = precision[places[one], places[other]]
        for one in range(size):
            _sweep(square, one)
        for one in range(size):
            for other in range(size):
                total[places[one], places[other]] += square[one, other] * (bounds[group + 1] - bounds[group])
        for sample in range(bounds[group], bounds[group + 1]):
            for one in range(size):
                own[one] = pulls[sample, places[one]]
            for one in range(size):
                mean = np.float32(0)
                for other in range(padded):
                    mean -= square[one, other] * own[other]
                expected[sample, places[one]] = mean
    return total
