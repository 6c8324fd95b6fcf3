"""The fit of one trait, from its cohort to its result."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gwsel import __version__
from gwsel.api.job import Job, given_folds
from gwsel.api.result import FORMAT_VERSION, FitResult, load
from gwsel.api.run import provenance
from gwsel.cohort.load import Analysis
from gwsel.loci.find import find_loci
from gwsel.report import tables
from gwsel.report.summary import closing_lines, summarise
from gwsel.selection.checkpoint import Checkpoint, fingerprint
from gwsel.selection.choice import choose
from gwsel.selection.curve import Validation
from gwsel.selection.folds import Folds, check_folds, random_folds
from gwsel.selection.lasso import run_searches, start_searches
from gwsel.solvers.path import Tracer
from gwsel.solvers.problem import make_trainings

log = logging.getLogger(__name__)


def checkpoint_folder(prefix: str) -> Path:
    return Path(f"{prefix}.checkpoint")


def fit_trait(
    job: Job, trait: int, prefix: str | None, lines: list[str], wait_for_all: Callable[[], None]
) -> FitResult:
    """With a `prefix`, the run resumes from its checkpoint and saves its result. `lines` is its log."""
    options, tracer = job.options, Tracer()
    tuning, stopwatch = options.tuning, tracer.stopwatch
    with stopwatch("reading and QC"):
        analysis = job.study.analyse(trait)
    cohort = analysis.cohort
    factors = np.ones(len(cohort.variants)) if job.factors is None else job.factors[analysis.variants]
    if tuning.fold_file is None:
        folds = random_folds(cohort.trait, tuning.folds, tuning.seed)
    else:
        folds = given_folds(job.study, tuning.fold_file, analysis.samples)
    check_folds(folds, cohort.trait)

    checkpoint = None
    if prefix is not None:
        checkpoint = Checkpoint(checkpoint_folder(prefix), _identify(job, analysis, folds, factors))
        if checkpoint.is_finished and Path(f"{prefix}.summary.json").exists():
            log.info("Finished by an earlier run")
            return load(prefix)

    with stopwatch("fold moments"):
        validation = Validation(
            folds, make_trainings(cohort, folds.masks(len(cohort.samples))), cohort.weights
        )
        searches = start_searches(validation, factors, job.lambdas, options.penalty, options.grid)
    run_searches(searches, tracer, job.budget.lookahead, checkpoint)
    choice = choose(searches, tuning.select, tracer)
    del searches
    wait_for_all()
    with stopwatch("loci"):
        loci = find_loci(cohort, choice, options.loci, job.genes)
    with stopwatch("tables"):
        summary = (
            {"format_version": FORMAT_VERSION} | summarise(cohort, choice, options) | {"loci": loci.summary}
        )
        result = FitResult(
            weights=tables.weights_table(cohort, choice),
            fixed=tables.fixed_table(cohort, choice),
            cv=tables.cv_table(choice),
            loci=loci.table,
            oof=tables.oof_table(cohort, choice),
            members=loci.members,
            summary=summary,
            log=lines,
        )
    summary["work"] = {"passes": round(job.study.passes_made(), 1), **tracer.work}
    summary["seconds"] = {phase: round(seconds, 3) for phase, seconds in stopwatch.seconds.items()}
    summary["provenance"] = provenance("fit", cohort.inputs) | {"seed": tuning.seed}
    for line in closing_lines(summary, loci.table):
        log.info("%s", line)
    if prefix is not None and checkpoint is not None:
        log.info("Writing %s.*", prefix)
        result.save(prefix)
        checkpoint.finish()
    return result


def _identify(job: Job, analysis: Analysis, folds: Folds, factors: np.ndarray) -> str:
    """All that the models depend on. Threads and memory are left out, so that a run may resume with others."""
    cohort, options = analysis.cohort, job.options
    settings = [
        value
        for name, group in vars(options).items()
        if name not in ("resources", "batch")
        for value in vars(group).values()
        if isinstance(value, str | int | float | None)
    ]
    data = [
        analysis.samples,
        analysis.variants,
        cohort.matrix.means,
        cohort.covariates.to_numpy(),
        cohort.weights,
    ]
    given = [*vars(cohort.trait).values(), *folds.held_out, factors, job.lambdas, options.penalty.l1_ratios]
    return fingerprint([__version__, *settings, *data, *given, cohort.matrix.checksums()])
