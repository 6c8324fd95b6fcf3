"""A missing call is no observation: each variant is tested in the samples that have a call for it.

The model without the variant is fitted once, to all samples. One Newton step, which for least squares is exact, takes
it to the called ones. That needs only sums over the others.
"""

from dataclasses import dataclass

import numpy as np

from gwsel import kernels
from gwsel.caching import cached_property
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.missing import Gaps
from gwsel.models.adjustment import COLLINEAR, Adjustment, ScoreStatistics
from gwsel.models.families import Family

_ROUNDING = 1e-9
_AT_ONCE = 512


@dataclass(frozen=True)
class Called:
    """Each variant's `score`, `information` and `loadings`, as in `ScoreStatistics`, over its `count` of samples.

    rank:   that of the covariates among them.
    spread: their residuals' variance over what the model of all samples takes it to be.
    shift:  how far their linear predictor lies above that model's, to first order.
    """

    score: np.ndarray
    information: np.ndarray
    loadings: np.ndarray
    count: np.ndarray
    rank: np.ndarray
    spread: np.ndarray
    shift: np.ndarray

    @property
    def freedom(self) -> np.ndarray:
        """What a variant leaves of the degrees of freedom."""
        return self.count - self.rank - 1


class Callers:
    """The samples of a `family` at an `adjustment`, whose residuals have `variances` (n,) up to a factor."""

    def __init__(self, family: Family, adjustment: Adjustment, variances: np.ndarray) -> None:
        self.is_quadratic = family.is_quadratic
        curvature, residual = adjustment.curvature, adjustment.residual
        if self.is_quadratic:
            sums = [variances / curvature, residual**2 / curvature]
        else:
            # A test needs some of both among the called samples.
            events = np.ones(len(residual)) if family.trait.event is None else family.trait.event
            cases, others = (family.y, 1 - family.y) if family.kind == "binary" else (events, events)
            sums = [variances, residual**2, residual * curvature, curvature**2, cases, others]
        self.adjustment, self.columns = adjustment, [curvature, residual, *sums]
        self.totals = np.array([each.sum() for each in self.columns])

    def _table(self, basis: np.ndarray, dtype: type) -> np.ndarray:
        """The adjustment's `basis` and residual as `kernels.missing.refit` takes them."""
        own, (rank, n) = self.adjustment, basis.shape
        # A sample without curvature can have a residual.
        roots = np.sqrt(np.maximum(own.curvature, 1e-18 * own.curvature.max()))
        width = rank + 1 + -(rank + 1) % (kernels.missing.LINE << (rank > kernels.missing.MOST_INVERTED))
        table, scales = kernels.products.aligned_zeros((n, width), dtype), roots.astype(basis.dtype)
        for start in range(0, n, _AT_ONCE):
            span = slice(start, start + _AT_ONCE)
            table[span, :rank] = (basis[:, span] * scales[span]).T
        table[:, rank] = own.residual / roots
        return table

    @cached_property
    def _exact(self) -> np.ndarray:
        return self._table(self.adjustment.basis, np.float64)

    @cached_property
    def _quick(self) -> np.ndarray:
        return self._table(self.adjustment.short_basis, np.float32)

    @cached_property
    def _further(self) -> np.ndarray:
        further = kernels.products.aligned_zeros((len(self.columns[0]), kernels.missing.LINE), np.float64)
        further[:, : len(self.columns)] = np.transpose(self.columns)
        return further

    def _refit(self, matrix: Matrix, loadings: np.ndarray) -> np.ndarray:
        """`kernels.missing.refit`. With many covariates, few variants or none need the table in float64."""

        def exactly(variants: np.ndarray) -> np.ndarray:
            tables = self._exact, None, self._further
            return Gaps(matrix.take(variants)).refit(tables, loadings.take(variants, axis=1))

        if len(loadings) <= kernels.missing.MOST_INVERTED:
            return exactly(np.arange(matrix.n_variants))
        no_rows = np.empty((0, self._quick.shape[1]))
        found = Gaps(matrix).refit((no_rows, self._quick, self._further), loadings)
        if len(unsolved := np.flatnonzero(np.isnan(found[-1]))):
            found[:, unsolved] = exactly(unsolved)
        return found

    def of(self, matrix: Matrix, scores: ScoreStatistics) -> Called:
        """From the `scores` in which a missing call is the mean. A variant that has no test is NaN."""
        (rank, count), lacking = scores.loadings.shape, np.flatnonzero(matrix.n_missing)
        score, information, loadings = scores.score.copy(), scores.information.copy(), scores.loadings.copy()
        ranks, spread, shift = np.full(count, float(rank)), np.ones(count), np.zeros(count)
        if len(lacking):
            squares = information[lacking] / scores.share[lacking]
            found = self._refit(matrix.take(lacking), loadings[:, lacking])
            loadings[:, lacking], ranks[lacking] = found[:rank], found[-1]
            sums = found[rank : rank + len(self.totals)]
            spread[lacking], shift[lacking] = self._spread(self.totals[:, None] - sums, found[-2])
            score[lacking] -= found[-3]
            left = squares - found[-4]
            has_test = (left > COLLINEAR * squares) & (spread[lacking] > _ROUNDING)
            information[lacking] = np.where(has_test, left, np.nan)
        return Called(score, information, loadings, matrix.n_samples - matrix.n_missing, ranks, spread, shift)

    def _spread(self, sums: np.ndarray, explained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And the shift, from the `sums` over the called samples, and what the covariates explain of their residual."""
        curvature, residual, variance, squares, *rest = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            shift = residual / curvature
            if self.is_quadratic:
                squares = (squares - explained) * (explained < (1 - COLLINEAR) * squares)
            else:
                crossed, bent, cases, others = rest
                squares = (squares - 2 * shift * crossed + shift**2 * bent) * (cases * others > 0)
            spread = squares / variance * self.totals[2] / self.totals[3]
        return np.where(spread > _ROUNDING, spread, np.nan), shift
