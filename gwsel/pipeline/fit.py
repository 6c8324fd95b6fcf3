"""`gwsel.fit`: one run, for one trait or many."""

import logging
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.genotypes.sharing import SharedPasses
from gwsel.pipeline.analysis import checkpoint_folder, fit_trait
from gwsel.pipeline.earlier import Earlier
from gwsel.pipeline.job import Job, NoSoundTrait, check_outputs, open_job
from gwsel.pipeline.overview import save_overview
from gwsel.results.files import Prefix, reserved, trait_prefix
from gwsel.results.fit import FitResult
from gwsel.results.traits import FitResults
from gwsel.runtime.log import transcribing
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.resources import granted
from gwsel.runtime.run import returns_results, running

log = logging.getLogger(__name__)


def fit(genotypes: Any, options: FitOptions, out: Prefix | None, verbose: bool) -> FitResult | FitResults:
    with running(verbose, options), ExitStack() as stack:
        if out is not None:
            # Batches of one job array share OUT, and never write under it.
            stack.enter_context(reserved(out, lock=options.batch.batch == "1/1"))
        try:
            job = open_job(genotypes, options, keeps_results=returns_results())
        except NoSoundTrait as error:
            # The other jobs of the array wait for this one's list of traits.
            if out is not None:
                results = _no_results(error.names, error.faults, out)
                results.failures = {error.names[trait]: fault for trait, fault in error.faults.items()}
                save_overview(results, out, options.batch)
            raise
        if out is not None:
            check_outputs(job, out)
        stack.enter_context(connected(options.resources))
        results = fit_traits(job, out)
        if out is not None:
            for trait in job.traits:
                if job.study.traits[trait] in results:
                    shutil.rmtree(
                        checkpoint_folder(trait_prefix(out, job.study.traits, trait)), ignore_errors=True
                    )
            if job.has_several_traits:
                save_overview(results, out, options.batch)
    return results if job.has_several_traits else next(iter(results.values()))


def _no_results(names: list[str], traits: Iterable[int], out: Prefix | None) -> FitResults:
    results = FitResults()
    for trait in traits:
        name = names[trait]
        results.prefixes[name] = name if out is None else Path(trait_prefix(out, names, trait)).name
    return results


def fit_traits(job: Job, out: Prefix | None, earlier: Callable[[str], Earlier] | None = None) -> FitResults:
    """Traits run in groups, each of which shares its passes. A second look has each one's `earlier` fit."""
    shared, alone, results = SharedPasses(), granted(), _no_results(job.study.traits, job.traits, out)
    finished: dict[int, FitResult] = {}

    def fit_one(job: Job, trait: int) -> None:
        name, prefix = (
            job.study.traits[trait],
            None if out is None else trait_prefix(out, job.study.traits, trait),
        )
        with transcribing(f"[{name}] " if job.has_several_traits else "") as lines, ExitStack() as stack:
            try:
                if prefix is not None:
                    stack.enter_context(reserved(prefix))
                result = fit_trait(
                    job, trait, prefix, lines, shared.wait_for_all, alone, earlier(name) if earlier else None
                )
                finished[trait] = result if job.shape.n_kept else result.digest()
            except (InputError, ConvergenceError) as error:
                if not job.has_several_traits:
                    raise
                log.warning("not fitted: %s", error)
                results.failures[name] = error.with_traceback(None)

    job.study.read()
    left = job.traits
    while left:
        group = job.next_group(left)
        shared.run(partial(fit_one, group, trait) for trait in group.traits)
        left = left[len(group.traits) :]
    results.update({job.study.traits[trait]: finished[trait] for trait in sorted(finished)})
    return results
