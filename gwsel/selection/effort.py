"""The work of one trait's fit. Each method states its own."""

from dataclasses import replace

from gwsel.cohort.structure.markers import MOST_CANDIDATES
from gwsel.runtime.budget import Shape
from gwsel.runtime.effort import Effort
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.structure import AUTO
from gwsel.selection.tune import methods_of

# A filter's ranking, in passes in floats. A forest's trees add so many products each, for every variant of its pool.
_RANKING_PASSES, _FLOAT_SLOWNESS, _PRODUCTS_A_TREE = {"iterated": 30, "pcs": 0}, 3.0, 400
# A subsample of stability selection, as a share of one fit's path.
_SUBSAMPLE_SHARE = 0.25
# The passes over their markers that a given number of components takes.
_PASSES_FOR_PCS = 22


def effort_of(shape: Shape, options: FitOptions) -> Effort:
    """Of the components, the filter, the method and stability selection."""
    total, filters = Effort(), options.filters
    if options.structure.pcs not in (0, AUTO):
        total += Effort.of_passes(
            _PASSES_FOR_PCS * min(1, MOST_CANDIDATES / shape.n_variants), shape, _FLOAT_SLOWNESS
        )
    if options.terms.dominance:
        shape = replace(shape, n_variants=2 * shape.n_variants)
    if filters.filter is not None:
        total += Effort.of_passes(_RANKING_PASSES.get(filters.filter, 1), shape, _FLOAT_SLOWNESS)
    if filters.filter == "forest":
        total += Effort(products=_PRODUCTS_A_TREE * filters.forest_trees * filters.pool * shape.n_fits)
    counts = [shape.n_variants] if filters.filter in (None, "pcs") else filters.counts
    for method in methods_of(options):
        total = sum((method.effort(shape, options, min(count, shape.n_variants)) for count in counts), total)
    one_path = Effort.of_paths(replace(shape, n_paths=1, n_steps=0), shape.n_variants)
    return total + replace(
        one_path * (_SUBSAMPLE_SHARE * options.stability.stability),
        checks=one_path.checks * bool(options.stability.stability),
    )
