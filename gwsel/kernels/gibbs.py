"""Gibbs sampling of the effects within blocks of neighbouring variants, from their LD alone.

All is float32, in units of each variant's standard error. `z` is what the residual says of a variant.
An effect is 0, which is class −1, or is normal with the variance v of its class; the classes grow in v.
For each class and variant, `shrinks` holds v / (1 + v), and `odds` the odds against no effect at z = 0.
"""

import numba
import numpy as np

from gwsel.kernels.jit import kernel

F = np.float32
# Correlations are stored as int16, in which this is 1.
ONE = 32767
# Most variants have no effect and a |z| below this, and one comparison settles them.
_QUIET = F(2)


@numba.njit(inline="always")
def _decay(x: F) -> F:
    """exp(−x) for x ≥ 0, to five digits. Unlike the library's, it runs in vector registers."""
    x = min(x, F(60)) * F(-1.442695)
    whole = np.floor(x)
    part = x - whole
    power = F(0.6930448) + part * (F(0.2412802) + part * (F(0.0522424) + part * F(0.0134267)))
    return (F(1) + part * power) * np.int32((np.int32(whole) + 127) << 23).view(F)


@kernel
def _put(ld: np.ndarray, z: np.ndarray, effects: np.ndarray, variant: int, effect: F) -> None:
    row, change = ld[variant], F((effect - effects[variant]) / ONE)
    effects[variant] = effect
    for other in range(len(z)):
        z[other] -= change * F(row[other])


@kernel
def _weigh(z: np.ndarray, shrinks: np.ndarray, odds: np.ndarray, chances: np.ndarray) -> None:
    """Fill `chances` (classes + 1, k) with each variant's chance of each class, and last of having an effect."""
    widest, total = shrinks[-1], np.empty(len(z), F)
    for j in range(len(z)):
        total[j] = _decay(F(0.5) * z[j] * z[j] * widest[j])
    chances[-1] = 0
    for kind in range(len(shrinks)):
        chance, shrink, prior = chances[kind], shrinks[kind], odds[kind]
        for j in range(len(z)):
            chance[j] = prior[j] * _decay(F(0.5) * z[j] * z[j] * (widest[j] - shrink[j]))
        for j in range(len(z)):
            total[j] += chance[j]
    for kind in range(len(shrinks)):
        chance, together = chances[kind], chances[-1]
        for j in range(len(z)):
            chance[j] /= total[j]
            together[j] += chance[j]


@kernel
def _scan(
    ld: np.ndarray,
    z: np.ndarray,
    effects: np.ndarray,
    shrinks: np.ndarray,
    odds: np.ndarray,
    quiet: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw each effect in turn, given the others, and return the classes. `quiet` is the chance of one at _QUIET."""
    kinds, weights = np.full(len(z), -1, np.int32), np.empty(len(shrinks), F)
    for j in range(len(z)):
        own, draw = z[j] + effects[j], F(rng.random())
        if draw >= quiet[j] and effects[j] == 0 and abs(own) < _QUIET:
            continue
        half, widest = F(0.5) * own * own, shrinks[-1, j]
        total = _decay(half * widest)
        for kind in range(len(weights)):
            weights[kind] = odds[kind, j] * _decay(half * (widest - shrinks[kind, j]))
            total += weights[kind]
        left, effect = draw * total, F(0)
        for kind in range(len(weights)):
            left -= weights[kind]
            if left < 0:
                kinds[j], shrink = kind, shrinks[kind, j]
                effect = F(shrink * own + np.sqrt(shrink) * F(rng.standard_normal()))
                break
        if effect != effects[j]:
            _put(ld, z, effects, j, effect)
    return kinds


@kernel
def _relocate(
    ld: np.ndarray,
    z: np.ndarray,
    effects: np.ndarray,
    shrinks: np.ndarray,
    odds: np.ndarray,
    kinds: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Lift effects above the least class out, and put each back on any free variant: a scan seldom moves one."""
    places, weights = np.flatnonzero(kinds > 0), np.empty(len(z), F)
    for _ in range(len(places)):
        which = int(rng.random() * len(places))
        j = places[which]
        kind, kinds[j] = kinds[j], -1
        _put(ld, z, effects, j, F(0))
        shrink, prior, most, total = shrinks[kind], odds[kind], np.int32(0), F(0)
        for k in range(len(z)):
            weights[k] = F(0.5) * z[k] * z[k] * shrink[k] * F(kinds[k] < 0)
            # Floats above 0 have the order of their bits, and a maximum of integers runs in vector registers.
            most = np.int32(max(most, F(weights[k]).view(np.int32)))
        for k in range(len(z)):
            weights[k] = prior[k] * _decay(np.int32(most).view(F) - weights[k]) * F(kinds[k] < 0)
            total += weights[k]
        left = F(rng.random()) * total
        for k in range(len(z)):
            left -= weights[k]
            if left < 0:
                j = k
                break
        places[which], kinds[j] = j, kind
        _put(ld, z, effects, j, F(shrink[j] * z[j] + np.sqrt(shrink[j]) * F(rng.standard_normal())))


@kernel
def sample_blocks(
    correlations: np.ndarray,
    offsets: np.ndarray,
    bounds: np.ndarray,
    z: np.ndarray,
    effects: np.ndarray,
    classes: np.ndarray,
    leanings: np.ndarray,
    n_rounds: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move `z` and `effects` (m,) on. Block b has those from `bounds[b]`, and its LD starts at `offsets[b]`.

    `classes` (2, K) holds each class's variance and prior odds, and `leanings` (2, m) each variant's factors on both.
    Returns (K + 2, m), as means over the rounds of what holds given all other effects: the chance of each class,
    the expected effect, and the slope of the log likelihood by the log of the variant's variance.
    """
    n_kinds = classes.shape[1]
    out = np.zeros((n_kinds + 2, len(z)), F)
    for block in range(len(offsets)):
        first, last = bounds[block], bounds[block + 1]
        k, left, held = last - first, z[first:last], effects[first:last]
        ld = correlations[offsets[block] : offsets[block] + k * k].reshape(k, k)
        shrinks, odds = np.empty((n_kinds, k), F), np.empty((n_kinds, k), F)
        sizes, favours = leanings[0][first:last], leanings[1][first:last]
        for kind in range(n_kinds):
            variance, base, shrink, prior = classes[0, kind], classes[1, kind], shrinks[kind], odds[kind]
            for j in range(k):
                rest = F(1) / (F(1) + variance * sizes[j])
                shrink[j], prior[j] = F(1) - rest, base * favours[j] * np.sqrt(rest)
        own, chances = np.full(k, _QUIET, F), np.empty((n_kinds + 1, k), F)
        _weigh(own, shrinks, odds, chances)
        quiet, means, slopes = chances[-1].copy(), out[-2][first:last], out[-1][first:last]
        for _ in range(n_rounds):
            _relocate(ld, left, held, shrinks, odds, _scan(ld, left, held, shrinks, odds, quiet, rng), rng)
            for j in range(k):
                own[j] = left[j] + held[j]
            _weigh(own, shrinks, odds, chances)
            for kind in range(n_kinds):
                chance, shrink, total = chances[kind], shrinks[kind], out[kind][first:last]
                for j in range(k):
                    share = chance[j] / F(n_rounds)
                    total[j] += share
                    means[j] += share * shrink[j] * own[j]
                    slopes[j] += F(0.5) * share * shrink[j] * (own[j] * own[j] * (F(1) - shrink[j]) - F(1))
    return out
