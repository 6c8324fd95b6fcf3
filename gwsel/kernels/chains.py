"""One chain's move on a wave of blocks, between its products with the genotypes."""

import numpy as np

from gwsel.kernels import contrasts, gibbs
from gwsel.kernels.gibbs import Beliefs, F, U, Wave
from gwsel.kernels.jit import kernel

# The rows of what a chain holds for each variant. A move has the first four for its wave.
EFFECTS, CONTRAST_EFFECTS, MEANS, CHANCES, BENDS, DEVIATIONS = range(6)


@kernel
def propose(
    held: np.ndarray,
    wave: Wave,
    linked: tuple[Wave, np.ndarray, np.ndarray, np.ndarray] | None,
    beliefs: tuple[Beliefs, ...],
    local: np.ndarray,
    gradient: np.ndarray,
    levels: tuple[float, float, float, float, float],
    n_rounds: tuple[int, int],
    stream: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Sample the wave's m variants and then their contrasts, which are `linked`, from their `gradient` (m,).

    `local` (2, m) has the factors on their curvature, and their norms. The `levels` are the effects' unit, the noise,
    the curvature of a variant, that of a contrast's members, and that of a contrast. Returns the move
    (4, m), the changes per copy, the slopes of the prior, and the sum of the blocks' squared steps in standard errors.
    """
    (unit, noise, level, heaviest, linked_level), variants = levels, wave.variants
    move, changes = np.zeros((CHANCES + 1, len(variants)), F), np.empty(len(variants))
    pulls, precisions = np.empty(len(variants), F), np.empty(len(variants), F)
    effects, errors = move[EFFECTS], np.empty(len(variants), F)
    for j, variant in enumerate(variants):
        effects[j], errors[j] = held[EFFECTS, U(variant)], held[DEVIATIONS, U(variant)]
        precisions[j] = held[BENDS, U(variant)]
    for j in range(len(variants)):
        changes[j] = unit / errors[j] if errors[j] > 0 else 0.0
        pulls[j], precisions[j] = gradient[j] * changes[j] / noise, precisions[j] * local[0, j] * F(level)
        errors[j] = errors[j] / (F(heaviest**0.5) * local[1, j]) if local[1, j] > 0 else F(0)
    steps, found, slopes, apart = gibbs.move(
        wave, beliefs[0], precisions, pulls, effects, n_rounds[0], stream
    )
    if linked is not None:
        further = move[CONTRAST_EFFECTS, : len(linked[0].variants)]
        for j, variant in enumerate(linked[0].variants):
            further[j] = held[CONTRAST_EFFECTS, U(variant)]
        more, squares = contrasts.move(
            wave,
            linked,
            beliefs[-1],
            errors,
            linked_level**0.5,
            (pulls, steps, found[0]),
            further,
            n_rounds[1],
            stream,
        )
        slopes, apart = np.concatenate((slopes, more[:, :-1]), 1), apart + squares
    for j in range(len(variants)):
        changes[j] *= steps[j]
        move[MEANS, j], move[CHANCES, j] = found[0, j], found[1, j]
    return move, changes, slopes, apart


@kernel
def accept(held: np.ndarray, move: np.ndarray, variants: np.ndarray, linked: np.ndarray) -> None:
    """Take the `move` of some `variants`, of which those that are `linked` have contrasts."""
    for j, variant in enumerate(variants):
        held[EFFECTS, U(variant)] = move[EFFECTS, j]
        held[MEANS, U(variant)] += move[MEANS, j]
        held[CHANCES, U(variant)] += move[CHANCES, j]
    for j, variant in enumerate(linked):
        held[CONTRAST_EFFECTS, U(variant)] = move[CONTRAST_EFFECTS, j]
