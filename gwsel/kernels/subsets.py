"""The inner loops of the searches by size."""

import numpy as np

from gwsel.kernels.jit import kernel

# To bound a branch takes about as long as to walk so many of its levels.
_LEVELS_OF_A_BOUND = 3


@kernel
def _bound(gram: np.ndarray, factor: np.ndarray, scores: np.ndarray, first: int, out: np.ndarray) -> None:
    """`out[j]` gets what all the variants from j ≥ `first` on explain together, beside those of the `factor`."""
    count, total = len(scores) - first, 0.0
    rest, pulls = np.empty((count, count)), np.empty(count)
    for i in range(count):
        pulls[i] = scores[first + i]
        for j in range(i + 1):
            rest[i, j] = gram[first + i, first + j]
        for level in range(len(factor)):
            for j in range(i + 1):
                rest[i, j] -= factor[level, first + i] * factor[level, first + j]
    for last in range(count - 1, -1, -1):
        pivot = rest[last, last]
        # Any less is the rounding that a copy leaves.
        if pivot > 1e-12 * gram[first + last, first + last]:
            total += pulls[last] ** 2 / pivot
            for i in range(last):
                share = rest[last, i] / pivot
                pulls[i] -= share * pulls[last]
                for j in range(i + 1):
                    rest[i, j] -= share * rest[last, j]
        out[first + last] = total


@kernel
def best_subsets(gram: np.ndarray, score: np.ndarray, least: np.ndarray, best: np.ndarray) -> None:
    """Row d of `best` (sizes, sizes) gets the d + 1 variants of largest scoreᵀ gram⁻¹ score, if any exist.

    A variant joins a subset only if that leaves more than `least` (p,) of its diagonal entry. A Cholesky factorisation
    grows and shrinks with a depth-first walk. That leaves a branch if all its variants together beat the record of
    no size in it, so it is quickest if the strongest come first.
    """
    count, sizes = len(score), len(best)
    factor, left, scores = np.empty((sizes, count)), np.empty((sizes, count)), np.empty((sizes, count))
    explained, records, chosen = np.zeros(sizes), np.full(sizes, -1.0), np.full(sizes, -1)
    bounds, depth = np.full((sizes, count), np.inf), 0
    for j in range(count):
        left[0, j], scores[0, j] = gram[j, j], score[j]
    while depth >= 0:
        chosen[depth] += 1
        last = chosen[depth]
        if last == (chosen[depth - 1] + 1 if depth else 0) and depth + _LEVELS_OF_A_BOUND < sizes:
            _bound(gram, factor[:depth], scores[depth], last, bounds[depth])
        # The deepest level at which this branch, or a later one, could set a record.
        deepest = min(sizes, depth + count - last) - 1
        while deepest >= depth and (explained[depth] + bounds[depth, last]) * (1 + 1e-6) < records[deepest]:
            deepest -= 1
        if deepest < depth:
            depth -= 1
        elif left[depth, last] > least[last]:
            total = explained[depth] + scores[depth, last] ** 2 / left[depth, last]
            if total > records[depth] * (1 + 1e-12):
                records[depth] = total
                for level in range(depth + 1):
                    best[depth, level] = chosen[level]
            if depth < deepest:
                scale = 1 / np.sqrt(left[depth, last])
                for j in range(last + 1, count):
                    value = gram[last, j]
                    for level in range(depth):
                        value -= factor[level, last] * factor[level, j]
                    factor[depth, j] = value = value * scale
                    left[depth + 1, j] = left[depth, j] - value * value
                    scores[depth + 1, j] = scores[depth, j] - value * scores[depth, last] * scale
                depth += 1
                explained[depth], chosen[depth] = total, last


@kernel
def most_hopeful(
    score: np.ndarray,
    information: np.ndarray,
    squares: np.ndarray,
    among: np.ndarray,
    shares: tuple[float, float, float],
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The places of the `count` variants of the mask `among` with the largest score² / information, and the
    information that was taken for each. They are in no order, and a place is -1 if there are too few.

    Three `shares` of a variant's `squares` apply to its information: it is lowered by the first, but not below the
    second, and a variant with more than the third does not count. Nor does one whose score is NaN.
    """
    (slack, floor, ceiling), weakest = shares, 0
    places, hopes, taken = np.full(count, -1), np.full(count, -1.0), np.ones(count)
    for place in range(len(score)):
        least = max(information[place] - slack * squares[place], floor * squares[place] + 1e-300)
        is_better = score[place] ** 2 > hopes[weakest] * least
        if is_better & among[place] & (not information[place] > ceiling * squares[place]):
            places[weakest], hopes[weakest], taken[weakest] = place, score[place] ** 2 / least, least
            for other in range(count):
                if hopes[other] < hopes[weakest]:
                    weakest = other
    return places, taken
