"""The elastic net on a whole Gram matrix, by Newton's steps on the effects that are not zero.

Strong LD, on which coordinate descent would crawl, does not slow these. Their Cholesky factor is kept from one λ to
the next, and changed as variants come and go. One `square` (k + 3, k) has the members' correlations above its
diagonal, and below it that factor, whose own diagonal is inverted. Its rows are the members that `order` lists.
"""

import numpy as np

from gwsel.kernels.jit import kernel

_LEAST_PIVOT = 1e-5
_MOST_ROUNDS = 20
# So many rows are rotated together, since each one's rotations wait for one another.
_TOGETHER = 8


@kernel
def _extend(square: np.ndarray, start: int, size: int) -> None:
    """Factorise the rows from `start` to `size` in place. Four go together, which takes the three spare ones."""
    for first in range(start, size, 4):
        a, b, c, d = square[first], square[first + 1], square[first + 2], square[first + 3]
        for column in range(min(first + 4, size)):
            known = square[column]
            s = t = u = v = np.float32(0)
            for j in range(column):
                s, t = s + known[j] * a[j], t + known[j] * b[j]
                u, v = u + known[j] * c[j], v + known[j] * d[j]
            for offset, total in enumerate((s, t, u, v)):
                if first + offset == column:
                    known[column] = 1 / np.sqrt(max(known[column] - total, _LEAST_PIVOT))
                elif column < first + offset < size:
                    square[first + offset, column] = (square[first + offset, column] - total) * known[column]


@kernel
def _remove(square: np.ndarray, order: np.ndarray, gone: int, size: int) -> None:
    """Take a row out of the factor. Givens's rotations spread its column over the later ones."""
    cosines, sines, left = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    for first in range(gone + 1, size, _TOGETHER):
        last = min(first + _TOGETHER, size)
        for row in range(first, last):
            left[row] = square[row, gone]
        for column in range(np.uint64(gone + 1), np.uint64(last)):
            if column >= first:
                pivot = 1 / square[column, column]
                square[column, column - 1] = inverse = 1 / np.sqrt(pivot**2 + left[column] ** 2)
                cosines[column], sines[column] = pivot * inverse, left[column] * inverse
            cosine, sine, before = cosines[column], sines[column], np.uint64(column - 1)
            for row in range(np.uint64(max(first, column + 1)), np.uint64(last)):
                own, other = square[row, column], left[row]
                square[row, before], left[row] = cosine * own + sine * other, cosine * other - sine * own
        for row in range(first, last):
            order[row - 1], above, own_row = order[row], square[row - 1], square[row]
            for column in range(row):
                above[column] = own_row[column]


@kernel
def _refactor(square: np.ndarray, order: np.ndarray, size: int, signs: np.ndarray, ridges: np.ndarray) -> int:
    """Make the factor that of the members that have `signs`, with their `ridges`. Returns its new `size`."""
    is_in = np.zeros(len(signs), np.bool_)
    for row in range(size - 1, -1, -1):
        is_in[order[row]] = True
        if not signs[order[row]]:
            _remove(square, order, row, size)
            size -= 1
    start = size
    for j in range(len(signs)):
        if signs[j] and not is_in[j]:
            for column in range(size):
                square[size, column] = square[min(j, order[column]), max(j, order[column])]
            square[size, size], order[size] = 1 + ridges[j], j
            size += 1
    _extend(square, start, size)
    return size


@kernel
def _divide(square: np.ndarray, vector: np.ndarray) -> None:
    """In place, by the matrix that has this factor."""
    for i in range(len(vector)):
        total = np.float32(0)
        for j in range(i):
            total += square[i, j] * vector[j]
        vector[i] = (vector[i] - total) * square[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = own = vector[i] * square[i, i]
        for j in range(i):
            vector[j] -= own * square[i, j]


@kernel
def _times(square: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The correlations times a vector."""
    out = vector.copy()
    for i in range(len(vector)):
        row, later, sums, total = square[i, i + 1 :], vector[i + 1 :], out[i + 1 :], np.float32(0)
        own = vector[i]
        for j in range(len(later)):
            total += row[j] * later[j]
            sums[j] += row[j] * own
        out[i] += total
    return out


@kernel
def _choose(square: np.ndarray, pulls: np.ndarray, limits: np.ndarray, signs: np.ndarray) -> bool:
    """Give a sign to those without one whose pull is beyond `limits[1]`, and say if there are any.

    The strongest goes first, and what it has above `limits[0]` is taken from its proxies, most of which then stay out.
    """
    waiting, count = np.empty(len(pulls), np.int64), 0
    for j in range(len(pulls)):
        waiting[count] = j
        count += signs[j] == 0 and abs(pulls[j]) > limits[1, j]
    beyond, has_chosen = np.abs(pulls) - limits[1], count > 0
    while count:
        best = waiting[0]
        for j in waiting[:count]:
            best = j if beyond[j] > beyond[best] else best
        signs[best] = np.sign(pulls[best])
        excess = signs[best] * (beyond[best] + limits[1, best] - limits[0, best])
        others, count = waiting[:count], 0
        for j in others:
            beyond[j] -= np.sign(pulls[j]) * excess * square[min(j, best), max(j, best)]
            waiting[count] = j
            count += j != best and beyond[j] > 0
    return has_chosen


@kernel
def minimise(
    square: np.ndarray,
    order: np.ndarray,
    size: int,
    terms: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    tolerance: float,
) -> int:
    """Move `beta` to the minimum, with `terms` as in `descent.minimise_model`. Returns the factor's new `size`."""
    count, roots = len(beta), terms[0]
    pulls, ridges, limits, signs = np.empty(count), np.empty(count), np.empty((2, count)), np.sign(beta)
    moved, steps = np.empty(count, np.float32), np.empty(count, np.float32)
    for j in range(count):
        pulls[j], ridges[j] = (gradient[j] - terms[2, j] * beta[j]) / roots[j], terms[2, j] / roots[j] ** 2
        limits[0, j] = terms[1, j] / roots[j]
        limits[1, j] = limits[0, j] + tolerance * terms[3, j] / roots[j]
    for _ in range(_MOST_ROUNDS):
        moved.fill(0)
        length, before = 0.0, pulls.copy()
        while length < 1:
            size = _refactor(square, order, size, signs, ridges)
            used, step = order[:size], steps[:size]
            for row, j in enumerate(used):
                step[row] = pulls[j] - signs[j] * limits[0, j]
            _divide(square, step)
            # The step ends where an effect reaches 0. That one leaves, and so do newcomers that start the wrong way.
            length, stopped = 1.0, -1
            for row, j in enumerate(used):
                if signs[j] * (beta[j] * roots[j] + length * step[row]) < 0:
                    length, stopped = -beta[j] * roots[j] / step[row], j
            for row, j in enumerate(used):
                moved[j] += length * step[row]
                beta[j] += length * step[row] / roots[j]
                pulls[j] -= length * (pulls[j] - signs[j] * limits[0, j])
                if j == stopped or (signs[j] * beta[j] <= 0 and signs[j] * step[row] < 0):
                    beta[j] = signs[j] = 0
        fall = _times(square, moved)
        for j in range(count):
            pulls[j] = before[j] - fall[j] - ridges[j] * moved[j]
        # Only now, since a copy of a member that is not yet at its optimum would seem to be needed.
        if not _choose(square, pulls, limits, signs):
            break
    return size
