"""The random-signature baseline: does the selected set predict better than any set of its size would?

A set chosen on all samples has seen the held-out ones. So each trial's own set is used, and it is fitted
just as the random ones are.
"""

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.ld.neighbours import Neighbours
from gwsel.models.descent import fit_jointly
from gwsel.models.families.base import family_of
from gwsel.models.problem import Training
from gwsel.runtime.resources import parallel

_MOST_BINS = 100
_LEAST_BIN = 20
_SETS_AT_ONCE = 16


class RandomSignatures:
    """`count` random one-to-one maps of the penalised variants onto others of like minor allele frequency.

    A map serves all trials, so that a random set overlaps between folds just as the selected one does.
    General predictors have no frequency, and are matched on their variance.
    """

    def __init__(self, cohort: Cohort, factors: np.ndarray, count: int, seed: int) -> None:
        matrix, rng = cohort.matrix, np.random.default_rng([seed, 2])
        self.cohort, self.neighbours = cohort, Neighbours(matrix)
        self.family = family_of(cohort.trait, cohort.weights)
        if matrix.holds_genotypes:
            likeness = np.minimum(matrix.means, 2 - matrix.means)
        else:
            likeness = matrix.tdot(np.ones((1, matrix.n_samples)), power=2)[0]
        candidates = rng.permutation(np.flatnonzero(factors > 0))
        ordered = candidates[np.argsort(likeness[candidates], kind="stable")]
        bins = np.array_split(ordered, np.clip(len(ordered) // _LEAST_BIN, 1, _MOST_BINS))
        # Each bin is shuffled once, and a map turns it by a random number of places.
        self.order = np.concatenate([rng.permutation(members) for members in bins])
        self.sizes = np.array([len(members) for members in bins])
        self.places = np.full(matrix.n_variants, -1)
        self.places[self.order] = np.arange(len(self.order))
        self.turns = rng.integers(self.sizes.clip(1), size=(count + 1, len(bins)))
        self.turns[0] = 0

    def matched(self, variants: np.ndarray, number: int) -> np.ndarray:
        """Random set `number` for these variants, or for 0 the variants themselves. Unpenalised ones stay."""
        places, ends = self.places[variants], self.sizes.cumsum()
        moved = places[places >= 0]
        bins = np.searchsorted(ends, moved, side="right")
        starts, matched = (ends - self.sizes)[bins], variants.copy()
        matched[places >= 0] = self.order[
            starts + (moved - starts + self.turns[number, bins]) % self.sizes[bins]
        ]
        return matched

    def products(self, training: Training, variants: np.ndarray, samples: np.ndarray) -> np.ndarray | None:
        """(count + 1, 3): Σ w·d·e, Σ w·d² and Σ w·e² over the held-out `samples`, where d is what a set adds
        to the covariates' prediction and e is their residual. None for a set of over half the variants.
        """
        if 2 * np.count_nonzero(self.places[variants] >= 0) > len(self.order):
            return None
        weights, null, matrix = self.family.weights[samples], training.null.eta, training.matrix
        residual = self.family.evaluate(null)[1][samples] / weights

        def measure(variants: np.ndarray) -> np.ndarray:
            added = fit_jointly(training, variants, self.neighbours).predictor.eta - null
            added = (added - training.family.weights @ added)[samples] * (len(variants) > 0)
            return np.array([added * residual, added**2, residual**2]) @ weights

        products, numbers = [], range(len(self.turns))
        for start in numbers[::_SETS_AT_ONCE]:
            sets = [self.matched(variants, number) for number in numbers[start : start + _SETS_AT_ONCE]]
            matrix.hold(np.concatenate(sets))
            self.neighbours.add(np.concatenate(sets))
            products += parallel(measure, sets)
        return np.array(products)


def correlations(products: np.ndarray) -> np.ndarray:
    """(sets,) from the sum of the trials' products; 0 for a set that adds nothing."""
    cross, added, residual = products.T
    return np.divide(cross, np.sqrt(added * residual), out=np.zeros(len(cross)), where=added * residual > 0)
