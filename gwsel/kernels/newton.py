"""A Newton step on the effects that are not zero, for a model on which coordinate descent would crawl."""

import numpy as np

from gwsel.kernels.jit import kernel

_LEAST_PIVOT = 1e-5


@kernel
def _factorise(lower: np.ndarray) -> None:
    """Cholesky's factor in place, with its diagonal inverted. Four rows go together, so three spare ones follow."""
    for first in range(0, lower.shape[1], 4):
        a, b, c, d = lower[first], lower[first + 1], lower[first + 2], lower[first + 3]
        for column in range(min(first + 4, lower.shape[1])):
            known = lower[column]
            s = t = u = v = np.float32(0)
            for j in range(column):
                s, t, u, v = (
                    s + known[j] * a[j],
                    t + known[j] * b[j],
                    u + known[j] * c[j],
                    v + known[j] * d[j],
                )
            for offset, total in enumerate((s, t, u, v)):
                if first + offset == column:
                    known[column] = 1 / np.sqrt(max(known[column] - total, _LEAST_PIVOT))
                elif first + offset > column:
                    lower[first + offset, column] = (lower[first + offset, column] - total) * known[column]


@kernel
def _divide(lower: np.ndarray, vector: np.ndarray) -> None:
    """In place, by the matrix that has this factor."""
    for i in range(len(vector)):
        total = np.float32(0)
        for j in range(i):
            total += lower[i, j] * vector[j]
        vector[i] = (vector[i] - total) * lower[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = own = vector[i] * lower[i, i]
        for j in range(i):
            vector[j] -= own * lower[i, j]


@kernel
def jump(
    correlations: np.ndarray, terms: np.ndarray, gradient: np.ndarray, beta: np.ndarray, moved: np.ndarray
) -> None:
    """Move `beta` towards the minimum for its signs. An effect that reaches 0 stays there, and the others go on.

    The arguments are as in `descent.minimise_model`. `beta` has taken its step, and `moved` is BRd.
    """
    used = np.nonzero(beta)[0]
    count = len(used)
    lower, step = np.zeros((count + 3, count), np.float32), np.empty(count, np.float32)
    for row, j in enumerate(used):
        for column in range(row):
            lower[row, column] = correlations[j, used[column]]
        lower[row, row] = 1 + terms[2, j] / terms[0, j] ** 2
        step[row] = (gradient[j] - terms[2, j] * beta[j] - np.copysign(terms[1, j], beta[j])) / terms[
            0, j
        ] - moved[j]
    _factorise(lower)
    _divide(lower, step)
    held = np.empty((count, count), np.float32)
    for n_held in range(count):
        length, stopped = 1.0, -1
        for row, j in enumerate(used):
            if beta[j] * (beta[j] * terms[0, j] + length * step[row]) < 0:
                length, stopped = -beta[j] * terms[0, j] / step[row], row
        for row, j in enumerate(used):
            beta[j] = beta[j] + length * step[row] / terms[0, j] if beta[j] and row != stopped else 0.0
            step[row] *= 1 - length
        if stopped < 0:
            return
        # How all effects give way when this one is held, beside those that are held already.
        own = held[n_held]
        own[:] = 0
        own[stopped] = 1
        _divide(lower, own)
        for earlier in range(n_held):
            for row in range(count):
                own[row] -= held[earlier, stopped] * held[earlier, row]
        scale = np.float32(1 / np.sqrt(max(own[stopped], _LEAST_PIVOT)))
        share = step[stopped] * scale
        for row in range(count):
            own[row] *= scale
            step[row] -= share * own[row]
