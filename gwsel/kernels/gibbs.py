"""Gibbs sampling of the effects within blocks of neighbouring variants, from their LD alone.

All is float32, in units of each variant's standard error. `z` is what the residual says of a variant.
An effect is 0, which is class −1, or is normal with the variance v of its class; the classes grow in v.
For each class and variant, `shrinks` holds v / (1 + v), and `odds` the odds against no effect at z = 0.
Random numbers come from a `stream` of SplitMix64, since to pass a NumPy generator takes longer than most blocks do.
"""

from typing import NamedTuple

import numba
import numpy as np

from gwsel.kernels.jit import LANES, borrowing_kernel, kernel

F = np.float32
U = np.uint64
# Correlations are stored as int16, in which this is 1.
ONE = 32767
# Most variants have no effect and a |z| below this, and one comparison settles them.
_QUIET = F(2)
# No log of a variant's own factor on its variance or its odds is larger than this.
_LARGEST_LOG = F(12)
_STRIDE = U(0x9E3779B97F4A7C15)
# A block is padded to whole registers with variants that can have no effect. Its `state` has a row for each of these
# and one more to spare: the chance of an effect at _QUIET or a little more, the factors on the odds, and the sums of
# the expected effects and of the slopes by the log variance.
_Z, _EFFECTS, _QUIET_CHANCE, _FAVOURS, _MEANS, _BY_SIZE, _SPARE = range(7)
_ROWS = _SPARE + 2
# Its `tables` (4, K, k) hold these for each class. The last is the sum of the chances over the rounds.
_SHRINKS, _ODDS, _CHANCES, _FOUND = range(4)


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
    for other in range(len(ld)):
        z[other] -= change * F(ld[row, other])


def stream_of(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(1 << 64, size=1, dtype=U)


@numba.njit(inline="always")
def _bits(stream: U) -> U:
    bits = (stream ^ (stream >> U(30))) * U(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> U(27))) * U(0x94D049BB133111EB)


@numba.njit(inline="always")
def _uniform(stream: np.ndarray) -> float:
    stream[0] += _STRIDE
    return np.int64(_bits(stream[0]) >> U(24)) * 2.0**-40


@kernel
def _normal(stream: np.ndarray) -> F:
    """By Marsaglia's polar method."""
    while True:
        one, other = F(2 * _uniform(stream) - 1), F(2 * _uniform(stream) - 1)
        square = one * one + other * other
        if 0 < square < 1:
            return one * np.sqrt(F(-2) * np.log(square) / square)


@borrowing_kernel
def _scan(
    ld: np.ndarray, state: np.ndarray, tables: np.ndarray, kinds: np.ndarray, stream: np.ndarray
) -> None:
    """Draw each effect in turn, given the others, and note its class in `kinds`."""
    z, effects, quiet = state[_Z], state[_EFFECTS], state[_QUIET_CHANCE]
    draws, bars = state[_SPARE], state[-1]
    shrinks, odds, weights, start = tables[_SHRINKS], tables[_ODDS], tables[_CHANCES, 0], stream[0]
    for j in range(len(z)):
        draws[j] = F(np.int32(_bits(start + U(j + 1) * _STRIDE) >> U(40))) * F(2.0**-24)
    for j in range(len(z)):
        bars[j] = _QUIET if (draws[j] >= quiet[j]) & (effects[j] == 0) else F(0)
    stream[0] += U(len(z)) * _STRIDE
    kinds[:] = -1
    for j in range(len(ld)):
        if abs(z[j]) < bars[j]:
            continue
        own = z[j] + effects[j]
        half, widest = F(0.5) * own * own, shrinks[-1, j]
        total = _decay(half * widest)
        for kind in range(len(shrinks)):
            weights[kind] = odds[kind, j] * _decay(half * (widest - shrinks[kind, j]))
            total += weights[kind]
        left, effect = draws[j] * total, F(0)
        for kind in range(len(shrinks)):
            left -= weights[kind]
            if left < 0:
                kinds[j], shrink = kind, shrinks[kind, j]
                effect = shrink * own + np.sqrt(shrink) * _normal(stream)
                break
        if effect != effects[j]:
            _put(ld, z, effects, j, effect)


@borrowing_kernel
def _relocate(
    ld: np.ndarray, state: np.ndarray, tables: np.ndarray, kinds: np.ndarray, stream: np.ndarray
) -> None:
    """Lift effects above the least class out, and put each back on any free variant: a scan seldom moves one."""
    z, effects, weights, places, count = state[_Z], state[_EFFECTS], state[_SPARE], state[-1], 0
    for j in range(len(z)):
        count += kinds[j] > 0
    j = -1
    for which in range(count):
        j += 1
        while kinds[j] <= 0:
            j += 1
        places[which] = j
    for _ in range(count):
        which = int(_uniform(stream) * count)
        j = int(places[which])
        kind, kinds[j] = kinds[j], -1
        _put(ld, z, effects, j, F(0))
        shrink, prior, most, total = tables[_SHRINKS, kind], tables[_ODDS, kind], np.int32(0), F(0)
        for k in range(len(z)):
            weights[k] = F(0.5) * z[k] * z[k] * shrink[k] * F(kinds[k] < 0)
            # Floats above 0 have the order of their bits, and a maximum of integers runs in vector registers.
            most = np.int32(max(most, F(weights[k]).view(np.int32)))
        for k in range(len(z)):
            weights[k] = prior[k] * _decay(np.int32(most).view(F) - weights[k]) * F(kinds[k] < 0)
            total += weights[k]
        left = F(_uniform(stream)) * total
        for k in range(len(ld)):
            left -= weights[k]
            if left < 0:
                j = k
                break
        places[which], kinds[j] = j, kind
        _put(ld, z, effects, j, shrink[j] * z[j] + np.sqrt(shrink[j]) * _normal(stream))


@borrowing_kernel
def _weigh(state: np.ndarray, tables: np.ndarray, share: F) -> None:
    """Add this `share` of what holds for each variant given the others to the sums."""
    z, effects, own, total = state[_Z], state[_EFFECTS], state[_SPARE], state[-1]
    widest, means, by_size = tables[_SHRINKS, -1], state[_MEANS], state[_BY_SIZE]
    for j in range(len(z)):
        own[j] = z[j] + effects[j]
        total[j] = _decay(F(0.5) * own[j] * own[j] * widest[j]) + tables[_ODDS, -1, j]
        tables[_CHANCES, -1, j] = tables[_ODDS, -1, j]
    for kind in range(tables.shape[1] - 1):
        chance, shrink, prior = tables[_CHANCES, kind], tables[_SHRINKS, kind], tables[_ODDS, kind]
        for j in range(len(z)):
            chance[j] = prior[j] * _decay(F(0.5) * own[j] * own[j] * (widest[j] - shrink[j]))
            total[j] += chance[j]
    for j in range(len(z)):
        total[j] = share / total[j]
    for kind in range(tables.shape[1]):
        chance, shrink, found = tables[_CHANCES, kind], tables[_SHRINKS, kind], tables[_FOUND, kind]
        for j in range(len(z)):
            part, value, kept = chance[j] * total[j], own[j], shrink[j]
            found[j] += part
            means[j] += part * kept * value
            by_size[j] += F(0.5) * part * kept * (value * value * (F(1) - kept) - F(1))


@borrowing_kernel
def _prepare(
    beliefs: Beliefs, variants: np.ndarray, precisions: np.ndarray, state: np.ndarray, tables: np.ndarray
) -> None:
    """Give each variant its own prior."""
    sizes, favours, exact, quiet = state[_SPARE], state[_FAVOURS], state[-1], state[_QUIET_CHANCE]
    for j, variant in enumerate(variants):
        sizes[j], exact[j] = beliefs.power * beliefs.log_variances[U(variant)], precisions[j]
    for row in range(2):
        own = favours if row else sizes
        for feature in range(len(beliefs.features)):
            for j, variant in enumerate(variants):
                own[j] += beliefs.leanings[row, feature] * beliefs.features[feature, U(variant)]
        for j in range(len(own)):
            own[j] = F(np.exp(_LARGEST_LOG)) * _decay(
                _LARGEST_LOG - max(min(own[j], _LARGEST_LOG), -_LARGEST_LOG)
            )
    favours[len(variants) :] = 0
    for kind in range(tables.shape[1]):
        variance, base = beliefs.classes[0, kind], beliefs.classes[1, kind]
        shrink, prior = tables[_SHRINKS, kind], tables[_ODDS, kind]
        for j in range(len(sizes)):
            rest = F(1) / (F(1) + variance * sizes[j] * exact[j])
            kept, odds = F(1) - rest, base * favours[j] * np.sqrt(rest)
            shrink[j], prior[j] = kept, odds
            # No less than the Bayes factor's exp(2 · shrink) at _QUIET.
            quiet[j] += odds * (F(1) + kept * (F(2) + kept * F(4.39)))
    for j in range(len(quiet)):
        quiet[j] /= F(1) + quiet[j]


@borrowing_kernel
def _slopes(
    beliefs: Beliefs, variants: np.ndarray, state: np.ndarray, found: np.ndarray, slopes: np.ndarray
) -> None:
    """Those of a block's log likelihood, given the other blocks, by each of the prior's coefficients.

    `found` (K, k) has the chance of each class.
    """
    n_kinds, n_features, whole = len(found), len(beliefs.features), F(0)
    favours, expected, by_odds = state[_FAVOURS], state[_SPARE], state[-1]
    for kind in range(n_kinds):
        whole += beliefs.classes[1, kind]
    for j in range(len(favours)):
        expected[j], by_odds[j] = favours[j] / (F(1) + whole * favours[j]), 0
    for kind in range(n_kinds):
        base, chance, total = beliefs.classes[1, kind], found[kind], F(0)
        for j in range(len(favours)):
            slope = chance[j] - base * expected[j]
            by_odds[j] += slope
            total += slope
        slopes[kind] = total
    for term in range(1 + 2 * n_features):
        values = beliefs.features[(term - 1) % n_features] if term else beliefs.log_variances
        own, total = by_odds if term > n_features else state[_BY_SIZE], F(0)
        for j, variant in enumerate(variants):
            total += own[j] * values[U(variant)]
        slopes[n_kinds + term] = total


@kernel
def sample_blocks(
    wave: Wave,
    beliefs: Beliefs,
    precisions: np.ndarray,
    z: np.ndarray,
    effects: np.ndarray,
    n_rounds: int,
    stream: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Move `z` and `effects` (m,) on. `precisions` (m,) are those of the prior's unit.

    Returns means over the rounds of what holds given all other effects: (2, m), the expected effect and the chance of
    one; and the `_slopes` (blocks, coefficients).
    """
    n_kinds, out = beliefs.classes.shape[1], np.zeros((2, len(z)), F)
    slopes = np.empty((len(wave.offsets), n_kinds + 1 + 2 * len(beliefs.features)))
    for block, offset in enumerate(wave.offsets):
        first, last = wave.bounds[block], wave.bounds[block + 1]
        k, left, held, variants = last - first, z[first:last], effects[first:last], wave.variants[first:last]
        ld, width = wave.correlations[offset : offset + k * k].reshape(k, k), -(-k // LANES) * LANES
        room = np.zeros((_ROWS + 4 * n_kinds) * width + 16, F)
        room = room[-np.int64(room.ctypes.data) % 64 // 4 :]
        state = room[: _ROWS * width].reshape(_ROWS, width)
        tables = room[state.size : state.size + 4 * n_kinds * width].reshape(4, n_kinds, width)
        kinds, means, present = np.empty(width, np.int32), out[0][first:last], out[1][first:last]
        for j in range(k):
            state[_Z, j], state[_EFFECTS, j] = left[j], held[j]
        _prepare(beliefs, variants, precisions[first:last], state, tables)
        for _ in range(n_rounds if k else 0):
            _scan(ld, state, tables, kinds, stream)
            _relocate(ld, state, tables, kinds, stream)
            _weigh(state, tables, F(1 / n_rounds))
        for j in range(k):
            left[j], held[j], means[j] = state[_Z, j], state[_EFFECTS, j], state[_MEANS, j]
        for kind in range(n_kinds):
            for j in range(k):
                present[j] += tables[_FOUND, kind, j]
        _slopes(beliefs, variants, state, tables[_FOUND], slopes[block])
    return out, slopes


@kernel
def move(
    wave: Wave,
    beliefs: Beliefs,
    precisions: np.ndarray,
    pulls: np.ndarray,
    effects: np.ndarray,
    n_rounds: int,
    stream: np.ndarray,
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
    found, slopes = sample_blocks(wave, beliefs, precisions, z, held, n_rounds, stream)
    for j in range(len(z)):
        step = held[j] - steps[j]
        squares += step * (pulls[j] * errors[j] - z[j])
        steps[j], effects[j] = step * errors[j], held[j] * errors[j]
        found[0, j] *= errors[j]
    return steps, found, slopes, np.float64(squares)
