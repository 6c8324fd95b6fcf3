"""`gwsel.reselect`: a second look at the fit of one trait, or at all those of a run."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.pipeline.analysis import fit_trait
from gwsel.pipeline.calls import keywords_of
from gwsel.pipeline.earlier import Earlier
from gwsel.pipeline.fit import fit_traits
from gwsel.pipeline.job import Job, check_outputs, open_job
from gwsel.pipeline.overview import save_overview
from gwsel.results.files import Prefix, check_writable, path_of, read_saved_table, reserved
from gwsel.results.fit import SUFFIXES, FitResult, load
from gwsel.results.overview import STEM
from gwsel.results.traits import FitResults
from gwsel.runtime.ledger import keeping_ledger, will_read, will_read_options
from gwsel.runtime.options.base import parse_options
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.options.reselect import ChoiceOptions, ReselectOptions
from gwsel.runtime.run import returns_results, running

Saved = FitResult | Prefix


def reselect(
    model: Saved | FitResults, genotypes: Any, options: ReselectOptions, out: Prefix | None, verbose: bool
) -> FitResult | FitResults:
    with running(verbose, options) as lines, ExitStack() as stack:
        if out is not None:
            stack.enter_context(reserved(out))
        if isinstance(model, FitResults) or (not isinstance(model, FitResult) and _is_run(model)):
            fits = model if isinstance(model, FitResults) else _fits_of_run(model)
            return _reselect_run(fits, genotypes, options, out, stack)
        earlier = _opened(model, options.choice)
        if out is not None:
            check_writable(out, SUFFIXES)
        job = _reopen(earlier, [earlier.fit.summary["trait"]], genotypes, options)
        stack.enter_context(connected(options.resources))
        prefix = None if out is None else os.fspath(out)
        return fit_trait(job, job.traits[0], prefix, lines, lambda: None, earlier=earlier)


def _reselect_run(
    fits: Mapping[str, Saved], genotypes: Any, options: ReselectOptions, out: Prefix | None, stack: ExitStack
) -> FitResults:
    """Each trait's fit is opened when its turn comes, and is let go after it."""
    if not fits:
        raise InputError("no trait of that run was fitted")

    def opened(trait: str, choice: ChoiceOptions = options.choice) -> Earlier:
        with keeping_ledger():
            return _opened(fits[trait], choice)

    job = _reopen(opened(next(iter(fits)), ChoiceOptions()), list(fits), genotypes, options)
    if out is not None:
        check_outputs(job, out)
    stack.enter_context(connected(options.resources))
    results = fit_traits(job, out, opened)
    if out is not None:
        save_overview(results, out, job.options.batch)
    return results


def _is_run(prefix: Prefix) -> bool:
    return path_of(prefix, f"{STEM}.tsv").exists() and not path_of(prefix, "summary.json").exists()


def _fits_of_run(prefix: Prefix) -> dict[str, Prefix]:
    """By trait, from the run's overview."""
    table = read_saved_table(path := path_of(prefix, f"{STEM}.tsv"))
    if not {"TRAIT", "PREFIX", "CAUSE"} <= set(table):
        raise InputError(f"{path} is not as gwsel fit wrote it")
    fitted = table[table.CAUSE.isna()]
    fits: dict[str, Prefix] = {row.TRAIT: path.parent / row.PREFIX for row in fitted.itertuples()}
    will_read(path_of(each, "summary.json") for each in fits.values())
    return fits


def _opened(fit: Saved, choice: ChoiceOptions) -> Earlier:
    if isinstance(fit, FitResult):
        return Earlier.of(fit, None, choice)
    return Earlier.of(load(fit), os.fspath(fit), choice)


def _reopen(earlier: Earlier, traits: list[str], genotypes: Any, options: ReselectOptions) -> Job:
    """The fit's own job, with the options that are given now."""
    notes = earlier.search.notes
    given = {"genotypes": genotypes, "select": options.choice.select, "folds": len(notes["folds"])}
    given |= vars(options.look) | vars(options.inputs) | vars(options.resources)
    keywords = keywords_of(notes["call"], {name: value for name, value in given.items() if value is not None})
    genotypes = keywords.pop("genotypes", None)
    will_read_options(fit_options := parse_options(FitOptions, keywords))
    return open_job(genotypes, fit_options, keeps_results=returns_results(), fitted=traits)
