"""The fit of one trait, from its cohort to its result."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gwsel import __version__
from gwsel.association.background import observed_table
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.covariates import pcs_table
from gwsel.models.path_solver import PathSolver
from gwsel.pipeline.earlier import Earlier, notes_of
from gwsel.pipeline.job import Job, given_folds
from gwsel.pipeline.loci import loci_of
from gwsel.pipeline.marks import Mark, marks_of
from gwsel.pipeline.observed import observed_note
from gwsel.pipeline.prepare import prepare
from gwsel.results import tables
from gwsel.results.background import background_summary, background_table
from gwsel.results.files import check_writable
from gwsel.results.fit import FORMAT_VERSION, FitResult, load
from gwsel.results.summary import closing_lines, summarise
from gwsel.runtime.checkpoint import Checkpoint, fingerprint
from gwsel.runtime.ledger import keeping_ledger
from gwsel.runtime.resources import Resources, granted, using
from gwsel.runtime.run import provenance
from gwsel.runtime.timing import Stopwatch
from gwsel.selection.choice import Choice
from gwsel.selection.coefficients import refit_table
from gwsel.selection.filters import chosen_count
from gwsel.selection.folds import relatives_summary
from gwsel.selection.record import Record
from gwsel.selection.stability import Selector, stability_selection
from gwsel.selection.task import Recipe
from gwsel.selection.tune import tune

log = logging.getLogger(__name__)


def checkpoint_folder(prefix: str) -> Path:
    return Path(f"{prefix}.checkpoint")


def fit_trait(
    job: Job,
    trait: int,
    prefix: str | None,
    lines: list[str],
    wait_for_all: Callable[[], None],
    alone: Resources | None = None,
    earlier: Earlier | None = None,
) -> FitResult:
    """With a `prefix`, the run resumes from its checkpoint and saves its result. `lines` is its log.

    On the resources `alone`, the trait shares no passes, and so the other traits of the run wait.
    An `earlier` fit of the same inputs takes the place of the search, and so there is no checkpoint.
    """
    solver, checkpoint = PathSolver(), None
    stopwatch = solver.stopwatch
    with stopwatch("QC"):
        cohort = job.study.cohort(trait)
    with stopwatch("marks"):
        marks = marks_of(job, cohort)
    if prefix is not None and earlier is None:
        checkpoint = Checkpoint(checkpoint_folder(prefix), _identify(job, trait, cohort, marks))
        if checkpoint.is_finished and Path(f"{prefix}.summary.json").exists():
            # Its files are among this run's outputs, so they must not count as its inputs.
            with keeping_ledger():
                saved = load(prefix)
            if saved.summary["genome_build"] == job.options.genotypes.genome_build:
                log.info("Finished by an earlier run")
                return saved
    with using(alone or granted()):
        if earlier is None:
            cohort, folds = prepare(job, cohort, stopwatch, checkpoint=checkpoint)
        else:
            cohort, folds = earlier.prepare(job, cohort, marks)
    record = Record(cohort) if earlier is None else earlier.record(cohort)
    if prefix is not None and cohort.n_pcs:
        check_writable(prefix, ["pcs.tsv"])
    wait_for_all()
    choice = tune(cohort, folds, job.recipe, solver=solver, checkpoint=checkpoint, record=record)
    wait_for_all()

    result = _describe(job.recipe, cohort, choice, record, stopwatch)
    with stopwatch("path"):
        path = record.close(choice, notes_of(job, cohort, choice, marks, record.pinned)).to_bytes()
    if earlier is not None:
        result.summary.update(earlier.amendments(cohort))
    result.summary["provenance"]["observed"] = observed_note(job, trait, cohort)
    if cohort.relatives is not None:
        result.summary["relatives"] = relatives_summary(cohort.relatives, folds)
    result.summary["work"] = {
        "passes": round(job.study.passes_made(), 1),
        **solver.work,
        **granted().work,
    }
    result.summary["seconds"] = {phase: round(seconds, 3) for phase, seconds in stopwatch.seconds.items()}
    for line in closing_lines(result.summary, result.loci):
        log.info("%s", line)
    result = replace(result, log=lines, path=path)
    if prefix is not None:
        log.info("Writing %s.*", prefix)
        result.save(prefix)
    if checkpoint is not None:
        checkpoint.finish()
    return result


def _describe(
    recipe: Recipe, cohort: Cohort, choice: Choice, record: Record, stopwatch: Stopwatch
) -> FitResult:
    """The chosen model's loci, credible sets, stability and tables."""
    options, seed = recipe.options, recipe.options.tuning.seed
    loci, found, plots = loci_of(cohort, choice, options, recipe.genes, stopwatch)
    with stopwatch("stability"):
        filters = replace(options.filters, screen_top=chosen_count(choice))
        # Only a lasso has an order of entry, so it stands in for ridge and the unpenalised methods.
        l1_ratio = choice.curve.l1_ratio if choice.curve.l1_ratio > 0 else 1.0
        penalty = Selector(l1_ratio, options.penalty.scale_power, recipe.factors_of(cohort), filters)
        stability = stability_selection(
            cohort, penalty, options.stability, seed, granted().budget.spare, record
        )
    with stopwatch("tables"):
        summary = {
            "format_version": FORMAT_VERSION,
            **summarise(cohort, choice, options),
            **found,
            "background": background_summary(cohort, loci.tested.background),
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
            pcs=pcs_table(cohort),
            loadings=cohort.loadings,
            background=background_table(cohort, loci.tested.background),
            observed=observed_table(cohort.trait, cohort.given_covariates.to_numpy(), cohort.weights),
            stability=None if stability is None else stability.table(cohort.variants),
            credible=loci.credible,
            pip=loci.pip,
            tables=further,
            plot_data=plots,
        )


def _identify(job: Job, trait: int, cohort: Cohort, marks: dict[str, Mark]) -> str:
    """All that the results depend on: inputs by their content, and settings other than threads and memory."""
    recipe, tuning = job.recipe, job.options.tuning
    settings = [
        (option, np.ravel(value).tolist())
        for name, group in vars(job.options).items()
        if name not in ("genotypes", "trait", "subsets", "resources", "batch")
        for option, value in vars(group).items()
        if option
        not in ("penalty_factors", "lambdas", "fold_file", "kinship", "genes", "groups", "variant_features")
    ]
    folds = (
        None if tuning.fold_file is None else given_folds(job.study, tuning.fold_file, cohort.source_samples)
    )
    sums = job.study.checksums
    held = vars(cohort) | vars(recipe) | {"matrix": cohort.matrix.checksums() if sums is None else sums}
    # These long tables are in the marks already.
    held |= {name: marks[name] for name in ("samples", "variants")}
    data = {
        name: value
        for name, value in held.items()
        if name not in ("inputs", "options", "lookahead", "knots", "spare", "surplus")
    }
    # Relatives and components are also found in samples that lack the trait.
    pool = job.study.pool(trait).kept
    return fingerprint([__version__, settings, data, folds, job.structure.listed, pool])
