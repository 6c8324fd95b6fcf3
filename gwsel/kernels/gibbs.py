"""Gibbs sampling of the effects within blocks of neighbouring variants, from their LD alone.

All is float32, in units of each variant's standard error. `z` is what the residual says of a variant.
An effect is 0, which is class −1, or is normal with the variance v of its class; the classes grow in v.
For each class and variant, `shrinks` holds v / (1 + v), and `odds` the odds against no effect at z = 0.
"""

from typing import NamedTuple

import numba
import numpy as np

from gwsel.kernels.jit import kernel

F = np.float32
U = np.uint64
# Correlations are stored as int16, in which this is 1.
ONE = 32767
# Most variants have no effect and a |z| below this, and one comparison settles them.
_QUIET = F(2)
# No log of a variant's own factor on its variance or its odds is larger than this.
_LARGEST_LOG = F(12)


class Wave(NamedTuple):
    """Blocks that are sampled at once. Block b has the `variants` from `bounds[b]` on, and its LD at `offsets[b]`."""

    variants: np.ndarray
    bounds: np.ndarray
    offsets: np.ndarray
    correlations: np.ndarray


class Beliefs(NamedTuple):
    """A prior. `classes` (2, K) holds each class's variance and odds.

    The log of a variant's factor on the variances is `power` times its entry of `log_variances` (p,), plus the first
    row of `leanings` (2, F) times its `features` (F, p). The second row gives that on the odds.
    """

    classes: np.ndarray
    power: float
    log_variances: np.ndarray
    leanings: np.ndarray
    features: np.ndarray


@numba.njit(inline="always")
def _decay(x: F) -> F:
    """exp(−x) for x ≥ 0, to five digits. Unlike the library's, it runs in vector registers."""
    x = min(x, F(60)) * F(-1.442695)
    whole = np.floor(x)
    part = x - whole
    power = F(0.6930448) + part * (F(0.2412802) + part * (F(0.0522424) + part * F(0.0134267)))
    return (F(1) + part * power) * np.int32((np.int32(whole) + 127) << 23).view(F)


@numba.njit(inline="always")
def _put(ld: np.ndarray, z: np.ndarray, effects: np.ndarray, variant: int, effect: F) -> None:
    change, row = F(effect - effects[variant]) * F(1 / ONE), U(variant)
    effects[variant] = effect
    for other in range(len(z)):
        z[other] -= change * F(ld[row, other])


@kernel
def _uniforms(count: int, rng: np.random.Generator) -> np.ndarray:
    """By SplitMix64 from one draw of the `rng`, whose own calls would take longer than most steps of a scan."""
    out, seed = np.empty(count, F), U(rng.random() * 2.0**53)
    for j in range(count):
        bits = seed + U(j) * U(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> U(30))) * U(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> U(27))) * U(0x94D049BB133111EB)
        out[j] = F(np.int32(bits >> U(40))) * F(2.0**-24)
    return out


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
    for j, draw in enumerate(_uniforms(len(z), rng)):
        own = z[j] + effects[j]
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
def _factors(beliefs: Beliefs, variants: np.ndarray) -> np.ndarray:
    """(2, k): on the variances and on the odds."""
    out = np.zeros((2, len(variants)), F)
    for j, variant in enumerate(variants):
        out[0, j] = beliefs.power * beliefs.log_variances[variant]
    for row in range(2):
        own = out[row]
        for feature in range(len(beliefs.features)):
            for j, variant in enumerate(variants):
                own[j] += beliefs.leanings[row, feature] * beliefs.features[feature, variant]
        for j in range(len(own)):
            own[j] = F(np.exp(_LARGEST_LOG)) * _decay(
                _LARGEST_LOG - max(min(own[j], _LARGEST_LOG), -_LARGEST_LOG)
            )
    return out


@kernel
def _slopes(
    beliefs: Beliefs, variants: np.ndarray, favours: np.ndarray, found: np.ndarray, slopes: np.ndarray
) -> None:
    """Those of a block's log likelihood, given the other blocks, by each of the prior's coefficients.

    `found` (K + 1, k) has the chance of each class, and the slope by the log of the variant's variance.
    """
    n_kinds, n_features, whole = len(found) - 1, len(beliefs.features), F(0)
    for kind in range(n_kinds):
        whole += beliefs.classes[1, kind]
    by_odds, by_size = np.zeros(len(variants), F), found[-1]
    for kind in range(n_kinds):
        base, chance, total = beliefs.classes[1, kind], found[kind], F(0)
        for j in range(len(variants)):
            slope = chance[j] - base * favours[j] / (F(1) + whole * favours[j])
            by_odds[j] += slope
            total += slope
        slopes[kind] = total
    for term in range(1 + 2 * n_features):
        values = beliefs.features[(term - 1) % n_features] if term else beliefs.log_variances
        own, total = by_odds if term > n_features else by_size, F(0)
        for j, variant in enumerate(variants):
            total += own[j] * values[variant]
        slopes[n_kinds + term] = total


@kernel
def sample_blocks(
    wave: Wave,
    beliefs: Beliefs,
    precisions: np.ndarray,
    z: np.ndarray,
    effects: np.ndarray,
    n_rounds: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Move `z` and `effects` (m,) on. `precisions` (m,) are those of the prior's unit.

    Returns means over the rounds of what holds given all other effects: (2, m), the expected effect and the chance of
    one; and the `_slopes` (blocks, coefficients).
    """
    classes, out = beliefs.classes, np.zeros((2, len(z)), F)
    n_kinds = classes.shape[1]
    slopes = np.empty((len(wave.offsets), n_kinds + 1 + 2 * len(beliefs.features)))
    for block, offset in enumerate(wave.offsets):
        first, last = wave.bounds[block], wave.bounds[block + 1]
        k, left, held, variants = last - first, z[first:last], effects[first:last], wave.variants[first:last]
        ld = wave.correlations[offset : offset + k * k].reshape(k, k)
        shrinks, odds = np.empty((n_kinds, k), F), np.empty((n_kinds, k), F)
        factors, exact = _factors(beliefs, variants), precisions[first:last]
        sizes, favours = factors[0], factors[1]
        for kind in range(n_kinds):
            variance, base, shrink, prior = classes[0, kind], classes[1, kind], shrinks[kind], odds[kind]
            for j in range(k):
                rest = F(1) / (F(1) + variance * sizes[j] * exact[j])
                shrink[j], prior[j] = F(1) - rest, base * favours[j] * np.sqrt(rest)
        own, chances, found = (
            np.full(k, _QUIET, F),
            np.empty((n_kinds + 1, k), F),
            np.zeros((n_kinds + 1, k), F),
        )
        _weigh(own, shrinks, odds, chances)
        quiet, means, present, by_size = chances[-1].copy(), out[0][first:last], out[1][first:last], found[-1]
        for _ in range(n_rounds):
            _relocate(ld, left, held, shrinks, odds, _scan(ld, left, held, shrinks, odds, quiet, rng), rng)
            for j in range(k):
                own[j] = left[j] + held[j]
            _weigh(own, shrinks, odds, chances)
            for kind in range(n_kinds):
                chance, shrink, total = chances[kind], shrinks[kind], found[kind]
                for j in range(k):
                    share = chance[j] / F(n_rounds)
                    total[j] += share
                    means[j] += share * shrink[j] * own[j]
                    by_size[j] += F(0.5) * share * shrink[j] * (own[j] * own[j] * (F(1) - shrink[j]) - F(1))
            for j in range(k):
                present[j] += chances[-1, j] / F(n_rounds)
        _slopes(beliefs, variants, favours, found, slopes[block])
    return out, slopes


@kernel
def move(
    wave: Wave,
    beliefs: Beliefs,
    precisions: np.ndarray,
    pulls: np.ndarray,
    effects: np.ndarray,
    n_rounds: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """`sample_blocks` for `effects` (m,) in the prior's unit, by which the log likelihood has the slopes `pulls`.

    Returns their steps, its results, and the sum of the blocks' squared steps in standard errors.
    """
    z, held, steps, squares = np.empty(len(pulls), F), np.empty(len(pulls), F), np.empty(len(pulls), F), F(0)
    errors = np.empty(len(pulls), F)
    for j in range(len(z)):
        root = np.sqrt(precisions[j])
        errors[j] = F(1) / root if root > 0 else F(0)
        z[j], held[j] = pulls[j] * errors[j], effects[j] * root
        steps[j] = held[j]
    found, slopes = sample_blocks(wave, beliefs, precisions, z, held, n_rounds, rng)
    for j in range(len(z)):
        step = held[j] - steps[j]
        squares += step * (pulls[j] * errors[j] - z[j])
        steps[j], effects[j] = step * errors[j], held[j] * errors[j]
        found[0, j] *= errors[j]
    return steps, found, slopes, np.float64(squares)
