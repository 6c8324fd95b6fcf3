"""A fit's own test of every variant, and the loci of its model."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.kinship import spans_a_genome
from gwsel.association.mixed import fit_background, sample_background
from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import ADDITIVE, DOMINANCE
from gwsel.io.genes import Genes
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import Linkage
from gwsel.loci.find import Loci, find_loci
from gwsel.loci.tested import Tested
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import Estimate
from gwsel.results.loci import loci_summary, with_model
from gwsel.results.plot_data import plot_data
from gwsel.runtime.log import Stopwatch
from gwsel.runtime.options.fit import FitOptions
from gwsel.selection.choice import Choice
from gwsel.stats import median_inflation

log = logging.getLogger(__name__)


def loci_of(
    cohort: Cohort,
    wide: Cohort,
    choice: Choice,
    options: FitOptions,
    genes: Genes | None,
    stopwatch: Stopwatch,
) -> tuple[Loci, dict[str, Any], dict[str, Any], dict[str, pd.DataFrame]]:
    """The loci of the selected variants, their entries of the summary, the plots' data, and the kinship's tables.

    If the `cohort` is a region of a `wide` one, its models know nothing of the genome, so the background is a scan's.
    """
    with stopwatch("loci"):
        choice, genome = additive_view(cohort, choice), Genome.of(cohort.variants)
        models = [(each.variants, each.beta) for each in choice.step.estimates[:-1]]
        if wide is cohort:
            model = fit_background(cohort, genome, choice.validation, models, options.tuning.seed)
        else:
            model = sample_background(wide, options.tuning.seed, cohort)
        (beta, _, log_p), z = model.background.test_with_plain(cohort.matrix, model.blocks)
        tests = beta, np.abs(log_p) / np.log(10), model.background, model.blocks
        tested = Tested(cohort.variants, cohort.matrix, *tests, Linkage.of(cohort.matrix, genome))
        plain = z if len(z) and spans_a_genome(genome, np.flatnonzero(~np.isnan(log_p))) else None
    estimate, fdr = choice.solution.estimate(), options.loci.fdr
    loci = find_loci(tested, estimate.variants, fdr, options.fine_mapping.level, stopwatch=stopwatch)
    with stopwatch("tables"):
        loci = _with_fit(loci, cohort, estimate, genes)
        further = _inflation(tested.z, plain) | model.background.covariance_summary()
        summary = loci_summary(loci, fdr, _method(tested), **further)
        kinship = model.kinship.tables(wide) if model.kinship else {}
        return loci, summary, plot_data(cohort, choice, loci, plain, genes), kinship


def _with_fit(loci: Loci, cohort: Cohort, estimate: Estimate, genes: Genes | None) -> Loci:
    plain = loci.tested.background.bare()
    blocks = plain.blocks_of(cohort.chromosome_set.names(loci.table.CHROM))
    beta = pd.Series(estimate.beta * cohort.per_copy(estimate.variants), estimate.variants)
    return with_model(
        loci, plain.test(cohort.matrix.take(loci.leads), blocks)[2], beta, cohort.chromosome_set, genes
    )


def _method(tested: Tested) -> str:
    scores = "the other chromosomes' out-of-fold scores, " * (len(np.unique(tested.blocks)) > 1)
    kinship = "a linear mixed model of kinship, " * (tested.background.covariance is not None)
    return (
        f"each lead variant is tested given the covariates, {scores}{kinship}and the stronger signals on its "
        "chromosome, with saddlepoint tails"
    )


def _inflation(z: np.ndarray, plain_z: np.ndarray | None) -> dict[str, float | None]:
    """λ_GC of the calibrated test and of the plain one. It describes them, and corrects nothing."""
    if plain_z is None:
        return {"inflation": None, "plain_inflation": None}
    inflation, plain = median_inflation(z), median_inflation(plain_z)
    log.info("Genomic inflation: %.3f in the calibrated test, and %.3f in the plain one", inflation, plain)
    return {"inflation": inflation, "plain_inflation": plain}


@dataclass(frozen=True)
class _View(Choice):
    whole: Choice = field(kw_only=True)

    @cached_property
    def held_out_scores(self) -> list[np.ndarray]:
        return self.whole.held_out_scores


def additive_view(cohort: Cohort, choice: Choice) -> Choice:
    """The choice with effects on the cohort's own variants, and a full fit that has the family of the tests.

    A dominance term counts by its average effect of one copy, and a pair not at all. Scores stay the whole model's.
    """
    training, steps, solution = choice.full, choice.curve.steps, choice.solution
    if (family := training.family.likelihood()) is not training.family:
        training = replace(
            training, family=family, fixed=FixedEffects(cohort.covariates.to_numpy(float), family)
        )
    if (terms := training.matrix.terms) is not None:
        own, homes = terms.kinds == ADDITIVE, terms.parents[:, 0]
        slopes = own + (terms.kinds == DOMINANCE) * (1 - cohort.matrix.means[homes])

        def project(estimate: Estimate) -> Estimate:
            variants, places = np.unique(homes[estimate.variants], return_inverse=True)
            beta = np.bincount(places, estimate.beta * slopes[estimate.variants], len(variants)).astype(float)
            return Estimate(variants[beta != 0], beta[beta != 0], estimate.gamma)

        training = replace(
            training, matrix=cohort.matrix, deviations=training.deviations[own], norms=training.norms[own]
        )
        steps = [replace(step, estimates=list(map(project, step.estimates))) for step in steps]
        final = project(solution.estimate())
        solution = replace(solution, variants=final.variants, beta=final.beta)
    validation = replace(choice.validation, trainings=[*choice.validation.trainings[:-1], training])
    curve = replace(choice.curve, validation=validation, steps=steps)
    return _View(choice.curves, curve, choice.index, solution, choice.outputs, whole=choice)
