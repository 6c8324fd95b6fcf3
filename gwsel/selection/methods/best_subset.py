"""Best-subset selection."""

import math
from collections.abc import Iterator

import numpy as np

from gwsel.errors import InputError
from gwsel.kernels.subsets import best_subsets
from gwsel.models.adjustment import Adjustment, Gram
from gwsel.models.regression import Refit
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import parallel
from gwsel.selection.curve import Curve, Step
from gwsel.selection.methods import _greedy as greedy
from gwsel.selection.methods._by_size import BySize

MOST_SUBSETS = 10**8


class BestSubset(BySize, name="best-subset"):
    """The subset of least residual sum of squares at each size, found by trying all."""

    families = ("gaussian",)
    most_variants = 2000

    @classmethod
    def check_family(cls, options: FitOptions, family: str) -> None:
        if family == "binomial":
            raise InputError(f"{cls.asked()} needs a gaussian trait, not a binomial one; use --method l0")
        super().check_family(options, family)

    def _largest(self) -> int:
        most, given = largest_subset(self.n_open), self.task.options.method.max_size
        if given and min(given, self.n_open) > most:
            raise InputError(
                f"--method best-subset reaches size {most} among {self.n_open:,} variants, not {given}; "
                "lower --max-size, keep fewer variants with --screen-top, or use --method l0"
            )
        return min(most, given or most, max(0, self.freedom - self.n_forced - 1))

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,) = self.curves
        if curve.is_done:
            return
        fits = zip(self._refits(self.forced), self.open, strict=True)
        subsets = parallel(lambda fit: _enumerate(*fit, curve.length - 1), fits)
        for size in range(len(curve.steps), max(map(len, subsets))):
            yield curve, self._step(self._refits([each[min(size, len(each) - 1)] for each in subsets]))


def _enumerate(fit: Refit, variants: np.ndarray, largest: int) -> list[np.ndarray]:
    """The best subset of each size from 0 on, beside what `fit` has."""
    best = np.full((largest, largest), -1)
    if largest and len(variants):
        least = greedy.COLLINEAR * fit.training.norms[variants].astype(np.float64) ** 2
        adjustment = Adjustment.at(fit.fixed, fit.predictor).beside(fit.training.matrix.decode(fit.variants))
        gram = Gram(fit.training.matrix, variants, adjustment)
        best_subsets(gram.dense(), gram.score(), least, best)
    return [variants[:0], *(variants[row[: size + 1]] for size, row in enumerate(best) if row[0] >= 0)]


def largest_subset(n_variants: int) -> int:
    """The largest size up to which all subsets can be tried."""
    total = 0
    for size in range(1, n_variants + 1):
        total += math.comb(n_variants, size)
        if total > MOST_SUBSETS:
            return size - 1
    return n_variants
