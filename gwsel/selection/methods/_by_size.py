"""What the unpenalised methods share."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from gwsel.errors import InputError
from gwsel.models.regression import REFIT_FAMILIES, Refit, refit, refit_bytes
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted, parallel
from gwsel.selection.curve import Step
from gwsel.selection.method import Method
from gwsel.selection.task import Task


class BySize(Method):
    """A method that finds one model of each size. At step d, each fit has d variants beside the unpenalised ones."""

    families: ClassVar[tuple[str, ...]] = REFIT_FAMILIES
    takes: ClassVar[tuple[str, ...]] = ("max_size",)
    has_criteria = has_coefficients = True
    # The most variants that the method takes, and whether it fits them all at once and so needs more samples than
    # variants.
    most_variants: ClassVar[float] = math.inf
    fits_all: ClassVar[bool] = False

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
        fits = list(zip(task.trainings, task.factors, strict=True))
        self.forced = [np.flatnonzero(factors == 0) for factors in task.factors]
        self.open = [np.flatnonzero((f > 0) & np.isfinite(f) & (fit.deviations > 0)) for fit, f in fits]
        self.n_open, self.n_forced = max(map(len, self.open)), max(map(len, self.forced))
        # The degrees of freedom that the smallest fit has left for variants.
        self.freedom = int(
            min(np.count_nonzero(fit.family.weights) - len(fit.fixed.basis) for fit, _ in fits)
        )
        self.check_size(self.n_open + self.n_forced, self.freedom)
        self.curves = [task.curve(np.nan, 1 + self._largest())]

    @abstractmethod
    def _largest(self) -> int:
        """The size of the last step. Raises if that cannot be had."""

    def _refits(self, variants: Sequence[np.ndarray]) -> list[Refit]:
        """Each fit with its unpenalised variants and these."""
        whole = [
            np.append(forced, np.setdiff1d(own, forced))
            for forced, own in zip(self.forced, variants, strict=True)
        ]
        self.task.full.matrix.hold(np.concatenate(whole))
        return parallel(lambda fit: refit(*fit), zip(self.task.trainings, whole, strict=True))

    def _step(self, fits: Sequence[Refit]) -> Step:
        return self.task.validation.step(
            [fit.solution() for fit in fits], **criteria(fits[-1], self.forced[-1])
        )


def criteria(fit: Refit, forced: np.ndarray) -> dict[str, float]:
    """AIC, BIC and the extended BIC. The last counts the subsets of all the cohort's variants, even after a filter."""
    count, loss = np.count_nonzero(fit.family.weights), fit.predictor.loss
    deviance = count * (
        math.log(4 * math.pi * max(loss, 1e-300)) + 1 if fit.family.is_quadratic else 2 * loss
    )
    chosen = np.count_nonzero(~np.isin(fit.variants, forced))
    others = np.count_nonzero(fit.training.deviations) - len(fit.variants)
    subsets = math.lgamma(chosen + others + 1) - math.lgamma(chosen + 1) - math.lgamma(others + 1)
    bic = deviance + math.log(count) * len(fit.root)
    return {"AIC": deviance + 2 * len(fit.root), "BIC": bic, "EBIC": bic + 2 * subsets}
