"""The fit of one trait, from its cohort to its result."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gwsel import __version__
from gwsel.cohort.model import Cohort
from gwsel.filters import chosen_count
from gwsel.loci.additive import additive_view
from gwsel.loci.find import find_loci
from gwsel.methods.limits import check_size
from gwsel.methods.stability import Penalty, stability_selection
from gwsel.methods.tune import tune
from gwsel.options.fit import FitOptions
from gwsel.pipeline.job import Job, given_folds
from gwsel.results import tables
from gwsel.results.fit import FORMAT_VERSION, FitResult, load
from gwsel.results.plot_data import plot_data
from gwsel.results.summary import closing_lines, summarise
from gwsel.runtime.log import provenance
from gwsel.runtime.timing import Stopwatch
from gwsel.solvers.path import PathSolver
from gwsel.structure.pcs import add_pcs, pcs_table
from gwsel.structure.relatives import Relatives, find_relatives
from gwsel.tuning.checkpoint import Checkpoint, fingerprint
from gwsel.tuning.choice import Choice
from gwsel.tuning.folds import Folds, check_folds, random_folds, relatives_summary
from gwsel.tuning.search import Recipe, Run

log = logging.getLogger(__name__)


def checkpoint_folder(prefix: str) -> Path:
    return Path(f"{prefix}.checkpoint")


def fit_trait(
    job: Job, trait: int, prefix: str | None, lines: list[str], wait_for_all: Callable[[], None]
) -> FitResult:
    """With a `prefix`, the run resumes from its checkpoint and saves its result. `lines` is its log."""
    options, solver = job.options, PathSolver()
    tuning, stopwatch = options.tuning, solver.stopwatch
    with stopwatch("QC"):
        cohort = job.study.cohort(trait)
    check_variant_count(options, cohort)
    factors = penalty_factors(job, cohort)
    with stopwatch("relatives"):
        relatives, folds = make_folds(job, cohort)
    checkpoint = None
    if prefix is not None:
        checkpoint = Checkpoint(checkpoint_folder(prefix), _identify(job, cohort, folds, factors))
        if checkpoint.is_finished and Path(f"{prefix}.summary.json").exists():
            log.info("Finished by an earlier run")
            return load(prefix)

    with stopwatch("principal components"):
        cohort = add_pcs(cohort, options.structure.pcs, tuning.seed)
    wait_for_all()
    run = Run(solver, job.budget.lookahead, checkpoint, job.spare)
    choice = tune(cohort, folds, Recipe(options, factors, job.lambdas), run=run)
    wait_for_all()

    result = _describe(job, cohort, choice, factors, relatives, stopwatch)
    if relatives is not None:
        result.summary["relatives"] = relatives_summary(relatives, folds)
    result.summary["work"] = {
        "passes": round(job.study.passes_made(), 1),
        **solver.work,
        **job.study.resources.work,
    }
    result.summary["seconds"] = {phase: round(seconds, 3) for phase, seconds in stopwatch.seconds.items()}
    for line in closing_lines(result.summary, result.loci):
        log.info("%s", line)
    result = replace(result, log=lines)
    if prefix is not None and checkpoint is not None:
        log.info("Writing %s.*", prefix)
        result.save(prefix)
        checkpoint.finish()
    return result


def penalty_factors(job: Job, cohort: Cohort) -> np.ndarray:
    """(p,), of the analysed variants."""
    return (
        np.ones(len(cohort.source_variants)) if job.factors is None else job.factors[cohort.source_variants]
    )


def check_variant_count(options: FitOptions, cohort: Cohort) -> None:
    if options.filters.filter is None:
        check_size(options.method.method, len(cohort.source_variants), len(cohort.source_samples))


def make_folds(job: Job, cohort: Cohort) -> tuple[Relatives | None, Folds]:
    tuning = job.options.tuning
    relatives = None if job.relatives is None else job.relatives.among(cohort.source_samples)
    if tuning.fold_file is None:
        if relatives is None:
            relatives = find_relatives(cohort, job.options.structure, tuning.seed)
        folds = random_folds(cohort.trait, tuning.folds, tuning.seed, relatives)
    else:
        folds = given_folds(job.study, tuning.fold_file, cohort.source_samples)
    check_folds(folds, cohort.trait)
    return relatives, folds


def _describe(
    job: Job,
    cohort: Cohort,
    choice: Choice,
    factors: np.ndarray,
    relatives: Relatives | None,
    stopwatch: Stopwatch,
) -> FitResult:
    """The chosen model's loci, stability and tables."""
    options, seed = job.options, job.options.tuning.seed
    with stopwatch("loci"):
        additive = additive_view(cohort, choice)
        loci = find_loci(cohort, additive, options.loci, job.genes)
    with stopwatch("stability"):
        filters = replace(options.filters, screen_top=chosen_count(choice))
        # Only a lasso has an order of entry, so it stands in for ridge and the unpenalised methods.
        l1_ratio = choice.curve.l1_ratio if choice.curve.l1_ratio > 0 else 1.0
        penalty = Penalty(l1_ratio, options.penalty.scale_power, factors, filters)
        stability = stability_selection(cohort, penalty, options.stability, seed, relatives)
    with stopwatch("tables"):
        summary = {
            "format_version": FORMAT_VERSION,
            **summarise(cohort, choice, options),
            "loci": loci.summary,
        }
        if stability is not None:
            loci.table["STABILITY"] = stability.locus_frequencies(loci.assignment, len(loci.table))
            summary["stability"] = stability.summary(loci.assignment)
        further = tables.refit_tables(cohort, choice, options, job.spare)
        if further:
            summary["p_values_after_selection"] = bool(further["coefficients"].AFTER_SELECTION.any())
        return FitResult(
            weights=tables.weights_table(cohort, choice),
            fixed=tables.fixed_table(cohort, choice),
            cv=tables.cv_table(choice),
            loci=loci.table,
            members=loci.members,
            oof=tables.oof_table(cohort, choice),
            summary=summary | {"provenance": provenance("fit", cohort.inputs) | {"seed": seed}},
            pcs=pcs_table(cohort, options.structure.pcs),
            stability=None if stability is None else stability.table(cohort.variants),
            tables=further,
            plot_data=plot_data(cohort, additive, loci),
        )


def _identify(job: Job, cohort: Cohort, folds: Folds, factors: np.ndarray) -> str:
    """All that the results depend on: inputs by their content, and settings other than threads and memory."""
    options = job.options
    settings = [
        np.ravel(value).tolist()
        for name, group in vars(options).items()
        if name not in ("genotypes", "trait", "subsets", "resources", "batch")
        for option, value in vars(group).items()
        if option not in ("penalty_factors", "lambdas", "fold_file", "kinship")
    ]
    data = [
        cohort.source_samples,
        cohort.source_variants,
        cohort.matrix.checksums(),
        cohort.covariates.to_numpy(),
        cohort.weights,
    ]
    given = [*vars(cohort.trait).values(), *folds.held_out, factors, job.lambdas]
    return fingerprint([__version__, *settings, *data, *given])
