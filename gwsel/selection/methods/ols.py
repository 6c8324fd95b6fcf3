"""Least squares, or maximum likelihood, on given variants."""

from collections.abc import Iterator

from gwsel.models.regression import LARGEST_REFIT
from gwsel.selection.curve import Curve, Step
from gwsel.selection.methods._by_size import BySize


class LeastSquares(BySize, name="ols"):
    """One step, with every variant that the filter allows."""

    takes = ()
    most_variants, fits_all = LARGEST_REFIT, True

    def _largest(self) -> int:
        return 0

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        if not self.curves[0].is_done:
            yield self.curves[0], self._step(self._refits(self.open))
