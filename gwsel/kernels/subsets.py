"""The inner loops of the searches by size."""

import numpy as np

from gwsel.kernels.jit import kernel


@kernel
def best_subsets(gram: np.ndarray, score: np.ndarray, least: np.ndarray, best: np.ndarray) -> None:
    """Row d of `best` (sizes, sizes) gets the d + 1 variants of largest scoreᵀ gram⁻¹ score, if any exist.

    A variant joins a subset only if that leaves more than `least` (p,) of its diagonal entry. A Cholesky factorisation
    grows and shrinks with a depth-first walk over all subsets.
    """
    count, sizes = len(score), len(best)
    factor, left, scores = np.empty((sizes, count)), np.empty((sizes, count)), np.empty((sizes, count))
    explained, records, chosen = np.zeros(sizes), np.full(sizes, -1.0), np.full(sizes, -1)
    for j in range(count):
        left[0, j], scores[0, j] = gram[j, j], score[j]
    depth = 0
    while depth >= 0:
        chosen[depth] += 1
        last = chosen[depth]
        if last == count:
            depth -= 1
        elif left[depth, last] > least[last]:
            total = explained[depth] + scores[depth, last] ** 2 / left[depth, last]
            if total > records[depth] * (1 + 1e-12):
                records[depth] = total
                for level in range(depth + 1):
                    best[depth, level] = chosen[level]
            if depth + 1 < sizes:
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
