"""`gwsel.fit`: one run, for one trait or many."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gwsel.association.background import observed_table
from gwsel.cohort.phenotypes import Phenotypes
from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.genotypes.sharing import alone, in_turns
from gwsel.io.paths import user_path
from gwsel.io.sample_ids import Ids, first_rows
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline.analysis import analyse, deliver, marked_cohort
from gwsel.pipeline.job import Job, NoSoundTrait, check_outputs, lacks_cohort, open_job, prepare
from gwsel.pipeline.memory import lasso_bytes
from gwsel.pipeline.overview import save_overview
from gwsel.pipeline.saved import checkpoint_marks
from gwsel.results.files import Prefix, check_writable, locked, path_of, reserved, trait_prefixes
from gwsel.results.fit import SUFFIXES, FitResult, SavedFit, load
from gwsel.results.traits import FitResults, Shelved
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.log import WARNING, transcribing, transcript_lines
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import grant, granted
from gwsel.runtime.run import running
from gwsel.runtime.state import State

log = logging.getLogger(__name__)

# What gives the result of a job's trait, and saves it if it is given a prefix.
Work = Callable[[Job, int, str | None], FitResult]


def fit(genotypes: Any, options: FitOptions, out: Prefix | None, verbose: bool) -> FitResult | FitResults:
    # Batches of one job array share OUT, and never write under it.
    lock = nullcontext() if out is None else reserved(out, lock=options.batch.batch == "1/1")
    with running(verbose, options), lock:
        if lacks_cohort(genotypes, options):
            from gwsel.pipeline.gwas import fit_statistics

            return fit_statistics(options, out)
        try:
            job = open_job(genotypes, options, keeps_results=out is None)
        except NoSoundTrait as error:
            # The other jobs of the array wait for this one's list of traits.
            if out is not None:
                failed = _no_results(error.names, error.faults, out)
                failed.failures = {error.names[trait]: fault for trait, fault in error.faults.items()}
                save_overview(failed, out, options.batch, error.names)
            raise
        if options.gwas.sumstats is not None:
            from gwsel.pipeline.lenders import lenders_of

            if out is not None:
                check_outputs(job, out)
            job = replace(job, lenders=lenders_of(job.recipe, job.study))
        results = (each_trait if job.has_several_traits else only_trait)(job, out, fit_trait)
        if out is not None:
            # Until now, a finished trait's checkpoint would have spared it a second fit after a kill.
            for name, prefix in zip(job.study.traits, trait_prefixes(out, job.study.traits), strict=True):
                if isinstance(results, FitResult) or name in results:
                    shutil.rmtree(_checkpoint(prefix), ignore_errors=True)
    return results


def fit_trait(job: Job, trait: int, prefix: str | None) -> FitResult:
    """With a `prefix`, the state is a checkpoint, which has the steps of a run that was killed."""
    solver = _solver_of(job)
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


def _solver_of(job: Job) -> PathSolver:
    if granted().is_remote:
        from gwsel.pipeline.dealt import has_no_foreign_class
        from gwsel.pipeline.dealt_paths import DealingSolver

        if has_no_foreign_class(job.options):
            return DealingSolver(path_bytes=lasso_bytes(job.shape, granted().budget.lookahead))
    return PathSolver()


def _checkpoint(prefix: str) -> Path:
    return path_of(prefix, "checkpoint")


def _saved(job: Job, prefix: str) -> FitResult | None:
    """The result of a finished trait, unless it has been damaged since, or names another genome build."""
    # Its files are among this run's outputs, so they must not count as its inputs.
    with suppress(InputError), keeping_ledger():
        if (saved := load(prefix)).summary["genome_build"] == job.options.genotypes.genome_build:
            return saved
    return None


def only_trait(job: Job, out: Prefix | None, work: Work) -> FitResult:
    """The job's one trait, which is saved as `out` itself."""
    if out is not None:
        check_writable(out, SUFFIXES)
    with connected(job.options.resources):
        job.study.read()
        return work(job, job.traits[0], None if out is None else os.fspath(user_path(out)))


def each_trait(job: Job, out: Prefix | None, work: Work) -> FitResults:
    """The traits run in groups that share their passes. One that fails does not stop the others."""
    names, finished = job.study.traits, dict[str, Any]()
    results, prefixes = _no_results(names, job.traits, out), [] if out is None else trait_prefixes(out, names)

    def note(trait: int, outcome: Any) -> None:
        (results.failures if isinstance(outcome, Exception) else finished)[names[trait]] = outcome

    if out is not None:
        check_outputs(job, out)
    with connected(job.options.resources):
        if granted().is_remote and work is fit_trait:
            job = _after_workers(job, [os.fspath(Path(each).absolute()) for each in prefixes], note)
        if job.traits:
            job.study.read()
            grant(budget := job.budget_for(len(job.traits)))
            in_turns(
                lambda trait: note(trait, _attempt(prefixes, work, job, trait)[0]),
                job.traits,
                budget.traits_at_once,
            )
    results.update({name: finished[name] for name in names if name in finished})
    if out is not None:
        save_overview(results, out, job.options.batch, names)
    return results


def _attempt(prefixes: list[str], work: Work, job: Job, trait: int) -> tuple[Any, list[str]]:
    """A trait's result or its fault, and its own lines of the log."""
    with transcribing(f"[{job.study.traits[trait]}] "):
        first = len(transcript_lines())
        try:
            outcome = _shelved(job, trait, prefixes[trait], work) if prefixes else work(job, trait, None)
        except (InputError, ConvergenceError) as error:
            log.warning("not fitted: %s", error)
            return error.with_traceback(None), transcript_lines()[first:]
        return outcome, transcript_lines()[first:]


def _after_workers(job: Job, prefixes: list[str], note: Callable[[int, Any], None]) -> Job:
    """The job of those traits that the workers of a cluster have not fitted."""
    from gwsel.pipeline.dealt import dealt

    left, folder = list(job.traits), Path(prefixes[0]).parent if prefixes else None
    for trait, (outcome, lines) in dealt(job, partial(_attempt, prefixes, fit_trait), folder):
        with transcribing(f"[{job.study.traits[trait]}] "):
            for line in lines:
                (log.warning if line.startswith(WARNING) else log.info)("%s", line.removeprefix(WARNING))
        note(trait, outcome)
        left.remove(trait)
    return replace(job, traits=left)


def _no_results(names: list[str], traits: Iterable[int], out: Prefix | None) -> FitResults:
    """For the `traits` that a run takes, which are positions among the `names`."""
    results = FitResults()
    starts = names if out is None else [Path(prefix).name for prefix in trait_prefixes(out, names)]
    results.prefixes = {names[trait]: starts[trait] for trait in traits}
    return results


def _shelved(job: Job, trait: int, prefix: str, work: Work) -> Shelved:
    """Save a trait's result, and let it go."""
    # On a cluster, a worker that has left, or one of a run that was stopped, may hold the lock a little longer.
    is_shared = granted().is_remote or granted().is_a_worker
    with locked(path_of(prefix, "lock"), wait=True) if is_shared else nullcontext(), reserved(prefix):
        result = work(job, trait, prefix)
        with keeping_ledger():
            saved, phenotypes = SavedFit(Path(prefix).absolute()), job.study.phenotypes[trait]
    confident = result.loci[result.loci.CONFIDENT == 1]
    return Shelved(partial(_reopened, saved, result.log, phenotypes), saved.summary, confident)


def _reopened(saved: SavedFit, lines: list[str], phenotypes: Phenotypes) -> FitResult:
    """With what `load` cannot give: the log, and the samples' own values."""
    with keeping_ledger():
        result = replace(saved.result(), log=lines)
    if result.oof.empty:
        return result
    rows = first_rows(Ids.of(phenotypes.samples).keys, Ids.of(result.oof).keys)
    trait, covariates, weights = phenotypes.select(rows)
    return replace(result, observed=observed_table(trait, covariates.to_numpy(), weights))
