"""The least memory that one trait's fit needs beyond that of a lasso. Each part states its own need."""

from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.selection import coefficients, filters, stability, terms
from gwsel.selection.tune import methods_of


def least_bytes(shape: Shape, options: FitOptions) -> int:
    """The largest need of the filter, the method, the refit and stability selection, which run one after another."""
    method = max(each.memory(shape, options) for each in methods_of(options)) + terms.memory(shape, options)
    return max(method, *(part.memory(shape, options) for part in (filters, coefficients, stability)))
