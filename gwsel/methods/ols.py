"""Least squares, or maximum likelihood, on given variants."""

from collections.abc import Iterator

from gwsel.methods._by_size import BySize
from gwsel.solvers.regression import LARGEST_REFIT
from gwsel.tuning.curve import Curve, Step


class LeastSquares(BySize, name="ols"):
    """One step, with every variant that the filter allows."""

    takes = ()
    most_variants, fits_all = LARGEST_REFIT, True

    def _largest(self) -> int:
        return 0

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        if not self.curves[0].is_done:
            yield self.curves[0], self._step(self._refits(self.open))
