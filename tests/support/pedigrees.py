"""Cohorts with known relatives and populations, and KING-robust in plain NumPy."""

import numpy as np

from tests.support.cohorts import load

# The pedigree kinship within a family of father, mother, two children, and a third by another mother.
KINSHIP = {(0, 2): 0.25, (1, 2): 0.25, (0, 3): 0.25, (1, 3): 0.25, (2, 3): 0.25, (0, 4): 0.25}
KINSHIP |= {(2, 4): 0.125, (3, 4): 0.125}


def population_frequencies(rng, p, n_populations, fst):
    ancestral = rng.uniform(0.1, 0.9, p)
    return rng.beta(ancestral * (1 - fst) / fst, (1 - ancestral) * (1 - fst) / fst, (n_populations, p))


def families(n_families, n_singles, p, seed=0, n_populations=1, fst=0.1, missing=0.01):
    """Copies (n, p) of unlinked variants, families first, and {pair: pedigree kinship}."""
    rng = np.random.default_rng(seed)
    frequencies, people, pairs = population_frequencies(rng, p, n_populations, fst), [], {}

    def founder(number):
        return rng.random((2, p)) < frequencies[number % n_populations]

    def child(*parents):
        return np.array([parent[rng.integers(2, size=p), np.arange(p)] for parent in parents])

    for number in range(n_families):
        pairs |= {(len(people) + i, len(people) + j): kinship for (i, j), kinship in KINSHIP.items()}
        father, mother = founder(number), founder(number)
        people += [
            father,
            mother,
            child(father, mother),
            child(father, mother),
            child(father, founder(number)),
        ]
    people += [founder(number) for number in range(n_singles)]
    copies = np.array(people).sum(axis=1).astype(float)
    copies[rng.random(copies.shape) < missing] = np.nan
    return copies, pairs


def cohort_of(copies, trait=None, **keywords):
    trait = np.random.default_rng(1).normal(size=len(copies)) if trait is None else trait
    return load(copies, pheno=trait, **keywords)


def king_robust(copies):
    """(n, n), over the variants that both samples of a pair have."""
    called, het, values = ~np.isnan(copies) * 1.0, (copies == 1) * 1.0, np.nan_to_num(copies)
    hets, squares = het @ called.T, values**2 @ called.T
    return 0.5 - (squares + squares.T - 2 * values @ values.T) / (4 * np.minimum(hets, hets.T))
