"""Backward elimination."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gwsel.errors import ConvergenceError
from gwsel.models.regression import Refit
from gwsel.runtime.resources import parallel
from gwsel.selection.curve import Curve, Step
from gwsel.selection.methods._by_size import BySize

# A logistic model's Hessian is recomputed after this many drops, and after every drop once it has fewer variants.
_REFRESH = 25


class Backward(BySize, name="backward"):
    """From all allowed variants, drop the one of least Wald statistic, down to none."""

    most_variants, fits_all = 1000, True

    def _largest(self) -> int:
        return min(self.n_open, self.task.options.method.max_size or self.n_open)

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,), steps = self.curves, []
        if curve.is_done:
            return
        fits = list(zip(self._refits(self.open), self.forced, strict=True))
        largest = max(np.count_nonzero(~np.isin(fit.variants, forced)) for fit, forced in fits)
        for size in range(largest, len(curve.steps) - 1, -1):
            parallel(partial(_shrink, size), fits)
            if size < curve.length:
                steps.append(self._step([fit for fit, _ in fits]))
        yield from ((curve, step) for step in reversed(steps))


def _shrink(size: int, both: tuple[Refit, np.ndarray]) -> None:
    fit, forced = both
    is_forced = np.isin(fit.variants, forced)
    if np.count_nonzero(~is_forced) > size:
        if not fit.family.is_quadratic and (size < _REFRESH or size % _REFRESH == 0):
            fit.refresh()
        fit.drop(int(np.where(is_forced, np.inf, fit.beta**2 / fit.variances()).argmin()))
        try:
            fit.solve()
        except ConvergenceError:
            # The larger model separated the classes, so its effects and its Hessian are no start for this one.
            fit.restart()
            fit.solve()
