"""`gwsel.assess` and `gwsel.compare`: how well methods will predict new samples."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.pipeline.fit import fit_trait
from gwsel.pipeline.job import Job, open_job, prepare, with_files
from gwsel.pipeline.memory import fit_need, lasso_bytes
from gwsel.results.assessment import Assessment
from gwsel.results.files import Prefix, check_writable, path_of
from gwsel.results.fit import SUFFIXES
from gwsel.runtime.budget import Need, Shape
from gwsel.runtime.ledger import will_read_options
from gwsel.runtime.log import hushed, transcribing
from gwsel.runtime.options.assess import AssessmentOptions
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.run import provenance, running
from gwsel.selection.assessment.schemes import Draw, check_draw, make_draws
from gwsel.selection.assessment.tables import Outcome, with_standing
from gwsel.selection.assessment.trials import LeftOut, RandomSignatures, Trial, is_solved_at_once, run_trials
from gwsel.selection.method import Recipe
from gwsel.selection.tune import check_family, check_options, check_size

log = logging.getLogger(__name__)


def assess(
    genotypes: Any,
    options: AssessmentOptions,
    methods: dict[str, FitOptions],
    out: Prefix | None,
    verbose: bool,
) -> Assessment:
    for method in methods.values():
        check_options(method)
        if method.gwas.sumstats is not None:
            raise InputError("assess takes no --sumstats; a fit with them reports its accuracy out of fold")
        if options.random_sets and (method.terms.dominance or method.terms.interactions):
            raise InputError(
                "--random-sets matches variants, so it cannot take --dominance or --interactions"
            )
    # Memory is planned for the most paths that any method has.
    ordered = sorted(methods.values(), key=lambda method: -len(method.penalty.l1_ratios))
    with running(verbose, ordered[0]) as lines, Assessment.reserve(out), ExitStack() as stack:
        for method in methods.values():
            will_read_options(method)
        if out is not None:
            check_writable(path_of(out, "final"), SUFFIXES if options.scheme == "split" else ())
        job = open_job(genotypes, ordered[0], need_of=partial(_need, ordered, options))
        job.study.require_one_trait("assess")
        stack.enter_context(connected(job.options.resources))
        jobs = {
            name: replace(job, recipe=with_files(replace(job.recipe, options=method), job.study))
            for name, method in methods.items()
        }
        result = _assess(jobs, options)
        if options.scheme == "split":
            result = _with_final_fit(result, jobs)
        for line in repr(result).splitlines():
            log.info("%s", line)
        result = replace(result, log=lines)
        if out is not None:
            log.info("Writing %s.*", path_of(out, "assess"))
            result.save(out)
    return result


def _need(methods: list[FitOptions], options: AssessmentOptions, shape: Shape, first: FitOptions) -> Need:
    """That of the neediest method, and the trials of all."""
    most = max(fit_need(shape, method).method for method in methods)
    if options.scheme == "loo" and any(method.method.method == "ols" for method in methods):
        most = max(most, LeftOut.memory(shape))
    # The last trial's model is still held while the next is made.
    trials = 200 * shape.n_samples * int(options.repeats) * (1 + len(methods)) + lasso_bytes(shape) // 2
    return fit_need(shape, first, trials, most)


def _assess(jobs: dict[str, Job], options: AssessmentOptions) -> Assessment:
    job = next(iter(jobs.values()))
    tuning, cohort = job.options.tuning, job.study.cohort()
    for each in jobs.values():
        check_family(each.options, cohort.trait.family)
        check_size(each.options, cohort)
    cohort, folds = prepare(job, cohort, needs_relatives=options.scheme == "loo")
    draws = make_draws(cohort.trait, options, tuning, cohort.relatives, folds)
    n_sets = int(options.random_sets)
    for draw in draws:
        if not all(is_solved_at_once(draw, each.options, cohort, n_sets > 0) for each in jobs.values()):
            check_draw(draw, cohort.trait)
    trials = {name: _try_method(name, cohort, draws, each.recipe, n_sets) for name, each in jobs.items()}

    outcome = Outcome(cohort, draws, trials)
    performance, random = outcome.performance(), outcome.random() if options.random_sets else None
    summary = {
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "scheme": options.scheme,
        "metric": outcome.metric,
        "methods": list(jobs),
        "n_samples": cohort.matrix.n_samples,
        "n_variants": cohort.matrix.n_variants,
        "n_tests": len(draws[0].tests),
        "repeats": len(draws),
        "random_sets": n_sets,
        "exclusions": cohort.exclusions,
        "provenance": provenance("assess", cohort.inputs) | {"seed": tuning.seed},
    }
    performance = performance if random is None else with_standing(performance, random)
    return Assessment(
        performance, outcome.pairs(), outcome.folds(), outcome.predictions(), random, summary=summary
    )


def _try_method(
    name: str, cohort: Cohort, draws: list[Draw], recipe: Recipe, n_sets: int
) -> list[list[Trial]]:
    seed, total = recipe.options.tuning.seed, sum(len(draw.tests) for draw in draws)
    signatures = RandomSignatures(cohort, recipe.factors_of(cohort), n_sets, seed) if n_sets else None
    repeats: list[list[Trial]] = []
    with hushed(but=log):
        for draw in draws:
            repeats.append([])
            for trial in run_trials(cohort, draw, recipe, signatures):
                repeats[-1].append(trial)
                done, size = sum(map(len, repeats)), f"{trial.chosen['N_SELECTED']:,.0f}"
                if total <= 100 or done % (total // 50) == 0:
                    extra = {"progress": (done, total)}
                    log.info("%s, test %d of %d: %s selected", name, done, total, size, extra=extra)
    if n_sets and any(trial.products is None for trials in repeats for trial in trials):
        log.info("%s keeps over half of the variants, so no random set differs much from its own", name)
    return repeats


def _with_final_fit(result: Assessment, jobs: dict[str, Job]) -> Assessment:
    """The validation set picks the method, so that its loss on the test set stays unbiased."""
    best = str(result.performance.set_index("METHOD").TUNING_LOSS.idxmin())
    log.info("%s is best on the validation set. Fitting it on all samples", best)
    with transcribing("[final] "):
        final = fit_trait(jobs[best], 0, None)
    return replace(result, final=final, summary=result.summary | {"final_method": best})
