"""From an analysed cohort to one that is ready to be tuned on: its relatives, its folds and its components."""

from gwsel.cohort.model import Cohort
from gwsel.pipeline.job import Job, given_folds
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.state import State
from gwsel.selection.folds import Folds, check_folds, random_folds
from gwsel.selection.tune import methods_of


def check_size(options: FitOptions, cohort: Cohort) -> None:
    """Refuse more variants than the method takes, unless a filter comes first."""
    for method in methods_of(options) if options.filters.filter is None else ():
        method.check_size(cohort.matrix.n_variants, cohort.matrix.n_samples)


def prepare(
    job: Job,
    cohort: Cohort,
    stopwatch: Stopwatch | None = None,
    needs_relatives: bool = False,
    state: State | None = None,
) -> tuple[Cohort, Folds]:
    """The cohort gets its relatives if they are listed, if folds are drawn, or if the caller `needs_relatives`."""
    structure, tuning, stopwatch = job.structure, job.options.tuning, stopwatch or Stopwatch()
    check_size(job.options, cohort)
    with stopwatch("relatives"):
        if structure.listed is not None or tuning.fold_file is None or needs_relatives:
            cohort = structure.with_relatives(cohort, state)
    if tuning.fold_file is None:
        folds = random_folds(cohort.trait, tuning.n_folds, tuning.seed, cohort.relatives)
    else:
        folds = given_folds(job.study, tuning.fold_file, cohort.source_samples)
    check_folds(folds, cohort.trait)
    with stopwatch("principal components"):
        return structure.with_pcs(cohort, state), folds
