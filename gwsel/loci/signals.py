"""Independent signals: forward selection among one block's selected variants, on their exact correlations."""

from dataclasses import dataclass

import numpy as np

from gwsel.association.forward import Forward
from gwsel.loci.background import Scan
from gwsel.runtime.resources import parallel
from gwsel.solvers.adjustment import Gram
from gwsel.solvers.problem import Training

# A variant that the signals explain but for this share of its variance cannot be told from them.
_COLLINEAR = 0.05
# Below this |z| two tests agree, and their ratio is only rounding.
_CENTRAL = 0.5


@dataclass(frozen=True)
class Signals:
    """What the forward selection found among the k `variants` of one block.

    entered:      (s,) the signals, as positions in `variants`, in the order in which they were taken.
    correlations: (s, k) of each signal with each variant, beyond the covariates and the background.
    strength:     (k,) the |z| of a signal given the earlier ones, and of any other variant given all.
    explained:    (k,) the share of the trait's variance, beyond the covariates, that goes with `strength`.
    beta, error:  (k,) the effect of one copy in a model with all the signals, and its standard error.
    """

    variants: np.ndarray
    entered: np.ndarray
    correlations: np.ndarray
    strength: np.ndarray
    explained: np.ndarray
    beta: np.ndarray
    error: np.ndarray


def find_signals(training: Training, scan: Scan, candidates: list[np.ndarray], least: float) -> list[Signals]:
    """The signals among each block's `candidates` whose conditional |z| is at least `least`."""
    matrix, total = training.matrix, scan.covariates.curvature.sum()
    scores = scan.covariates.scores(matrix.take(np.concatenate(candidates)))
    edges, inverse_weights = np.cumsum([0, *map(len, candidates)]), training.inverse_weights
    variance = scan.covariates.residual**2 @ inverse_weights / total

    def task(index: int) -> Signals:
        variants, information = candidates[index], scores.information[edges[index] : edges[index + 1]]
        # The background matters: variants that only ancestry correlates would seem to mask each other's effects.
        background = scan.backgrounds[scan.blocks[variants[0]]]
        gram = Gram(matrix, variants, background, np.float32)
        added = background.bent[len(scan.covariates.basis) :]
        kept = 1 - sum(gram.columns.tdot(vector) ** 2 for vector in added) / information
        kept = np.where(kept > _COLLINEAR, kept, np.nan)
        scales = np.nan_to_num((information * kept) ** -0.5)
        # A score's variance is its information times `noise`; a z of 1 explains `noise` of the variance.
        noise = max(background.residual @ background.residual / total, np.finfo(float).tiny)
        z = gram.columns.tdot(background.residual) * scales / np.sqrt(noise)
        share = noise / max(background.residual**2 @ inverse_weights / total, noise)
        return _select(gram, kept, scales, scan, z, least, share, noise / variance)

    return parallel(task, range(len(candidates)))


def _select(
    gram: Gram,
    kept: np.ndarray,
    scales: np.ndarray,
    scan: Scan,
    z: np.ndarray,
    least: float,
    share: float,
    part: float,
) -> Signals:
    """`kept` is the share of each variant that the background leaves, and `scales` bring that to length 1.

    A z of 1 explains `share` of the residual, and `part` of the trait.
    """
    variants, central = gram.variants, np.abs(z) < _CENTRAL
    divisor = np.where(central, 1, z)
    # Only a plain score is linear in the genotypes. Where the scan's tail is heavier, that carries over.
    tail = np.where(central, 1, np.minimum(np.nan_to_num(np.abs(scan.z[variants] / divisor)), 1))
    errors = scan.error[variants] / np.sqrt(kept)
    unit = np.where(central, errors, scan.beta[variants] / kept / divisor)
    forward = Forward(z, np.ones(len(z)), _COLLINEAR)

    def unexplained() -> float:
        # Once nearly all is explained, the rest is rounding.
        return max(1 - share * np.square(forward.steps).sum(), 1e-6)

    strength = forward.select(
        lambda place: gram.row(place) * scales * scales[place],
        lambda deviates: np.abs(deviates) * tail / np.sqrt(unexplained()),
        least,
    )
    entered, free = np.array(forward.entered, np.int64), forward.free()
    inverse, conditional = np.linalg.inv(forward.factor[:, entered]), forward.score / np.sqrt(free)
    effects, variances = np.where(np.isfinite(free), (forward.score / free, 1 / free), np.nan)
    effects[entered], variances[entered] = inverse @ forward.steps, (inverse**2).sum(axis=1)
    conditional[entered] = forward.steps
    # The scan's standard error has the noise that its own variant leaves.
    own = np.maximum(1 - share * kept * divisor**2 * ~central, 1e-6)
    errors *= np.sqrt(variances * unexplained() / own)
    correlations = np.reshape(forward.rows, (-1, len(z)))
    return Signals(variants, entered, correlations, strength, part * conditional**2, unit * effects, errors)
