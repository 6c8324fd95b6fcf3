"""The memory that a fit needs. A `Method` states what it adds to the lasso's."""

from dataclasses import replace
from functools import partial

from gwsel.association.background import testing_bytes
from gwsel.association.covariance import covariance_bytes
from gwsel.cohort.structure.pcs import structure_bytes
from gwsel.models.squares import compiled_bytes
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import Need, Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted
from gwsel.selection import coefficients, filters, stability
from gwsel.selection.tune import methods_of

_CHROMOSOMES = 24
_PLOTS = 2 * MIB


def fit_need(shape: Shape, options: FitOptions, further: int = 0, method: int = 0) -> Need:
    """A command may hold `further` bytes beside the fit, and run other methods that need up to `method` bytes."""
    threads, n, n_fixed = granted().threads, shape.n_samples, shape.n_covariates + shape.n_pcs
    solving = threads * (700 * shape.most_selected + 100 * n)
    testing = testing_bytes(shape, min(threads, _CHROMOSOMES))
    kept = shape.n_kept * (_PLOTS + (600 + 8 * n_fixed) * n + 400 * shape.most_selected)
    # The filter, the method, the refit and stability selection run one after another.
    own = max(each.memory(shape, options) for each in methods_of(options)) + _term_bytes(shape, options)
    method = max(method, own, *(part.memory(shape, options) for part in (filters, coefficients, stability)))
    trait = partial(trait_bytes, shape, freed=method // 2)
    # Relatives and components are found for one trait at a time, and before its paths begin.
    structure = structure_bytes(shape, options.structure.most_pcs) - trait() - method
    work = kept + max(further + max(solving, testing), structure)
    return Need(work, trait=trait, method=method, waiting=partial(_waiting_bytes, shape))


def trait_bytes(shape: Shape, lookahead: int = 1, knots: int = 1, freed: int = 0) -> int:
    """The lasso of one trait, and then its mixed test, for which the paths give back only a little.

    By then a method that needs more has `freed` some of that.
    """
    lasso = lasso_bytes(shape, lookahead, knots)
    return max(lasso, 5 * lasso // 6 + covariance_bytes(shape.n_samples, shape.n_variants) - freed)


def lasso_bytes(shape: Shape, lookahead: int = 1, knots: int = 1) -> int:
    """For a trait whose model is as large as it can be."""
    # The folds' moments are found before the paths begin.
    by_path = 12 + 14 * lookahead + 4 * (knots - 1)
    by_variant = 60 + max(48 * min(shape.n_fits, 12), by_path * shape.n_paths + 8 * shape.n_fits)
    by_sample = (40 + 16 * (shape.n_covariates + shape.n_pcs)) * shape.n_fits
    by_sample += (60 + 95 * lookahead + 19 * (knots - 1)) * shape.n_paths
    by_selected = 1000 + 200 * shape.n_paths
    general = by_variant * shape.n_variants + by_sample * shape.n_samples + by_selected * shape.most_selected
    return general + compiled_bytes(shape.n_samples, shape.n_variants, shape.n_paths, shape.most_selected)


def _waiting_bytes(shape: Shape, knots: int) -> int:
    """It only sets the size of a group, since what the traits really hold is measured."""
    by_sample = 8 * (4 + shape.n_covariates + shape.n_pcs) * shape.n_fits + (30 + 3 * knots) * shape.n_paths
    by_variant = 90 + 8 * shape.n_fits + (12 + 4 * knots) * shape.n_paths
    return by_sample * shape.n_samples + by_variant * shape.n_variants + 200 * shape.most_selected


def _term_bytes(shape: Shape, options: FitOptions) -> int:
    """A dominance or interaction term costs as much as a variant, and the pairs' variants are held as floats."""
    count = min(int(options.terms.interactions or 0), shape.n_variants)
    n_parents = min(shape.n_fits * count, shape.n_variants)
    n_terms = options.terms.dominance * shape.n_variants + min(shape.n_fits * count**2, n_parents**2) // 2
    if not n_terms:
        return 0
    # The additive fits stay in memory while those with terms are made.
    with_terms = lasso_bytes(
        replace(shape, n_variants=n_terms + shape.n_variants // 2, n_samples=shape.n_samples // 2)
    )
    return with_terms + 200 * n_terms + 16 * n_parents * (shape.n_samples + 2 * n_parents)
