"""Independent signals: forward selection among one block's selected variants, on their exact correlations."""

from dataclasses import dataclass

import numpy as np

from gwsel.association.adjustment import Adjustment
from gwsel.genotypes.matrix import Matrix
from gwsel.loci.background import Scan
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
        variants, span = candidates[index], slice(edges[index], edges[index + 1])
        background = scan.backgrounds[scan.blocks[variants[0]]]
        geometry = _Geometry(matrix, variants, background, scores.information[span], scores.loadings[:, span])
        # A score's variance is its information times `noise`; a z of 1 explains `noise` of the variance.
        noise = max(background.residual @ background.residual / total, np.finfo(float).tiny)
        z = geometry.columns.tdot(background.residual) * geometry.scales / np.sqrt(noise)
        share = noise / max(background.residual**2 @ inverse_weights / total, noise)
        return _select(geometry, scan, z, least, share, noise / variance)

    return matrix.resources.map(task, range(len(candidates)))


class _Geometry:
    """Some variants with the covariates and the background projected out, and scaled to length 1, or else to 0.

    The background matters: variants that only ancestry correlates would seem to mask each other's effects.
    `information` and `loadings` come for the covariates alone, and `kept` is the share that the background leaves.
    """

    def __init__(
        self,
        matrix: Matrix,
        variants: np.ndarray,
        background: Adjustment,
        information: np.ndarray,
        loadings: np.ndarray,
    ) -> None:
        self.matrix, self.variants, self.columns = matrix, variants, matrix.gather(variants)
        self.curvature = background.curvature
        self.loadings = np.vstack([loadings, *map(self.columns.tdot, background.basis * self.curvature)])
        kept = 1 - (self.loadings[len(loadings) :] ** 2).sum(axis=0) / information
        self.kept = np.where(kept > _COLLINEAR, kept, np.nan)
        self.scales = np.nan_to_num((information * self.kept) ** -0.5)

    def correlations(self, index: int) -> np.ndarray:
        values = self.matrix.decode(self.variants[index : index + 1], np.float32)[0]
        products = self.columns.tdot(self.curvature * values) - self.loadings[:, index] @ self.loadings
        return products * self.scales * self.scales[index]


def _select(
    geometry: _Geometry, scan: Scan, z: np.ndarray, least: float, share: float, part: float
) -> Signals:
    """A pivoted Cholesky factorisation. A z of 1 explains `share` of the residual, and `part` of the trait."""
    variants, central = geometry.variants, np.abs(z) < _CENTRAL
    divisor = np.where(central, 1, z)
    # Only a plain score is linear in the genotypes. Where the scan's tail is heavier, that carries over.
    tail = np.where(central, 1, np.minimum(np.nan_to_num(np.abs(scan.z[variants] / divisor)), 1))
    errors = scan.error[variants] / np.sqrt(geometry.kept)
    unit = np.where(central, errors, scan.beta[variants] / geometry.kept / divisor)
    # Rows that are never written take no memory.
    factor, correlations = np.empty((2, len(z), len(z)))
    entered: list[int] = []
    left, unexplained, steps, strengths = np.ones(len(z)), 1.0, [], []
    while True:
        free = np.where(left > _COLLINEAR, left, np.inf)
        conditional = z / np.sqrt(free)
        strength = np.abs(conditional) * tail / np.sqrt(unexplained)
        best, count = int(strength.argmax()), len(entered)
        if not strength[best] >= least:
            break
        correlations[count] = geometry.correlations(best)
        factor[count] = (correlations[count] - factor[:count, best] @ factor[:count]) / np.sqrt(left[best])
        entered.append(best)
        steps.append(conditional[best])
        strengths.append(strength[best])
        z, left = z - factor[count] * steps[-1], left - factor[count] ** 2
        # Once nearly all is explained, the rest is rounding.
        unexplained = max(unexplained - share * steps[-1] ** 2, 1e-6)
    inverse = np.linalg.inv(factor[:count][:, entered])
    effects, variances = np.where(left > _COLLINEAR, (z / free, 1 / free), np.nan)
    effects[entered], variances[entered] = inverse @ steps, (inverse**2).sum(axis=1)
    conditional[entered], strength[entered] = steps, strengths
    # The scan's standard error has the noise that its own variant leaves.
    own = np.maximum(1 - share * geometry.kept * divisor**2 * ~central, 1e-6)
    errors *= np.sqrt(variances * unexplained / own)
    signals = np.array(entered, np.int64)
    explained = part * conditional**2
    return Signals(
        variants, signals, correlations[:count].copy(), strength, explained, unit * effects, errors
    )
