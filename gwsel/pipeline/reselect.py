"""`gwsel.reselect`: a second look at the fit of one trait, or at all those of a run."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.errors import InputError
from gwsel.genotypes.sharing import alone
from gwsel.io.tables import listing
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline.analysis import analyse, deliver, marked_cohort
from gwsel.pipeline.calls import keywords_of
from gwsel.pipeline.families import with_families
from gwsel.pipeline.fit import each_trait, only_trait
from gwsel.pipeline.job import Job, budgeted_job, open_inputs
from gwsel.pipeline.saved import notes_in, prepared_mark, state_of
from gwsel.results.files import SUMMARY, Prefix, path_of, reserved
from gwsel.results.fit import FitResult, SavedFit
from gwsel.results.traits import FitResults, is_run, saved_fits
from gwsel.runtime.identity import difference
from gwsel.runtime.ledger import keeping_ledger, will_read, will_read_options
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.reselect import ChoiceOptions, ReselectOptions
from gwsel.runtime.run import provenance, running
from gwsel.selection.folds import Folds
from gwsel.selection.metrics import NEW_FAMILIES, RELATIVES

log = logging.getLogger(__name__)


def reselect(
    model: FitResult | FitResults | Prefix,
    genotypes: Any,
    options: ReselectOptions,
    out: Prefix | None,
    verbose: bool,
) -> FitResult | FitResults:
    with running(verbose, options), nullcontext() if out is None else reserved(out):
        fits, is_of_a_run = _fits_of(model)

        @lru_cache(maxsize=1)
        def opened(trait: str) -> tuple[FitResult, str | None]:
            """Each trait's fit and its prefix, when its turn comes. It is let go after that."""
            with keeping_ledger():
                return (
                    (fit, None) if isinstance(fit := fits[trait], FitResult) else (fit.result(), fit.prefix)
                )

        def work(job: Job, trait: int, prefix: str | None) -> FitResult:
            return _reselect_trait(job, trait, prefix, *opened(job.study.traits[trait]), options.choice)

        # A step that one trait lacks stops no other trait, but a single fit is refused before any reading.
        notes = notes_in(
            state_of(*opened(next(iter(fits))), ChoiceOptions() if is_of_a_run else options.choice)
        )
        job = _reopen(notes, list(fits), genotypes, options, out)
        return (each_trait if is_of_a_run and job.has_several_traits else only_trait)(job, out, work)


def _fits_of(model: FitResult | FitResults | Prefix) -> tuple[Mapping[str, FitResult | SavedFit], bool]:
    """By trait, and whether they are those of a run of several."""
    if isinstance(model, FitResult):
        return {model.summary["trait"]: model}, False
    if isinstance(model, FitResults):
        if not model:
            raise InputError("no trait of that run was fitted")
        return model, True
    fits = saved_fits(model)
    will_read(path_of(fit.prefix, SUMMARY) for fit in fits.values())
    return fits, is_run(model)


def _reopen(
    notes: dict[str, Any], names: list[str], genotypes: Any, options: ReselectOptions, out: Prefix | None
) -> Job:
    """The fit's own job for the traits with these `names`, with the options that are given now."""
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
    job: Job, trait: int, prefix: str | None, fit: FitResult, saved_as: str | None, choice: ChoiceOptions
) -> FitResult:
    solver, state, name = PathSolver(), state_of(fit, saved_as, choice), saved_as or "this result"
    cohort, marks = marked_cohort(job, trait, solver.stopwatch)
    if what := difference(marks, state.identity):
        raise InputError(
            f"the {what} differ from those that {name} was fitted with; give the same inputs, or fit these anew"
        )
    log.info("The inputs are those of the fit, so its path is used again")
    with alone():
        cohort, folds = _prepared(job, cohort, fit, name, notes_in(state))
        # A fit of 0.2.0 did not look for families, and its folds may split them.
        said = fit.summary["out_of_fold"].keys()
        if said & {NEW_FAMILIES, RELATIVES} or ("for" not in said and cohort.relatives is not None):
            cohort = with_families(cohort, job.options.tuning.seed)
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
