"""The least that one trait's fit holds beside what the lasso does. Each part states its own need."""

from gwsel import filters
from gwsel.options.fit import FitOptions
from gwsel.runtime.budget import Shape
from gwsel.selection import coefficients, stability, terms
from gwsel.selection.tune import methods_of


def least_bytes(shape: Shape, options: FitOptions) -> int:
    """The filter, the method, the refit and stability selection follow one another, so the largest counts."""
    method = max(each.memory(shape, options) for each in methods_of(options)) + terms.memory(shape, options)
    return max(method, *(part.memory(shape, options) for part in (filters, coefficients, stability)))
