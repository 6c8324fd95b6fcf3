"""The unpenalised methods that take few variants, and what forward selection shares with them."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from gwsel.errors import ConvergenceError, InputError
from gwsel.kernels.subsets import best_subsets
from gwsel.models.adjustment import Adjustment, Gram
from gwsel.models.problem import Training, is_penalised
from gwsel.models.regression import LARGEST_REFIT, REFIT_FAMILIES, Refit, refit_bytes
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.choice import Curve, Step
from gwsel.selection.method import Method, Task

# A variant is no candidate if the model leaves less than this share of its sum of squares unexplained.
COLLINEAR = 1e-4
# In backward elimination, a logistic model's Hessian is recomputed after this many drops, and after every drop once it
# has fewer variants.
_REFRESH = 25
_MOST_SUBSETS = 10**8


class Subset(Refit):
    """The fit of the unpenalised variants, which are `forced` in, and of `size` others."""

    def __init__(self, training: Training, forced: np.ndarray, others: np.ndarray) -> None:
        super().__init__(training)
        self.forced = forced
        self.add(np.append(forced, np.setdiff1d(others, forced)))
        self.solve()

    @property
    def is_forced(self) -> np.ndarray:
        return np.isin(self.variants, self.forced)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(~self.is_forced))

    def weakest(self) -> int:
        """The place of the variant of least Wald statistic, among those that may go."""
        return int(np.where(self.is_forced, np.inf, self.beta**2 / self.variances()).argmin())

    def criteria(self) -> dict[str, float]:
        """AIC, BIC and the extended BIC, which counts the subsets of all the cohort's variants, even after a filter."""
        count, loss = self.training.n_fitted, self.predictor.loss
        each = math.log(4 * math.pi * max(loss, 1e-300)) + 1 if self.family.is_quadratic else 2 * loss
        others = np.count_nonzero(self.training.deviations) - len(self.variants)
        subsets = math.lgamma(self.size + others + 1) - math.lgamma(self.size + 1) - math.lgamma(others + 1)
        bic = count * each + math.log(count) * len(self.root)
        return {"AIC": count * each + 2 * len(self.root), "BIC": bic, "EBIC": bic + 2 * subsets}


class BySize(Method):
    """A method that finds one model of each size. At step d, each fit has d variants beside the unpenalised ones."""

    families: ClassVar[tuple[str, ...]] = REFIT_FAMILIES
    takes: ClassVar[tuple[str, ...]] = ("max_size",)
    has_criteria = has_coefficients = True
    # The most variants that the method takes, and whether it fits them all at once and so needs more samples than
    # variants.
    most_variants: ClassVar[float] = math.inf
    fits_all: ClassVar[bool] = False
    # Whether it finds its sizes one by one, so that to stop early saves time.
    stops_early: ClassVar[bool] = False

    @classmethod
    def check_size(cls, n_variants: int, freedom: int) -> None:
        is_short = cls.fits_all and freedom <= cls.most_variants
        if n_variants > (most := max(freedom - 1, 0) if is_short else cls.most_variants):
            raise InputError(
                f"{cls.asked()} takes at most {most:,} variants{' with so few samples' if is_short else ''}, "
                f"not {n_variants:,}; choose some with --extract or --screen-top"
            )

    @classmethod
    def memory(cls, shape: Shape, options: FitOptions) -> int:
        """Each fit holds the root of an inverse Hessian and its steps' estimates, and each thread holds copies."""
        size = shape.n_unpenalised + cls.largest(
            min([shape.n_variants, *options.filters.counts[-1:]]), shape, options
        )
        return 16 * shape.n_fits * size**2 + granted().threads * refit_bytes(size, shape.n_samples)

    @classmethod
    def largest(cls, n_allowed: int, shape: Shape, options: FitOptions) -> int:
        """The most variants that one of its matrices can hold."""
        return int(min(n_allowed, cls.most_variants, shape.n_samples if cls.fits_all else math.inf))

    def __init__(self, task: Task) -> None:
        self.task = task
        fits = zip(task.trainings, task.factors, strict=True)
        self.forced = [np.flatnonzero(factors == 0) for factors in task.factors]
        self.open = [np.flatnonzero(is_penalised(f) & (fit.deviations > 0)) for fit, f in fits]
        self.n_open, self.n_forced = max(map(len, self.open)), max(map(len, self.forced))
        self.freedom = min(training.freedom for training in task.trainings)
        self.check_size(self.n_open + self.n_forced, self.freedom)
        self.curves = [task.curve(np.nan, 1 + self._largest())]
        self.curves[0].stops_early &= self.stops_early

    @abstractmethod
    def _largest(self) -> int:
        """The size of the last step. Raises if that cannot be had."""

    @abstractmethod
    def _search(self, curve: Curve) -> Iterator[Step]:
        """The steps that the curve lacks."""

    def steps(self) -> Iterator[tuple[Curve, Step]]:
        (curve,) = self.curves
        if not curve.is_done:
            yield from ((curve, step) for step in self._search(curve))

    def _refits(self, variants: Sequence[np.ndarray]) -> list[Subset]:
        """Each fit with its unpenalised variants and these."""
        self.task.full.matrix.hold(np.concatenate([*self.forced, *variants]))
        return parallel(
            lambda fit: Subset(*fit), zip(self.task.trainings, self.forced, variants, strict=True)
        )

    def _step(self, fits: Sequence[Subset]) -> Step:
        return self.task.validation.step([fit.solution() for fit in fits], **fits[-1].criteria())


class LeastSquares(BySize, name="ols"):
    """Least squares or maximum likelihood: one step, with every variant that the filter allows."""

    takes = ()
    most_variants, fits_all = LARGEST_REFIT, True

    def _largest(self) -> int:
        return 0

    def _search(self, curve: Curve) -> Iterator[Step]:
        yield self._step(self._refits(self.open))


class Backward(BySize, name="backward"):
    """From all allowed variants, drop the one of least Wald statistic, down to none."""

    most_variants, fits_all = 1000, True

    def _largest(self) -> int:
        return min(self.n_open, self.task.options.method.max_size or self.n_open)

    def _search(self, curve: Curve) -> Iterator[Step]:
        fits, steps = self._refits(self.open), []
        for size in range(max(fit.size for fit in fits), len(curve.steps) - 1, -1):
            parallel(partial(_shrink, size), fits)
            if size < curve.length:
                steps.append(self._step(fits))
        return reversed(steps)


def _shrink(size: int, fit: Subset) -> None:
    if fit.size > size:
        if not fit.family.is_quadratic and (size < _REFRESH or size % _REFRESH == 0):
            fit.refresh()
        fit.drop(fit.weakest())
        try:
            fit.solve()
        except ConvergenceError:
            # The larger model separated the classes, so its effects and its Hessian are no start for this one.
            fit.restart()
            fit.solve()


class BestSubset(BySize, name="best-subset"):
    """The subset of least residual sum of squares at each size, found by branch and bound."""

    families = ("gaussian",)
    most_variants = 2000

    @classmethod
    def check_family(cls, options: FitOptions, family: str) -> None:
        if family == "binomial":
            raise InputError(f"{cls.asked()} needs a gaussian trait, not a binomial one; use --method l0")
        super().check_family(options, family)

    def _largest(self) -> int:
        most, given = _largest_subset(self.n_open), self.task.options.method.max_size
        if given and min(given, self.n_open) > most:
            raise InputError(
                f"--method best-subset reaches size {most} among {self.n_open:,} variants, not {given}; "
                "lower --max-size, keep fewer variants with --screen-top, or use --method l0"
            )
        return min(most, given or most, max(0, self.freedom - self.n_forced - 1))

    def _search(self, curve: Curve) -> Iterator[Step]:
        fits = zip(self._refits(self.forced), self.open, strict=True)
        subsets = parallel(lambda fit: _enumerate(*fit, curve.length - 1), fits)
        for size in range(len(curve.steps), max(map(len, subsets))):
            yield self._step(self._refits([each[min(size, len(each) - 1)] for each in subsets]))


def _enumerate(fit: Refit, variants: np.ndarray, largest: int) -> list[np.ndarray]:
    """The best subset of each size from 0 on, beside what `fit` has."""
    best = np.full((largest, largest), -1)
    if largest and len(variants):
        least = COLLINEAR * fit.training.norms[variants].astype(np.float64) ** 2
        adjustment = Adjustment.at(fit.fixed, fit.predictor).beside(fit.training.matrix.decode(fit.variants))
        gram = Gram(fit.training.matrix, variants, adjustment)
        dense, score = gram.dense(), gram.score()
        # Copies keep their order, so the first of them is chosen.
        order = np.argsort(
            -(score**2 / np.maximum(dense.diagonal(), least)).astype(np.float32), kind="stable"
        )
        best_subsets(dense[np.ix_(order, order)], score[order], least[order], best)
        variants = variants[order]
    return [variants[:0], *(variants[row[: size + 1]] for size, row in enumerate(best) if row[0] >= 0)]


def _largest_subset(n_variants: int) -> int:
    """The largest size up to which all subsets can be tried."""
    total = 0
    for size in range(1, n_variants + 1):
        total += math.comb(n_variants, size)
        if total > _MOST_SUBSETS:
            return size - 1
    return n_variants
