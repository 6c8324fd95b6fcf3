"""The relatives and the components of a run, found once for all traits that have nearly the same samples."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from gwsel.cohort.covariates import terms_of
from gwsel.cohort.load import Study
from gwsel.cohort.model import Cohort, Genotyped
from gwsel.cohort.relatives import Relatives, read_relatives
from gwsel.cohort.structure.king import find_relatives
from gwsel.cohort.structure.pcs import Axes, add_pcs, ancestry_axes, first_axes
from gwsel.errors import InputError
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.runtime.state import Arrays, State

Found = TypeVar("Found", Axes, Relatives)

_MOST_REMEMBERED = 4


class Structure:
    """Finds a trait's relatives and components, in its `Study.pool`. `listed` has the pairs of --kinship."""

    def __init__(self, study: Study, options: StructureOptions, seed: int) -> None:
        self.study, self.options, self.seed = study, options, seed
        self.listed = read_relatives(options, study.source.samples)
        self._found: dict[tuple[Any, ...], Arrays] = {}

    def with_relatives(self, cohort: Cohort, state: State | None = None) -> Cohort:
        if self.options.ignore_relatives:
            return cohort
        return replace(cohort, relatives=self._relatives(cohort, state, cohort))

    def with_pcs(
        self,
        cohort: Cohort,
        state: State | None = None,
        unless: Callable[[Cohort, np.ndarray], bool] | None = None,
    ) -> Cohort:
        """`unless` may turn down the components (n, k) that `--pcs auto` finds."""
        count, (n_samples, n_terms) = self.options.pcs, cohort.covariates.shape
        if not count or (count == AUTO and not cohort.matrix.holds_genotypes):
            return cohort
        if count != AUTO and n_samples < n_terms + int(count) + 2:
            raise InputError(
                f"--pcs {count} is too many for {n_samples} analysed samples and {n_terms} covariate terms"
            )
        covariates = self.study.phenotypes[self.study.traits.index(cohort.trait.name)].covariates

        def find(pool: Genotyped) -> Axes:
            if count != AUTO:
                return first_axes(pool, int(count), self.seed)
            known = terms_of(covariates, pool.source_samples).to_numpy().T
            return ancestry_axes(pool, known, lambda: self._relatives(cohort, state, pool), self.seed)

        axes = self._once(Axes, find, cohort, state)
        assert axes is not None
        scores = axes.scores.T[axes.samples.searchsorted(cohort.source_samples)]
        if unless and count == AUTO and scores.size and unless(cohort, scores):
            return cohort
        return add_pcs(cohort, axes, self.study.source.variants, skip_held=count == AUTO)

    def _relatives(self, cohort: Cohort, state: State | None, among: Genotyped) -> Relatives | None:
        def find(pool: Genotyped) -> Relatives | None:
            found = find_relatives(pool, self.options.kinship_cutoff, self.seed)
            n_samples = len(self.study.source.samples)
            return found and replace(found, n_samples=n_samples, pairs=pool.source_samples[found.pairs])

        everyone = self.listed or self._once(Relatives, find, cohort, state)
        return everyone and everyone.among(among.source_samples)

    def _once(
        self,
        kind: type[Found],
        find: Callable[[Genotyped], Found | None],
        cohort: Cohort,
        state: State | None,
    ) -> Found | None:
        """The result of `find` for this trait's pool of samples, reused if another trait or a checkpoint has it."""
        trait = self.study.traits.index(cohort.trait.name)
        pool = self.study.pool(trait)
        names: list[str] = [each.name for each in self.study.phenotypes[trait].covariates if kind is Axes]
        # All that a result depends on.
        key = kind, pool.kept.tobytes(), *names

        def shared() -> Arrays:
            """The result's fields by name, or nothing for None."""
            if key in self._found:
                return self._found[key]
            is_own = len(pool.kept) == len(self.study.candidates(trait).kept)
            found = find(self.study.widened(cohort) if is_own else self.study.genotyped(pool))
            return (
                {}
                if found is None
                else {name: each for name, each in vars(found).items() if each is not None}
            )

        self._found[key] = fields = shared() if state is None else state.keep(kind.__name__.lower(), shared)
        # Move this result to the end, and remember only the most recently used ones.
        self._found[key] = self._found.pop(key)
        self._found = dict(list(self._found.items())[-_MOST_REMEMBERED:])
        return kind(**fields) if fields else None
