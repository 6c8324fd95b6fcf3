"""`gwsel.fit`: one run, from files to the chosen model."""

import logging
from typing import Any

import numpy as np

from gwsel import __version__
from gwsel.api.result import FORMAT_VERSION, FitResult
from gwsel.api.run import provenance, running
from gwsel.cohort.load import open_study
from gwsel.cohort.model import Cohort
from gwsel.io.sample_tables import read_folds
from gwsel.io.variant_tables import read_lambdas, read_penalty_factors
from gwsel.kernels.isa import ISA
from gwsel.options.base import parse_options
from gwsel.options.fit import FitOptions
from gwsel.report import tables
from gwsel.report.files import Prefix, check_writable
from gwsel.resources import Resources
from gwsel.selection.choice import Choice, choose
from gwsel.selection.curve import Validation
from gwsel.selection.folds import Folds, check_folds, random_folds
from gwsel.selection.lasso import run_searches, start_searches
from gwsel.selection.metrics import out_of_fold_performance
from gwsel.solvers.path import Tracer
from gwsel.solvers.problem import make_trainings

log = logging.getLogger(__name__)


def fit(
    genotypes: Any = None,
    pheno: Any = None,
    *,
    out: Prefix | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> FitResult:
    """Fit the cross-validated lasso or elastic net over all variants."""
    options = parse_options(FitOptions, keywords | {"pheno": pheno})
    resources, tracer, tuning = Resources.allotted(options.resources), Tracer(), options.tuning
    with running(verbose) as lines:
        if out is not None:
            check_writable(out)
        log.info("gwsel %s, %d threads, %s kernels", __version__, resources.threads, ISA.name)
        with tracer.stopwatch("reading"):
            lambdas = None if options.grid.lambdas is None else read_lambdas(options.grid.lambdas)
            study = open_study(genotypes, options.genotypes, options.trait, options.subsets, resources)
            analysis = study.analyse()
        cohort = analysis.cohort
        factors = np.ones(cohort.matrix.n_variants)
        if options.penalty.penalty_factors is not None:
            factors = read_penalty_factors(options.penalty.penalty_factors, study.source.variants)[
                analysis.variants
            ]
        if tuning.fold_file is None:
            folds = random_folds(cohort.trait, tuning.folds, tuning.seed)
        else:
            folds = Folds.of(*read_folds(tuning.fold_file, study.source.samples, analysis.samples))
        check_folds(folds, cohort.trait)
        with tracer.stopwatch("fold moments"):
            validation = Validation(
                folds, make_trainings(cohort, folds.masks(len(cohort.samples))), cohort.weights
            )
            searches = start_searches(validation, factors, lambdas, options.penalty, options.grid)
        run_searches(searches, tracer)
        choice = choose(searches, tuning.select, tracer)
        result = FitResult(
            tables.weights_table(cohort, choice),
            tables.fixed_table(cohort, choice),
            tables.cv_table(choice),
            tables.weights_table(cohort, choice),
            tables.oof_table(cohort, choice),
            _summary(cohort, choice, options, tracer),
            lines,
        )
        if out is not None:
            result.save(out)
    return result


def _summary(cohort: Cohort, choice: Choice, options: FitOptions, tracer: Tracer) -> dict[str, Any]:
    loss, error = choice.curve.losses()
    return {
        "format_version": FORMAT_VERSION,
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "lambda": float(choice.step.lam),
        "l1_ratio": choice.curve.l1_ratio,
        "scale_power": options.penalty.scale_power,
        "n_samples": cohort.matrix.n_samples,
        "n_variants": cohort.matrix.n_variants,
        "n_selected": int(np.count_nonzero(choice.solution.beta)),
        "cv_loss": float(loss[choice.index]),
        "cv_se": float(error[choice.index]),
        "max_kkt_violation": float(choice.solution.violation),
        "n_folds": len(choice.validation.folds),
        "select": options.tuning.select,
        "lambda_min": float(choice.curve.steps[choice.curve.choose("min")].lam),
        "lambda_1se": float(choice.curve.steps[choice.curve.choose("1se")].lam),
        "screen_top": options.penalty.screen_top,
        "out_of_fold": out_of_fold_performance(choice),
        "exclusions": cohort.exclusions,
        "work": dict(tracer.work),
        "seconds": {phase: round(seconds, 3) for phase, seconds in tracer.stopwatch.seconds.items()},
        "provenance": provenance("fit", cohort.inputs) | {"seed": options.tuning.seed},
    }
