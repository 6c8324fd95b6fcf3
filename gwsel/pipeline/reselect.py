"""`gwsel.reselect`: a second look at the fit of one trait, or at all those of a run."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.genotypes.sharing import alone
from gwsel.io.tables import listing
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline.analysis import analyse, deliver, marked_cohort
from gwsel.pipeline.calls import keywords_of
from gwsel.pipeline.job import Job, budgeted_job, check_outputs, open_inputs
from gwsel.pipeline.marks import prepared_mark
from gwsel.pipeline.overview import save_overview
from gwsel.pipeline.paths import notes_in, state_of
from gwsel.pipeline.traits import each_trait
from gwsel.results.files import SUMMARY, Prefix, check_writable, path_of, reserved
from gwsel.results.fit import SUFFIXES, FitResult, SavedFit
from gwsel.results.traits import FitResults, is_run, saved_fits
from gwsel.runtime.identity import difference
from gwsel.runtime.ledger import keeping_ledger, will_read, will_read_options
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.reselect import ChoiceOptions, ReselectOptions
from gwsel.runtime.run import provenance, running
from gwsel.runtime.state import State
from gwsel.selection.folds import Folds

log = logging.getLogger(__name__)


def reselect(
    model: FitResult | FitResults | Prefix,
    genotypes: Any,
    options: ReselectOptions,
    out: Prefix | None,
    verbose: bool,
) -> FitResult | FitResults:
    with running(verbose, options), ExitStack() as stack:
        if out is not None:
            stack.enter_context(reserved(out))
        if isinstance(model, FitResults):
            return _reselect_run(model, genotypes, options, out)
        if not isinstance(model, FitResult) and is_run(model):
            fits = saved_fits(model)
            will_read(path_of(fit.prefix, SUMMARY) for fit in fits.values())
            return _reselect_run(fits, genotypes, options, out)
        fit, name, state = _opened(model if isinstance(model, FitResult) else SavedFit(model), options.choice)
        if out is not None:
            check_writable(out, SUFFIXES)
        job = _reopen(state, [fit.summary["trait"]], genotypes, options, out)
        stack.enter_context(connected(options.resources))
        return _reselect_trait(job, job.traits[0], None if out is None else os.fspath(out), fit, name, state)


def _reselect_run(
    fits: Mapping[str, FitResult | SavedFit], genotypes: Any, options: ReselectOptions, out: Prefix | None
) -> FitResults:
    """Each trait's fit is opened when its turn comes, and is let go after it."""
    if not fits:
        raise InputError("no trait of that run was fitted")

    def opened(trait: str, choice: ChoiceOptions) -> tuple[FitResult, str, State]:
        with keeping_ledger():
            return _opened(fits[trait], choice)

    def work(job: Job, trait: int, prefix: str | None) -> FitResult:
        return _reselect_trait(job, trait, prefix, *opened(job.study.traits[trait], options.choice))

    job = _reopen(opened(next(iter(fits)), ChoiceOptions())[-1], list(fits), genotypes, options, out)
    if out is not None:
        check_outputs(job, out)
    with connected(options.resources):
        results = each_trait(job, out, work)
    if out is not None:
        save_overview(results, out, job.options.batch, job.study.traits)
    return results


def _opened(model: FitResult | SavedFit, choice: ChoiceOptions) -> tuple[FitResult, str, State]:
    """The fit, what messages call it, and its search."""
    fit, prefix = (model, None) if isinstance(model, FitResult) else (model.result(), model.prefix)
    return fit, prefix or "this result", state_of(fit, prefix, choice)


def _reopen(
    state: State, names: list[str], genotypes: Any, options: ReselectOptions, out: Prefix | None
) -> Job:
    """The fit's own job for the traits with these `names`, with the options that are given now."""
    notes = notes_in(state)
    given = {"genotypes": genotypes, "select": options.choice.select, "folds": len(notes["folds"])}
    given |= vars(options.look) | vars(options.inputs) | vars(options.resources)
    keywords = keywords_of(notes["call"], {name: value for name, value in given.items() if value is not None})
    genotypes = keywords.pop("genotypes", None)
    will_read_options(fit_options := parse_options(FitOptions, keywords))
    study, recipe = open_inputs(genotypes, fit_options)
    places = {name: place for place, name in enumerate(study.traits)}
    if absent := [name for name in names if name not in places]:
        raise InputError(
            f"the fit is of the trait {absent[0]}, but these inputs have {listing(study.traits)}"
        )
    traits = [places[name] for name in names]
    n_covariates = study.phenotypes[traits[0]].select(study.candidates(traits[0]).kept)[1].shape[1]
    return budgeted_job(genotypes, study, recipe, traits, n_covariates, len(notes["folds"]), out is None)


def _reselect_trait(
    job: Job, trait: int, prefix: str | None, fit: FitResult, name: str, state: State
) -> FitResult:
    solver = PathSolver()
    cohort, marks = marked_cohort(job, trait, solver.stopwatch)
    if what := difference(marks, state.identity):
        raise InputError(
            f"the {what} differ from those that {name} was fitted with; give the same inputs, or fit these anew"
        )
    log.info("The inputs are those of the fit, so its path is used again")
    with alone():
        cohort, folds = _prepared(job, cohort, fit, name, notes_in(state))
    result, first = analyse(job, trait, cohort, folds, marks, state, solver), fit.summary["provenance"]
    result.summary["provenance"] |= provenance("reselect", cohort.inputs) | {"fit": first.get("fit", first)}
    if state.read("request"):
        result.summary["select"] = "request"
    return deliver(result, prefix)


def _prepared(
    job: Job, cohort: Cohort, fit: FitResult, name: str, notes: dict[str, Any]
) -> tuple[Cohort, Folds]:
    """The fit's tables have its folds and components. They list no relatives, so any are looked for again."""
    n_samples = len(cohort.samples)
    folds = Folds.of(pd.Index(notes["folds"]).get_indexer(fit.oof.FOLD.astype(str)), notes["folds"])
    if fit.pcs is not None and len(fit.pcs) == n_samples:
        components = fit.pcs.iloc[:, 2:].apply(pd.to_numeric, errors="coerce").reset_index(drop=True)
        covariates = pd.concat([cohort.covariates, components], axis=1)
        cohort = replace(cohort, covariates=covariates, n_pcs=components.shape[1], loadings=fit.loadings)
    if difference({"tables": prepared_mark(cohort, folds)}, {"tables": notes["prepared"]}):
        raise InputError(f"the tables oof and pcs of {name} are not both as the fit wrote them")
    if (found := fit.summary.get("relatives")) is None:
        return cohort, folds
    if found["n_pairs"]:
        return job.structure.with_relatives(cohort), folds
    nobody = Relatives(n_samples, np.zeros((0, 2), np.int64), np.zeros(0), found["cutoff"])
    return replace(cohort, relatives=nobody), folds
