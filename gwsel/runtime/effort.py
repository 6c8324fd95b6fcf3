"""The work that a part of a fit usually takes, for `gwsel plan`. benchmarks/features.py sets the two side by side."""

from dataclasses import astuple, dataclass
from operator import add

from gwsel.runtime.budget import Shape

_USUAL_STEPS, _PASSES_A_STEP = 38, 0.45
# The products that a path's working sets take for each variant of the chosen model.
_PRODUCTS_A_SELECTED = 1100


@dataclass(frozen=True)
class Effort:
    """`passes` over the genotypes, the further ones that are `checks` of paths, and `steps` that move one fit on.

    `products` is all the computing, in the time that a sketch takes for one variant and one vector.
    """

    passes: float = 0.0
    products: float = 0.0
    steps: float = 0.0
    checks: float = 0.0

    def __add__(self, other: "Effort") -> "Effort":
        return Effort(*map(add, astuple(self), astuple(other)))

    def __mul__(self, factor: float) -> "Effort":
        return Effort(*(factor * each for each in astuple(self)))

    @classmethod
    def of_passes(cls, count: float, shape: Shape, slowness: float = 1.0) -> "Effort":
        """Passes with a vector for each fit, which take `slowness` times as long as a sketch."""
        return cls(count, slowness * count * shape.n_fits * shape.n_variants)

    @classmethod
    def of_paths(cls, shape: Shape, n_allowed: int) -> "Effort":
        """A lasso's paths among `n_allowed` variants, for a trait that is neither sparse nor wholly polygenic."""
        steps = shape.n_steps or _USUAL_STEPS
        checks = _PASSES_A_STEP * steps * n_allowed / shape.n_variants
        working = _PRODUCTS_A_SELECTED * min(usual_size(shape), n_allowed / 2) * (steps / _USUAL_STEPS) ** 0.5
        return cls(0, shape.n_paths * (checks * shape.n_variants + working), steps * shape.n_paths, checks)


def usual_size(shape: Shape) -> float:
    """The variants that a lasso selects. More samples find more, and more variants share each signal."""
    return min((shape.n_samples * shape.n_variants) ** 0.5 / 14, shape.n_samples / 2, shape.n_variants / 2)
