"""The distribution of a score under the null. A family knows its own, or else its residuals tell it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gwsel import kernels
from gwsel.caching import cached_property
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.missing import Gaps
from gwsel.runtime.resources import granted, parallel
from gwsel.stats import normal_log_p

# The bytes of genotypes that are decoded at a time: few enough to stay in the cache.
_BATCH = 1 << 20
# The errors are rounded to this many values, and their cumulants are tabulated at this many tilts up to the last.
_VALUES, _TILTS, _LAST_TILT = 256, 512, 1e3
# The normal curve will do where it cannot change a log p-value by more than this.
_TOLERANCE = 0.05
# A tail that takes one jump has K′² / K″ of 1, and the other samples add a little.
_ONE_JUMP = 1.25
# The covariates get a say in the errors' spread if they show it at this level.
_SPREAD_LEVEL, _LEAST_SPREAD = 0.01, 0.25
_POWERS = np.linspace(0, 1.5, 13).tolist()


class Outcomes:
    """Residuals that have these `variances` (n,) under the null, and whose scores are taken to be normal."""

    def __init__(self, variances: np.ndarray) -> None:
        self.variances = variances

    def is_far(self, beta: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Which effects need `tails`. Near the centre the normal curve will do, unless one Newton step is long."""
        return np.abs(beta) > np.where(np.abs(beta) > 1, 1, 2) * error

    def among(self, called: np.ndarray) -> "Outcomes":
        """With the level of the trait fitted again to the samples that are 1 in `called` (n,), if that matters."""
        return self

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each `score`'s (k,) two-sided log p-value, the tilt that solves Firth's equation, and its variance there.

        A variant's adjusted values are its own less `loadings` (rank, k) on `basis` (rank, n), or 0 without a call.
        To first order the tilt is `score / variance`.
        """
        return normal_log_p(score / np.sqrt(variance)), score / variance, variance


def for_adjusted_values(
    visit: Callable[[slice, np.ndarray], None],
    matrix: Matrix,
    basis: np.ndarray,
    loadings: np.ndarray,
    jumps: np.ndarray,
    dtype: type = np.float32,
) -> None:
    """`visit` spans of the variants with their adjusted values (c, n) of `dtype`, times the `jumps` (n,)."""
    basis, loadings = basis.astype(dtype, copy=False), loadings.T.astype(dtype)
    size, threads = max(1, _BATCH // basis.itemsize // matrix.n_samples), granted().threads
    jumps, is_needed = jumps.astype(dtype), np.abs(jumps - 1).max() > 1e-9
    gaps = Gaps(matrix) if matrix.n_missing.any() else None

    def task(thread: int) -> None:
        for start in range(thread * size, matrix.n_variants, threads * size):
            span = slice(start, min(start + size, matrix.n_variants))
            values = loadings[span] @ basis
            np.subtract(matrix.decode(np.arange(span.start, span.stop), dtype), values, out=values)
            if gaps is not None:
                gaps.blank(span, values)
            if is_needed:
                values *= jumps
            visit(span, values)

    parallel(task, range(threads))


def saddlepoint_log_p(found: np.ndarray) -> np.ndarray:
    """Two-sided, from each tail's tilt, exponent and curvature (k, 2, 3), by Barndorff-Nielsen's formula.

    That fails at the end of the score's range, where Chernoff's bound is exact.
    """
    from scipy.special import log_ndtr

    tilt, exponent, curvature = found.T
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(2 * exponent)
        tails = np.fmin(log_ndtr(-root - np.log(np.abs(tilt) * np.sqrt(curvature) / root) / root), -exponent)
    return np.logaddexp(*tails)


class _Grid(NamedTuple):
    """The `table` of `_cumulants` at `tilts`, which are `unit` times the sinh of multiples of `step`."""

    table: np.ndarray
    unit: float
    step: float
    tilts: np.ndarray


class Residuals(Outcomes):
    """Under the null, sample i's residual is jumpsᵢ (n,) times a draw from the standardised errors of all samples.

    A jump is the sample's weight, times the spread that its covariates predict. Rare alleles and a skewed trait make
    the score far from normal.
    """

    def __init__(self, residual: np.ndarray, weights: np.ndarray, covariates: np.ndarray) -> None:
        spreads = _spreads(residual / weights, covariates)
        errors = residual / weights / spreads
        # The two levels agree if the spreads are right. If not, each would be too low for some variants.
        levels = (np.average(errors**2, weights=each**2) for each in (weights, weights * spreads))
        spreads = spreads * np.sqrt(max(levels))
        self.jumps, self.spread = weights * spreads, float(np.median(spreads))
        super().__init__(self.jumps**2)
        self._errors = errors

    @cached_property
    def _grid(self) -> _Grid:
        return _grid_of(self._errors)

    def is_far(self, beta: np.ndarray, error: np.ndarray) -> np.ndarray:
        """An effect tilts a sample by its size in two copies, and there the cumulants show how normal it is."""
        departure = np.abs(2 * self._grid.table[:, 0] - 1).reshape(2, -1)
        worst = np.maximum.accumulate(np.maximum(departure[0, ::-1], departure[1]))
        with np.errstate(divide="ignore", invalid="ignore"):
            tilt, squares = 2 * np.abs(beta) / self.spread, (beta / error) ** 2
        return (squares > 4) & (
            np.interp(tilt, self._grid.tilts[_TILTS // 2 :], worst) * squares / 2 > _TOLERANCE
        )

    def tails(
        self, matrix: Matrix, basis: np.ndarray, loadings: np.ndarray, score: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The effect stays that of least squares. Tails that are lighter than normal are taken as normal."""
        grid, unit, found = self._grid, self.jumps.mean(), np.empty((matrix.n_variants, 2, 3))

        def solve(span: slice, values: np.ndarray) -> None:
            kernels.saddlepoint.solve_draws(
                values, score[span] / unit, grid.table, grid.unit, grid.step, found[span]
            )

        for_adjusted_values(solve, matrix, basis, loadings, self.jumps / unit)
        # Where one outlier makes the tail, the score gets there in one jump, and the whole chance of that counts.
        # The formula for a lattice does so. It fades as the tail takes more jumps.
        size, tilts = np.abs(score / unit)[:, None], np.abs(found[..., 0])
        n_jumps = np.maximum(size**2 / found[..., 2] / _ONE_JUMP, 1)
        found[..., 0] = tilts * np.minimum(size / found[..., 2] / tilts, 1) ** n_jumps**-2
        normal, tilt, _ = super().tails(matrix, basis, loadings, score, variance)
        return np.fmax(np.minimum(saddlepoint_log_p(found), np.log(0.5)), normal), tilt, variance


def _grid_of(errors: np.ndarray) -> _Grid:
    values, shares = _rounded(errors)
    unit = 0.1 / np.abs(values).max()
    step = 2 * np.arcsinh(_LAST_TILT / unit) / (_TILTS - 1)
    tilts = unit * np.sinh(step * (np.arange(_TILTS) - (_TILTS - 1) / 2))
    return _Grid(_cumulants(values, shares, tilts), unit, step, tilts)


def _spreads(errors: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """(n,), up to a factor: a variant that is common where a skewed trait is high meets larger errors there.

    The `covariates` (n, c), which are uncorrelated and standardised, predict the absolute errors (Glejser's test),
    which heavy tails disturb less than the squares. The spread is the power of that prediction under which the squares
    are likeliest.
    """
    from scipy.special import chdtrc

    sizes, rank = np.abs(errors), covariates.shape[1]
    predicted = covariates @ np.dot(sizes, covariates) / len(sizes)
    if not (rank and sizes.var() and chdtrc(rank, predicted @ predicted / sizes.var()) < _SPREAD_LEVEL):
        return np.ones(len(errors))
    logs = np.log(np.maximum(1 + predicted / sizes.mean(), _LEAST_SPREAD))
    logs -= logs.mean()
    return np.exp(logs * min(_POWERS, key=lambda power: errors**2 @ np.exp(-2 * power * logs)))


def _rounded(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The errors as a few values of mean 0 and variance 1, and their shares. Outliers keep their own."""
    centred = errors - np.median(errors)
    if not centred.any():
        return np.array([-1.0, 1.0]), np.array([0.5, 0.5])
    places = np.arcsinh(centred / np.abs(centred).mean())
    bins = ((places - places.min()) / np.ptp(places) * _VALUES).astype(np.int64)
    counts = np.bincount(bins)
    values = np.bincount(bins, centred)[counts > 0] / counts[counts > 0]
    shares = counts[counts > 0] / len(bins)
    values -= shares @ values
    return values / np.sqrt(shares @ values**2), shares


def _cumulants(values: np.ndarray, shares: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    """(tilts, 3): k(u)/u², k′(u)/u and k″(u), which change slowly, for the cumulant generating function k."""
    largest = np.maximum(tilts * values.min(), tilts * values.max())
    tilted = np.multiply.outer(tilts, values)
    np.exp(np.maximum(tilted - largest[:, None], -100, out=tilted), out=tilted)
    total, mean = np.array([shares, shares * values]) @ tilted.T
    mean /= total
    tilted *= np.square(values - mean[:, None])
    variance = tilted @ shares / total
    return np.column_stack([(np.log(total) + largest) / tilts**2, mean / tilts, variance])
