"""Contrasts of linked variants, from a block's LD as `gibbs` stores it. A contrast has a few members with weights."""

import numpy as np

from gwsel.kernels import gibbs
from gwsel.kernels.gibbs import ONE, Beliefs, F, Wave
from gwsel.kernels.jit import kernel

# Rounding can lower an eigenvalue of a block's LD by this much, so each variance is raised by it.
_SLACK = 0.004


@kernel
def regress(ld: np.ndarray, ridge: float, steps: np.ndarray, weights: np.ndarray, left: np.ndarray) -> None:
    """Regress each of k variants on the others that explain most of it, in turn, with a `ridge` on their `ld` (k, k).

    Its row of `steps` (k, members) leads from its own place to those of the members, itself first. `weights` make
    the residual of them, and `left` (k,) is its variance. `steps` and `weights` must come as zeros.
    """
    k, n_members = weights.shape
    # For each member so far: what it adds to the earlier ones, as correlations and as weights on the members.
    added, mixes = np.empty((n_members, k), F), np.zeros((n_members, n_members), F)
    rest, variances = np.empty(k, F), np.empty(k, F)
    for j in range(k):
        weights[j, 0], variances[:] = 1, 1 + ridge
        for other in range(k):
            rest[other] = F(ld[j, other]) / F(ONE)
        for member in range(1, n_members):
            best, most = j, F(1e-6)
            for other in range(k):
                if rest[other] ** 2 > most * variances[other] and other != j:
                    best, most = other, rest[other] ** 2 / variances[other]
            if best == j:
                break
            own, scale = added[member], F(1) / np.sqrt(variances[best])
            steps[j, member], slope = best - j, rest[best] * scale
            mixes[member] = 0
            mixes[member, member] = scale
            for other in range(k):
                own[other] = F(ld[best, other]) * (scale / F(ONE))
            for earlier in range(1, member):
                shared = added[earlier, best] * scale
                for other in range(k):
                    own[other] -= shared * added[earlier, other]
                for each in range(member):
                    mixes[member, each] -= shared * mixes[earlier, each]
            for other in range(k):
                rest[other] -= slope * own[other]
                variances[other] -= own[other] ** 2
            variances[best] = np.inf
            for each in range(member + 1):
                weights[j, each] -= slope * mixes[member, each]
        left[j] = _SLACK * np.sum(weights[j] ** 2)
        for one in range(n_members):
            for two in range(n_members):
                left[j] += weights[j, one] * weights[j, two] * ld[j + steps[j, one], j + steps[j, two]] / ONE


@kernel
def correlate(ld: np.ndarray, members: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (c, c) with the LD of contrasts, whose `members` (c, members) are places in `ld` (k, k)."""
    halfway, sums = np.zeros((len(members), len(ld)), F), np.empty(len(members), F)
    for one in range(len(members)):
        own = halfway[one]
        for member in range(members.shape[1]):
            row, weight = ld[members[one, member]], weights[one, member]
            for variant in range(len(own)):
                own[variant] += weight * F(row[variant])
            own[members[one, member]] += weight * F(_SLACK * ONE)
    by_variant = halfway.T.copy()
    for one in range(len(members)):
        sums[:] = 0.5
        for member in range(members.shape[1]):
            row, weight = by_variant[members[one, member]], weights[one, member]
            for other in range(len(sums)):
                sums[other] += weight * row[other]
        square = out[one]
        for other in range(len(sums)):
            square[other] = max(min(np.floor(sums[other]), F(ONE)), F(-ONE))


@kernel
def _follow(wave: Wave, z: np.ndarray, steps: np.ndarray) -> None:
    """Take from `z` (m,) what the variants' `steps` explain."""
    for block, offset in enumerate(wave.offsets):
        first, last = wave.bounds[block], wave.bounds[block + 1]
        own, k = z[first:last], last - first
        for j in range(k):
            step = F(steps[first + j] / ONE)
            if step != 0:
                row = wave.correlations[offset + j * k : offset + (j + 1) * k]
                for other in range(k):
                    own[other] -= step * F(row[other])


@kernel
def move(
    whole: Wave,
    contrasts: tuple[Wave, np.ndarray, np.ndarray, np.ndarray],
    beliefs: Beliefs,
    errors: np.ndarray,
    root: float,
    variants: tuple[np.ndarray, np.ndarray, np.ndarray],
    effects: np.ndarray,
    n_rounds: int,
    stream: np.ndarray,
) -> tuple[np.ndarray, float]:
    """`gibbs.move` for the `effects` (c,) of the `contrasts`, as `ld.contrasts.ContrastWave` has them.

    The `whole` wave's `variants` had some pulls, and have since taken some steps with some means, to both of which
    the contrasts' are added. `errors` (m,) are their standard errors. A contrast of size 1 has the error 1 / `root`.
    """
    (wave, members, weights, sizes), (pulls, steps, means) = contrasts, variants
    z, taken = np.empty(len(pulls), F), np.empty(len(pulls), F)
    for j in range(len(z)):
        z[j], taken[j] = pulls[j] * errors[j], steps[j] / errors[j] if errors[j] > 0 else F(0)
    _follow(whole, z, taken)
    precisions, own = np.empty(len(sizes), F), np.zeros(len(sizes), F)
    for one in range(len(own)):
        precisions[one] = sizes[one] * root**2
        for member in range(members.shape[1]):
            own[one] += weights[one, member] * z[members[one, member]]
        own[one] *= np.sqrt(precisions[one])
    moves, found, slopes, squares = gibbs.move(wave, beliefs, precisions, own, effects, n_rounds, stream)
    for one in range(len(own)):
        for member in range(members.shape[1]):
            j = members[one, member]
            weight = weights[one, member] * np.sqrt(precisions[one]) * errors[j]
            steps[j] += weight * moves[one]
            means[j] += weight * found[0, one]
    return slopes, squares
