"""How much of a trait the variants explain, from how alike the samples of different families are.

This is PCGC regression (Golan et al. 2014) without its matrix. It needs no likelihood, so it holds however the cases
were sampled, and whatever relatives share. Two things differ. Neighbouring variants are decorrelated, so that an effect
counts the same in strong LD as in weak. And the traces are measured on simulated traits, in one pass.
"""

from dataclasses import dataclass

import numpy as np

from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.models.problem import Training
from gwsel.runtime.resources import parallel
from gwsel.stats import Z_95

_PROBES = 16
_BLOCK, _BLOCKS_AT_ONCE = 128, 64
# The ridge on a block's correlations is this, and its variants over the samples.
_RIDGE = 0.1


@dataclass(frozen=True)
class Resemblance:
    """`observed` is expected to be `unit` times the squared covariance of the residual with the standardised genetic
    value. Each of the two has its variance.
    """

    observed: float
    observed_variance: float
    unit: float
    unit_variance: float

    def bounds(self, shares: np.ndarray, squares: np.ndarray) -> list[float]:
        """The best of some increasing `shares`, which would give these `squares`, and its 95% interval (Fieller's)."""
        if self.unit <= 0:
            return [float(np.median(shares)), shares[0], shares[-1]]
        gaps = np.clip(self.observed, 0, self.unit * squares.max()) - self.unit * squares
        held = gaps**2 <= Z_95**2 * (self.observed_variance + self.unit_variance * squares**2)
        held[best := np.abs(gaps).argmin()] = True
        return [shares[best], shares[held][0], shares[held][-1]]


def resemblance(
    training: Training, genome: Genome, families: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> Resemblance:
    """`families` (n,) are numbered from 0. Simulated effects per copy have the `sizes` (p,) and random signs.

    For the kinship K, rᵀKr sums over all pairs of samples. With a random sign for each family, the pairs of different
    families cancel, and so the difference between the two leaves just those.
    """
    matrix, weights, residual = training.matrix, training.family.weights, training.null.residual
    basis = np.linalg.qr(
        np.vstack([np.ones(len(weights)), training.fixed.basis[int(training.family.has_intercept) :]]).T
    )[0]

    def beyond(vectors: np.ndarray) -> np.ndarray:
        return vectors - vectors @ basis @ basis.T

    def flipped(vectors: np.ndarray) -> np.ndarray:
        turned = beyond(vectors * rng.choice([-1.0, 1.0], (_PROBES, families.max() + 1))[:, families])
        return _unit_rows(turned) * np.linalg.norm(vectors, axis=-1, keepdims=True)

    genetic = beyond(matrix.dot(sizes * rng.choice(np.array([-1, 1], np.float32), (_PROBES, len(sizes)))))
    genetic = beyond(weights * _unit_rows(genetic) * np.sqrt(len(weights)))
    vectors = np.vstack([residual, flipped(residual), genetic, flipped(genetic)])
    forms, products = _times_kinship(matrix, genome, vectors, 1 + _PROBES)
    units = np.subtract(*forms[1 + _PROBES :].reshape(2, -1))
    own, *chance = (np.bincount(families, row) for row in products * vectors[: len(products)])
    parts, squares = own - np.mean(chance, axis=0), np.bincount(families, residual**2)
    # The jackknife over families counts the variance that a trait without genetics has twice.
    null = 2 * np.var(chance, axis=0, ddof=1).sum()
    jackknife = 4 * np.sum((parts - parts.sum() * squares / squares.sum()) ** 2) - 2 * null / _PROBES
    variance = max(null, jackknife - null) + null / _PROBES
    return Resemblance(parts.sum(), variance, units.mean(), units.var(ddof=1) / _PROBES)


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, np.inf)


def _times_kinship(
    matrix: Matrix, genome: Genome, vectors: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """vᵀKv for each of the `vectors`, and Kv for the first `count`."""
    chromosomes = np.split(genome.order, 1 + np.flatnonzero(np.diff(genome.blocks[genome.order])))
    blocks = [block for own in chromosomes for block in np.array_split(own, -(-len(own) // _BLOCK))]
    forms, products = np.zeros(len(vectors)), np.zeros((count, matrix.n_samples))
    for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
        some = blocks[first : first + _BLOCKS_AT_ONCE]
        matrix.hold(variants := np.concatenate(some))
        part = matrix.take(variants)
        gradients = part.tdot(vectors)

        def decorrelated(
            own: np.ndarray, part: Matrix = part, gradients: np.ndarray = gradients
        ) -> np.ndarray:
            gram = part.gram(own).astype(float)
            ridge = (_RIDGE + len(own) / part.n_samples) * gram.diagonal()
            return np.linalg.solve(gram + np.diag(np.where(ridge > 0, ridge, 1)), gradients[:, own].T).T

        places = np.split(np.arange(len(variants)), np.cumsum([len(block) for block in some[:-1]], dtype=int))
        effects = np.hstack(parallel(decorrelated, places))
        forms += np.sum(gradients * effects, axis=1)
        products += part.dot(effects[:count])
    return forms, products
