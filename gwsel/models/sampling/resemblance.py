"""How much of a trait the variants explain, from how alike the samples of different families are.

This is PCGC regression (Golan et al. 2014) without its matrix. It needs no likelihood, so it holds however the cases
were sampled, and whatever relatives share. Two things differ. Neighbouring variants are decorrelated, so that an effect
counts the same in strong LD as in weak. And the traces are measured on simulated traits, in one pass.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import Matrix
from gwsel.ld.genome import Genome
from gwsel.models.problem import Training
from gwsel.runtime.resources import parallel
from gwsel.stats import Z_95

_PROBES, _MOST_ALIKE = 16, 0.9
BYTES_A_SAMPLE = 100 * _PROBES
_FEWEST_FAMILIES = 10
_BLOCK, _BLOCKS_AT_ONCE = 128, 64
# The ridge on a block's correlations is this, and its variants over the samples.
_RIDGE = 0.1


@dataclass(frozen=True)
class Resemblance:
    """`observed` is expected to be `unit` times the squared covariance of the residual with the standardised genetic
    value. Each of the two has its variance. `concentration` is the sum of the blocks' squared shares of the genetic
    variance.
    """

    observed: float
    observed_variance: float
    unit: float
    unit_variance: float
    concentration: float

    def bounds(self, shares: np.ndarray, squares: np.ndarray) -> list[float]:
        """The best of some increasing `shares`, which would give these `squares`, and its 95% interval (Fieller's)."""
        if self.unit <= 0:
            return np.quantile(shares, [0.5, 0, 1]).tolist()
        gaps = np.clip(self.observed, 0, self.unit * squares.max()) - self.unit * squares
        held = gaps**2 <= Z_95**2 * (self.observed_variance + self.unit_variance * squares**2)
        held[best := np.abs(gaps).argmin()] = True
        return shares[[best, *np.flatnonzero(held)[[0, -1]]]].tolist()


def families_of(cohort: Cohort) -> np.ndarray:
    """(n,): a number for each large family, each other group of relatives, and each other sample."""
    n_samples, relatives, large = len(cohort.samples), cohort.relatives, cohort.families
    groups = np.arange(n_samples) if relatives is None else relatives.groups(n_samples // _FEWEST_FAMILIES)
    if large is None:
        return groups
    return pd.factorize(np.where(np.bincount(large)[large] > 1, large, n_samples + groups))[0]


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

    dampings = _dampings(residual, families)
    chromosomes = np.split(genome.order, 1 + np.flatnonzero(np.diff(genome.blocks[genome.order])))
    blocks = [block for own in chromosomes for block in np.array_split(own, -(-len(own) // _BLOCK))]

    def beyond(vectors: np.ndarray) -> np.ndarray:
        return vectors - vectors @ basis @ basis.T

    def damped(vectors: np.ndarray) -> np.ndarray:
        sums = np.array([np.bincount(families, row) for row in vectors])
        return beyond(vectors - (sums * dampings)[:, families])

    def flipped(vectors: np.ndarray) -> np.ndarray:
        turned = beyond(vectors * rng.choice([-1.0, 1.0], (_PROBES, families.max() + 1))[:, families])
        return _unit_rows(turned) * np.linalg.norm(vectors, axis=-1, keepdims=True)

    effects = (sizes * rng.choice([-1, 1], len(sizes)) for _ in range(_PROBES))
    genetic = beyond(matrix.dot(np.fromiter(effects, (np.float32, len(sizes)), _PROBES)))
    genetic, residual = damped(weights * _unit_rows(genetic) * np.sqrt(len(weights))), damped(residual[None])
    vectors = np.vstack([residual, flipped(residual), genetic, flipped(genetic)])
    forms, products = _times_kinship(matrix, blocks, vectors, 1 + _PROBES)
    units = np.subtract(*forms[1 + _PROBES :].reshape(2, -1))
    own, *chance = (np.bincount(families, row) for row in products * vectors[: len(products)])
    parts = own - np.mean(chance, axis=0)
    # A family moves the trait's variance too.
    expected = parts.sum() * np.bincount(families, _unit_rows(residual)[0] ** 2 + weights) / 2
    # The jackknife over families counts the variance that a trait without genetics has twice.
    null = 2 * np.var(chance, axis=0, ddof=1).sum()
    jackknife = 4 * np.sum((parts - expected) ** 2) - 2 * null / _PROBES
    variance = max(null, jackknife - null) + null / _PROBES
    by_block = np.array([np.sum((sizes[block] * training.deviations[block]) ** 2) for block in blocks])
    concentration = np.sum((by_block / (by_block.sum() or 1)) ** 2)
    return Resemblance(parts.sum(), variance, units.mean(), units.var(ddof=1) / _PROBES, concentration)


def _dampings(residual: np.ndarray, families: np.ndarray) -> np.ndarray:
    """What part of its sum a family's members lose, as in generalised least squares. Else few families would decide."""
    sizes, squares = np.bincount(families), residual @ residual
    products = np.sum(np.bincount(families, residual) ** 2) - squares
    alike = np.clip(products * len(residual) / (squares * (sizes @ (sizes - 1)) or np.inf), 0, _MOST_ALIKE)
    return alike / (1 - alike + sizes * alike)


def _unit_rows(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, np.inf)


def _times_kinship(
    matrix: Matrix, blocks: list[np.ndarray], vectors: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """vᵀKv for each of the `vectors`, and Kv for the first `count`."""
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
