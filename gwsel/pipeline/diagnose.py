"""`gwsel.diagnose`: why the lasso or the elastic net behaves as it does on one cohort."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cluster.connect import connected
from gwsel.cohort.model import Cohort
from gwsel.diagnostics.bias_variance import Simulation, bias_variance
from gwsel.diagnostics.complexity import path_table
from gwsel.diagnostics.gram import MOST_DENSE
from gwsel.diagnostics.irrepresentable import LEAST_VIOLATION, irrepresentability
from gwsel.diagnostics.support import read_support
from gwsel.errors import InputError
from gwsel.options.base import parse_options, require
from gwsel.options.diagnose import DiagnoseOptions, DiagnosticOptions
from gwsel.options.fit import FitOptions
from gwsel.pipeline.job import Job, open_job
from gwsel.pipeline.prepare import prepare
from gwsel.report import diagnostic_plots as plots
from gwsel.report import page
from gwsel.report.figure import Figure
from gwsel.results.files import Prefix, check_writable, path_of, reserved, write_files
from gwsel.results.fit import FORMAT_VERSION, drawn
from gwsel.results.scan_table import scan_text
from gwsel.runtime.budget import Shape
from gwsel.runtime.run import provenance, running
from gwsel.selection.tune import tune
from gwsel.solvers.problem import Problem
from gwsel.solvers.regression import refit_bytes
from gwsel.tuning.choice import Choice

log = logging.getLogger(__name__)

_SUFFIXES = ("path.tsv", "irrepresentable.tsv", "bias_variance.tsv", "report.html", "log", "summary.json")


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The tables and the summary of `gwsel.diagnose`, as in the files that `save` writes."""

    path: pd.DataFrame
    summary: dict[str, Any]
    irrepresentable: pd.DataFrame | None = None
    bias_variance: pd.DataFrame | None = None
    log: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "<Diagnostics of {trait}: {n_selected} variants at λ = {lambda:.4g}>".format_map(self.summary)

    def _repr_html_(self) -> str:
        return page.fragment(self._parts())

    def _parts(self) -> list[str]:
        along = {"CV_LOSS": self.plot_errors, "DF": self.plot_freedom, "SHRINKAGE": self.plot_shrinkage}
        figures = [plot() for column, plot in along.items() if self.path[column].notna().any()]
        figures += [] if self.bias_variance is None else [self.plot_bias_variance()]
        figures += [] if self.irrepresentable is None else [self.plot_irrepresentable()]
        title = f"Diagnostics of {self.summary['trait']}"
        return [page.heading(title, " ".join(_findings(self.summary))), page.gallery(*figures)]

    def save(self, prefix: Prefix) -> None:
        """Write PREFIX.diagnose.path.tsv and the other files. A fit's files there stay as they are."""
        contents: dict[str, Any] = {
            "path.tsv": self.path,
            "irrepresentable.tsv": None if self.irrepresentable is None else scan_text(self.irrepresentable),
            "bias_variance.tsv": self.bias_variance,
            "report.html": page.document(f"{self.summary['trait']} · gwsel diagnose", self._parts()),
            "log": self.log,
            "summary.json": self.summary,
        }
        write_files(path_of(prefix, "diagnose"), contents)

    def plot_freedom(self) -> Figure:
        """The degrees of freedom along the path."""
        return plots.freedom_figure(self.path, self.summary)

    def plot_shrinkage(self) -> Figure:
        """How much of the effects the penalty takes, along the path."""
        return plots.shrinkage_figure(self.path, self.summary)

    def plot_errors(self) -> Figure:
        """The training loss beside the held-out loss."""
        return plots.errors_figure(self.path, self.summary)

    def plot_irrepresentable(self) -> Figure:
        """Each variant's value in the irrepresentable condition."""
        table = drawn(self.irrepresentable, "support for the irrepresentable condition")
        return plots.irrepresentable_figure(table, self.summary)

    def plot_bias_variance(self) -> Figure:
        """Bias, variance and noise along the path."""
        return plots.bias_variance_figure(drawn(self.bias_variance, "simulated traits"), self.summary)


def diagnose(
    genotypes: Any = None,
    pheno: Any = None,
    *,
    out: Prefix | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> Diagnostics:
    """Cross-validate one trait as `fit` does, and examine the path. The keywords are the command's flags."""
    keywords |= {"pheno": pheno}
    given = parse_options(DiagnoseOptions, keywords)
    own = given.diagnostics
    options = parse_options(FitOptions, {name: keywords[name] for name in keywords.keys() - vars(own)})
    require(options.penalty.penalty == "lasso", "penalty", options.penalty.penalty, "lasso for diagnose")
    with running(verbose, given) as lines, ExitStack() as stack:
        if out is not None:
            check_writable(out)
            stack.enter_context(reserved(path_of(out, "diagnose"), _SUFFIXES))
        job = open_job(genotypes, options, further_bytes=_held)
        if job.has_several_traits:
            raise InputError(f"diagnose takes one trait, but --pheno-name gives {len(job.study.traits)}")
        stack.enter_context(connected(options.resources))
        result = replace(_examine(job, own), log=lines)
        for line in _findings(result.summary):
            log.info("%s", line)
        if out is not None:
            log.info("Writing %s.*", path_of(out, "diagnose"))
            result.save(out)
    return result


def _held(shape: Shape) -> int:
    """Beside the fit: the paths of the simulated traits, a dense Hessian, and a table of all variants."""
    return (
        shape.trait_bytes(1)
        + refit_bytes(min(shape.most_selected, MOST_DENSE), shape.n_samples)
        + 400 * shape.n_variants
    )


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
    return Diagnostics(path, summary, tables.get("irrepresentable"), tables.get("bias_variance"))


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


def _findings(summary: dict[str, Any]) -> list[str]:
    freedom = " and {df:,.1f} degrees of freedom" * ("df" in summary)
    model = "At λ = {lambda:.4g} the model has {n_selected:,} variants" + freedom
    lines = [
        (model + ". Its loss is {training_loss:.4g} in training and {cv_loss:.4g} held out.").format_map(
            summary
        )
    ]
    if not summary["l1_ratio"]:
        lines.append(
            "Shrinkage, bias and variance are computed for the lasso and the elastic net, not for ridge."
        )
    if condition := summary.get("irrepresentable"):
        verdict = "fails at {n_violating:,} other variants" if condition["n_violating"] else "holds"
        text = (
            "For {n_support:,} variants the irrepresentable condition "
            + verdict
            + "; the most is {largest:.3f}."
        )
        lines.append(text.format_map(condition))
    if parts := summary.get("bias_variance"):
        lines.append(
            "On simulated traits the least error is {total:.3f}: noise {noise:.3f}, bias² {bias_squared:.3f} "
            "and variance {variance:.3f}.".format_map(parts)
        )
    return lines
