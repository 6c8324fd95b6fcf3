"""From an analysed cohort to one that is ready to be tuned on: its relatives, its folds and its components."""

from dataclasses import replace

from gwsel.cohort.model import Cohort
from gwsel.options.fit import FitOptions
from gwsel.pipeline.job import Job, given_folds
from gwsel.runtime.timing import Stopwatch
from gwsel.selection.tune import methods_of
from gwsel.structure.pcs import add_pcs
from gwsel.structure.relatives import find_relatives
from gwsel.tuning.folds import Folds, check_folds, random_folds


def check_size(options: FitOptions, cohort: Cohort) -> None:
    """Refuse more variants than the method takes, unless a filter comes first."""
    for method in methods_of(options) if options.filters.filter is None else ():
        method.check_size(cohort.matrix.n_variants, cohort.matrix.n_samples)


def prepare(
    job: Job, cohort: Cohort, stopwatch: Stopwatch | None = None, needs_relatives: bool = False
) -> tuple[Cohort, Folds]:
    """Relatives are looked for if folds are to be drawn, or if the caller `needs_relatives` itself."""
    structure, tuning, stopwatch = job.options.structure, job.options.tuning, stopwatch or Stopwatch()
    check_size(job.options, cohort)
    with stopwatch("relatives"):
        if job.relatives is not None:
            cohort = replace(cohort, relatives=job.relatives.among(cohort.source_samples))
        elif tuning.fold_file is None or needs_relatives:
            cohort = replace(cohort, relatives=find_relatives(cohort, structure, tuning.seed))
    if tuning.fold_file is None:
        folds = random_folds(cohort.trait, tuning.folds, tuning.seed, cohort.relatives)
    else:
        folds = given_folds(job.study, tuning.fold_file, cohort.source_samples)
    check_folds(folds, cohort.trait)
    with stopwatch("principal components"):
        return add_pcs(cohort, structure.pcs, tuning.seed), folds
