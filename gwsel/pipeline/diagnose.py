"""`gwsel.diagnose`: why the lasso or the elastic net behaves as it does on one cohort."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.models.problem import Problem
from gwsel.models.regression import refit_bytes
from gwsel.pipeline.job import Job, open_job, prepare
from gwsel.pipeline.memory import fit_need, trait_bytes
from gwsel.results.diagnostics import Diagnostics
from gwsel.results.files import Prefix, path_of
from gwsel.results.saved import FORMAT_VERSION
from gwsel.runtime.budget import Need, Shape
from gwsel.runtime.options.base import parse_options, require
from gwsel.runtime.options.diagnose import DiagnoseOptions, DiagnosticOptions
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.run import provenance, running
from gwsel.selection.choice import Choice
from gwsel.selection.diagnostics import (
    LEAST_VIOLATION,
    MOST_DENSE,
    Simulation,
    bias_variance,
    irrepresentability,
    path_table,
    read_support,
)
from gwsel.selection.tune import tune

log = logging.getLogger(__name__)


def diagnose(genotypes: Any, options: DiagnoseOptions, out: Prefix | None, verbose: bool) -> Diagnostics:
    require(options.penalty.penalty == "lasso", "penalty", options.penalty.penalty, "lasso for diagnose")
    shared = {name: group for name, group in vars(options).items() if group is not options.diagnostics}
    of_fit = replace(parse_options(FitOptions, {}), **shared)
    with running(verbose, options) as lines, Diagnostics.reserve(out), ExitStack() as stack:
        job = open_job(genotypes, of_fit, need_of=_need)
        job.study.require_one_trait("diagnose")
        stack.enter_context(connected(options.resources))
        result = replace(_examine(job, options.diagnostics), log=lines)
        for line in result.findings():
            log.info("%s", line)
        if out is not None:
            log.info("Writing %s.*", path_of(out, "diagnose"))
            result.save(out)
    return result


def _need(shape: Shape, options: FitOptions) -> Need:
    """Beside the fit: the paths of the simulated traits, a dense Hessian, and a table of all variants."""
    need = fit_need(shape, options)
    hessian = refit_bytes(min(shape.most_selected, MOST_DENSE), shape.n_samples)
    return replace(need, work=need.work + trait_bytes(shape) + hessian + 400 * shape.n_variants)


def _examine(job: Job, own: DiagnosticOptions) -> Diagnostics:
    options, seed, cohort = job.options, job.options.tuning.seed, job.study.cohort(0)
    support = None if own.support is None else read_support(own.support, cohort.variants)
    cohort, folds = prepare(job, cohort)
    choice = tune(cohort, folds, job.recipe)
    problem = Problem(
        choice.full, choice.curve.l1_ratio, options.penalty.scale_power, job.recipe.factors_of(cohort)
    )
    path = path_table(choice.curve, problem, seed)
    chosen = path.iloc[choice.index].rename(str.lower).dropna().to_dict()
    summary = {
        "format_version": FORMAT_VERSION,
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "l1_ratio": problem.l1_ratio,
        **chosen,
        "n_selected": choice.step.size,
        "provenance": provenance("diagnose", cohort.inputs) | {"seed": seed},
    }
    tables = {}
    if (support := support or _support_of(choice)) is not None:
        try:
            condition = _condition(cohort, replace(problem, l1_ratio=1.0), *support)
            tables["irrepresentable"], summary["irrepresentable"] = condition
        except InputError:
            if own.support is not None:
                raise
            log.info(
                "The model's variants are linearly dependent, so give --support for the irrepresentable condition"
            )
    if own.replicates and problem.l1_ratio:
        simulation = Simulation.of(cohort, choice.full.deviations, own, seed)
        first_fold = replace(problem, training=choice.validation.trainings[0])
        table = bias_variance(cohort, first_fold, folds.held_out[0], simulation, own.replicates)
        best = table.loc[table["TOTAL"].idxmin()].rename(str.lower).to_dict()
        summary["bias_variance"] = {"replicates": own.replicates, "heritability": own.heritability} | best
        tables["bias_variance"] = table
    return Diagnostics(path, **tables, summary=summary)


def _support_of(choice: Choice) -> tuple[np.ndarray, np.ndarray] | None:
    estimate = choice.solution.estimate()
    if not choice.curve.l1_ratio or not len(estimate.variants):
        return None
    return estimate.variants, np.sign(estimate.beta)


def _condition(
    cohort: Cohort, problem: Problem, support: np.ndarray, signs: np.ndarray | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    values = irrepresentability(problem, support, signs)
    violates, inside = values >= LEAST_VIOLATION, np.isin(np.arange(len(values)), support)
    table = cohort.variants[["CHROM", "POS", "ID"]].assign(
        IN_SUPPORT=inside.astype(int), VALUE=values, VIOLATES=violates.astype(int)
    )
    largest = float(np.nan_to_num(values).max())
    return table, {"n_support": len(support), "largest": largest, "n_violating": int(violates.sum())}
