"""A few stand-ins for very many samples.

Least squares sees a set of samples only through the means and covariances of the variants, the covariates and the
trait. With d of those, d + 1 stand-ins can have the very same ones. So each fold gets its own, and every fit then has
the same loss, gradients and held-out loss as on the samples themselves.
"""

from dataclasses import replace

import numpy as np

from gwsel.genotypes.composed import among
from gwsel.genotypes.matrix import DenseMatrix
from gwsel.models.families import Gaussian
from gwsel.models.problem import Training
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.choice import Validation

# Measured: it pays with this many samples in all, and for each stand-in, up to this many variants.
_FEWEST_SAMPLES, _SAMPLES_A_STAND_IN, _MOST_VARIANTS = 50_000, 20, 1500
_SAMPLES_AT_ONCE = 4096


def condensed(validation: Validation, spare: int) -> Validation:
    """The same fits on stand-ins, if that is exact and faster and takes no more than `spare` bytes. Else unchanged."""
    full, held_out = validation.full, validation.folds.held_out
    matrix, weights = full.matrix, validation.weights
    if type(full.family) is not Gaussian or not (matrix.holds_genotypes and matrix.is_resident):
        return validation
    width = matrix.n_variants + len(full.fixed.span)
    n_stand_ins = (len(held_out) + 1) * (width + 1)
    by_thread = 8 * width * (
        2 * _SAMPLES_AT_ONCE + 4 * width + n_stand_ins
    ) + width * matrix.n_samples // len(held_out)
    if (
        matrix.n_samples < max(_FEWEST_SAMPLES, _SAMPLES_A_STAND_IN * n_stand_ins)
        or matrix.n_variants > _MOST_VARIANTS
        or 16 * width * n_stand_ins + min(granted().threads, len(held_out)) * by_thread > spare
    ):
        return validation
    never_held_out = np.setdiff1d(np.flatnonzero(weights), np.concatenate(held_out))
    groups = [*held_out, *([never_held_out] if len(never_held_out) else [])]
    values = np.hstack(parallel(lambda samples: _stand_ins(full, samples), groups))
    genotypes, covariates, (y,) = np.split(values, [matrix.n_variants, -1])
    dense, basis = DenseMatrix(genotypes, matrix.means), np.vstack([np.ones(len(y)), covariates])

    def shared_out(weights: np.ndarray) -> np.ndarray:
        return np.repeat([weights[samples].sum() / (width + 1) for samples in groups], width + 1)

    def stand_in(training: Training) -> Training:
        family = Gaussian(replace(full.family.trait, values=y), shared_out(training.family.weights))
        own_basis = training.fixed.basis * full.family.weights @ full.fixed.basis.T @ basis
        return replace(training, matrix=dense, family=family, fixed=training.fixed.over(own_basis, family))

    folds = replace(validation.folds, held_out=np.split(np.arange(len(y)), len(groups))[: len(held_out)])
    return Validation(folds, parallel(stand_in, validation.trainings), shared_out(weights))


def _stand_ins(full: Training, samples: np.ndarray) -> np.ndarray:
    """(d, d + 1): the variants, the basis without its intercept, and the trait, with the moments of these samples."""
    matrix, weights, y = among(full.matrix, samples), full.family.weights[samples], full.family.y[samples]
    weights = weights / weights.sum()
    others = np.vstack([full.fixed.basis[1:, samples], y - weights @ y])
    width = matrix.n_variants + len(others)
    means, squares = np.zeros(width), np.zeros((width, width))
    for part in np.split(np.arange(len(samples)), range(_SAMPLES_AT_ONCE, len(samples), _SAMPLES_AT_ONCE)):
        values = np.vstack([among(matrix, part).decode(np.arange(matrix.n_variants)), others[:, part]])
        roots = weights[part] ** 0.5
        values *= roots
        means += values @ roots
        squares += values @ values.T
    scales = np.sqrt(np.maximum(squares.diagonal(), 1e-300))
    spreads, axes = np.linalg.eigh((squares - np.outer(means, means)) / scales / scales[:, None])
    # The corners of a regular simplex have mean 0, variance 1 and no covariance.
    corners = np.hstack(
        [np.eye(width) * (width + 1) ** 0.5 - ((width + 1) ** 0.5 - 1) / width, -np.ones((width, 1))]
    )
    means[-1] += weights @ y
    return means[:, None] + scales[:, None] * axes * np.sqrt(spreads.clip(0)) @ corners
