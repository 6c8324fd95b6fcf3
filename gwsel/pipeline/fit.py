"""`gwsel.fit`: one run, for one trait or many."""

import logging
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.genotypes.sharing import alone
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline.analysis import analyse, deliver, marked_cohort
from gwsel.pipeline.job import Job, NoSoundTrait, check_outputs, open_job
from gwsel.pipeline.marks import checkpoint_marks
from gwsel.pipeline.overview import save_overview
from gwsel.pipeline.prepare import prepare
from gwsel.pipeline.traits import each_trait, no_results
from gwsel.results.files import Prefix, check_writable, path_of, reserved, trait_prefixes
from gwsel.results.fit import FitResult, load
from gwsel.results.traits import FitResults
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.run import running
from gwsel.runtime.state import State

log = logging.getLogger(__name__)


def fit(genotypes: Any, options: FitOptions, out: Prefix | None, verbose: bool) -> FitResult | FitResults:
    with running(verbose, options), ExitStack() as stack:
        if out is not None:
            # Batches of one job array share OUT, and never write under it.
            stack.enter_context(reserved(out, lock=options.batch.batch == "1/1"))
        try:
            job = open_job(genotypes, options, keeps_results=out is None)
        except NoSoundTrait as error:
            # The other jobs of the array wait for this one's list of traits.
            if out is not None:
                results = no_results(error.names, error.faults, out)
                results.failures = {error.names[trait]: fault for trait, fault in error.faults.items()}
                save_overview(results, out, options.batch, error.names)
            raise
        if out is not None:
            check_outputs(job, out)
        stack.enter_context(connected(options.resources))
        results, names = each_trait(job, out, fit_trait), job.study.traits
        if out is not None:
            for name, prefix in zip(names, trait_prefixes(out, names), strict=True):
                if name in results:
                    shutil.rmtree(_checkpoint(prefix), ignore_errors=True)
            if job.has_several_traits:
                save_overview(results, out, options.batch, names)
    return results if job.has_several_traits else results[names[0]]


def fit_trait(job: Job, trait: int, prefix: str | None) -> FitResult:
    """With a `prefix`, the state is a checkpoint, which has the steps of a run that was killed."""
    solver = PathSolver()
    cohort, marks = marked_cohort(job, trait, solver.stopwatch)
    state = State(marks)
    if prefix is not None:
        state = State(marks | checkpoint_marks(job, trait, cohort), _checkpoint(prefix))
        if state.is_finished and (saved := _saved(job, prefix)):
            log.info("Finished by an earlier run")
            return saved
    # The first trait finds the relatives and the components that the others then use.
    with alone():
        cohort, folds = prepare(job, cohort, solver.stopwatch, state=state)
    if prefix is not None and cohort.n_pcs:
        check_writable(prefix, ["pcs.tsv"])
    result = deliver(analyse(job, trait, cohort, folds, marks, state, solver), prefix)
    state.finish()
    return result


def _checkpoint(prefix: str) -> Path:
    return path_of(prefix, "checkpoint")


def _saved(job: Job, prefix: str) -> FitResult | None:
    """The result of a finished trait, unless it has been damaged since, or names another genome build."""
    # Its files are among this run's outputs, so they must not count as its inputs.
    with suppress(InputError), keeping_ledger():
        if (saved := load(prefix)).summary["genome_build"] == job.options.genotypes.genome_build:
            return saved
    return None
