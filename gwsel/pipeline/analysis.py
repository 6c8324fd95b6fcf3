"""One trait's search and its result. A fit, a run that resumes and a second look differ only in their `State`."""

import logging
from dataclasses import replace
from typing import Any

from gwsel.association.background import observed_table
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.pcs import pcs_table
from gwsel.genotypes.sharing import admitted, wait_for_all
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline.backgrounds import observed_note
from gwsel.pipeline.families import accuracies
from gwsel.pipeline.job import Job
from gwsel.pipeline.loans import loan_of
from gwsel.pipeline.loci import loci_of
from gwsel.pipeline.saved import marks_of, path_bytes
from gwsel.results import tables
from gwsel.results.fit import FitResult
from gwsel.results.saved import FORMAT_VERSION
from gwsel.results.summary import closing_lines, page_line, summarise
from gwsel.runtime.identity import Identity
from gwsel.runtime.log import Stopwatch, transcript_lines
from gwsel.runtime.resources import granted, using
from gwsel.runtime.run import provenance
from gwsel.runtime.state import State
from gwsel.selection.choice import Choice
from gwsel.selection.coefficients import refit_table
from gwsel.selection.filters import chosen_count
from gwsel.selection.folds import Folds, relatives_summary
from gwsel.selection.method import Recipe
from gwsel.selection.stability import Selector, stability_selection
from gwsel.selection.tune import tune

log = logging.getLogger(__name__)


def marked_cohort(job: Job, trait: int, stopwatch: Stopwatch) -> tuple[Cohort, Identity]:
    with stopwatch("QC"):
        cohort = job.study.cohort(trait)
    with stopwatch("marks"):
        return cohort, marks_of(job, cohort)


def analyse(
    job: Job, trait: int, cohort: Cohort, folds: Folds, marks: Identity, state: State, solver: PathSolver
) -> FitResult:
    """Take the steps that the `state` lacks, and describe the chosen model. The `cohort` has its components."""
    budget = job.budget_for(granted().budget.traits_at_once, cohort.n_pcs)
    with admitted(budget.traits_at_once, budget.ceiling), using(replace(granted(), divided=budget)):
        return _analyse(job, trait, cohort, folds, marks, state, solver)


def _analyse(
    job: Job, trait: int, cohort: Cohort, folds: Folds, marks: Identity, state: State, solver: PathSolver
) -> FitResult:
    stopwatch = solver.stopwatch
    loan = loan_of(job.lenders, cohort, folds, state)
    searched, absorbed = (cohort, lambda found: found) if loan is None else (loan.searched, loan.absorbed)
    choice = absorbed(found := tune(searched, folds, job.recipe, solver=solver, state=state))

    def search(others: Folds, recipe: Recipe) -> Choice:
        return absorbed(tune(searched, others, recipe, solver=solver))

    out_of_fold = accuracies(cohort, choice, job.recipe, search, state)
    wait_for_all()
    result = _describe(job.recipe, cohort, job.study.widened(cohort), choice, out_of_fold, state, stopwatch)
    with stopwatch("path"):
        path = path_bytes(job, cohort, replace(found, outputs=choice.outputs), marks, state)
    summary = result.summary
    summary["provenance"]["observed"] = observed_note(job, trait, cohort)
    if cohort.relatives is not None:
        summary["relatives"] = relatives_summary(cohort.relatives, folds)
    summary["work"] = {"passes": round(job.study.passes_made(), 1), **solver.work, **granted().work}
    summary["seconds"] = {phase: round(seconds, 3) for phase, seconds in stopwatch.seconds.items()}
    return replace(result, log=transcript_lines(), path=path)


def deliver(result: FitResult, prefix: str | None) -> FitResult:
    """Log the closing lines, and save the result if there is a `prefix`."""
    for line in closing_lines(result.summary, result.loci):
        log.info("%s", line)
    if prefix is not None:
        log.info("%s", page_line(prefix))
        result.save(prefix)
    return result


def _describe(
    recipe: Recipe,
    cohort: Cohort,
    wide: Cohort,
    choice: Choice,
    out_of_fold: dict[str, Any],
    state: State,
    stopwatch: Stopwatch,
) -> FitResult:
    """The chosen model's loci, credible sets, stability and tables."""
    options, seed = recipe.options, recipe.options.tuning.seed
    loci, found, plots, kinship = loci_of(cohort, wide, choice, options, recipe.genes, stopwatch)
    with stopwatch("stability"):
        filters = replace(options.filters, screen_top=chosen_count(choice))
        # Only a lasso has an order of entry, so it stands in for ridge and the unpenalised methods.
        l1_ratio = choice.curve.l1_ratio if choice.curve.l1_ratio > 0 else 1.0
        penalty = Selector(l1_ratio, options.penalty.scale_power, recipe.factors_of(cohort), filters)
        stability = stability_selection(
            cohort, penalty, options.stability, seed, granted().budget.spare, state
        )
    with stopwatch("tables"):
        summary = {
            "format_version": FORMAT_VERSION,
            **summarise(cohort, choice, options, out_of_fold),
            **found,
            "background": tables.background_summary(cohort, loci.tested.background),
        }
        if stability is not None:
            loci.table["STABILITY"] = stability.locus_frequencies(loci.assignment, len(loci.table))
            summary["stability"] = stability.summary(loci.assignment)
        further = {"variants": tables.variants_table(cohort, choice)} if choice.outputs.by_variant else {}
        further |= choice.outputs.tables
        if (coefficients := refit_table(cohort, choice, recipe)) is not None:
            further["coefficients"] = coefficients
            summary["p_values_after_selection"] = bool(coefficients.AFTER_SELECTION.any())
        return FitResult(
            weights=tables.weights_table(cohort, choice),
            fixed=tables.fixed_table(cohort, choice),
            cv=tables.cv_table(choice),
            loci=loci.table,
            members=loci.members.reset_index(drop=True),
            oof=tables.oof_table(cohort, choice),
            summary=summary | {"provenance": provenance("fit", cohort.inputs) | {"seed": seed}},
            dropped_samples=cohort.dropped.get("dropped_samples"),
            dropped_variants=cohort.dropped.get("dropped_variants"),
            pcs=pcs_table(cohort),
            loadings=cohort.loadings,
            moments=tables.score_moments(cohort, choice),
            background=tables.background_table(cohort, loci.tested.background),
            observed=observed_table(cohort.trait, cohort.given_covariates.to_numpy(), cohort.weights),
            stability=None if stability is None else stability.table(cohort.variants),
            credible=loci.credible,
            pip=loci.pip,
            tables=further,
            plot_data=plots,
            kin_pairs=kinship.get("kin_pairs"),
            kin_markers=kinship.get("kin_markers"),
        )
