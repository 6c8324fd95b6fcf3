"""`gwsel.fit`: one run, for one trait or many."""

import logging
import shutil
from contextlib import ExitStack
from functools import partial
from typing import Any

from gwsel.cluster.connect import connected
from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.sharing import SharedPasses
from gwsel.options.fit import FitOptions
from gwsel.pipeline.analysis import checkpoint_folder, fit_trait
from gwsel.pipeline.job import Job, check_outputs, open_job
from gwsel.results.files import Prefix, reserved, trait_prefix
from gwsel.results.fit import FitResult, FitResults
from gwsel.runtime.log import transcribing
from gwsel.runtime.resources import granted
from gwsel.runtime.run import COMMAND, running

log = logging.getLogger(__name__)


def fit(genotypes: Any, options: FitOptions, out: Prefix | None, verbose: bool) -> FitResult | FitResults:
    with running(verbose, options), ExitStack() as stack:
        if out is not None:
            # Batches of one job array share OUT, and never write under it.
            stack.enter_context(reserved(out, lock=options.batch.batch == "1/1"))
        job = open_job(genotypes, options, keeps_results=COMMAND.get() is None)
        if out is not None:
            check_outputs(job, out)
        stack.enter_context(connected(options.resources))
        results = _fit_traits(job, out)
        if out is not None:
            for trait in job.traits:
                if job.study.traits[trait] in results:
                    shutil.rmtree(
                        checkpoint_folder(trait_prefix(out, job.study.traits, trait)), ignore_errors=True
                    )
    return results if job.has_several_traits else next(iter(results.values()))


def _fit_traits(job: Job, out: Prefix | None) -> FitResults:
    """Traits run in groups, each of which shares its passes."""
    shared, alone, results = SharedPasses(), granted(), FitResults()
    finished: dict[int, FitResult] = {}

    def fit_one(trait: int) -> None:
        name, prefix = (
            job.study.traits[trait],
            None if out is None else trait_prefix(out, job.study.traits, trait),
        )
        with transcribing(f"[{name}] " if job.has_several_traits else "") as lines, ExitStack() as stack:
            try:
                if prefix is not None:
                    stack.enter_context(reserved(prefix))
                result = fit_trait(job, trait, prefix, lines, shared.wait_for_all, alone)
                finished[trait] = result if job.shape.n_kept else result.digest()
            except (InputError, ConvergenceError) as error:
                if not job.has_several_traits:
                    raise
                log.warning("not fitted: %s", error)
                results.failures[name] = error.with_traceback(None)

    job.study.read()
    at_once = job.budget.traits_at_once
    for start in range(0, len(job.traits), at_once):
        shared.run(partial(fit_one, trait) for trait in job.traits[start : start + at_once])
    results.update({job.study.traits[trait]: finished[trait] for trait in sorted(finished)})
    return results
