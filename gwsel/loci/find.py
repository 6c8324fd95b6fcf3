"""From a fitted model to its loci, and to which of them are real."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.marginal import plain_deviates
from gwsel.association.mixed.model import MixedModel, fit_background, spans_a_genome
from gwsel.cohort.model import Cohort
from gwsel.io.genes import Genes
from gwsel.ld.genome import Genome
from gwsel.ld.linkage import Linkage
from gwsel.loci.error_control import passing_deviate
from gwsel.loci.genes import gene_columns
from gwsel.loci.grouping import Shortlist, choose_leads
from gwsel.loci.members import assign_variants
from gwsel.loci.signals import Scan, find_signals
from gwsel.loci.tables import Discoveries, loci_tables
from gwsel.models.problem import Training
from gwsel.runtime.options.loci import LociOptions
from gwsel.selection.choice import Choice
from gwsel.stats import median_inflation, normal_deviate, normal_neg_log10_p

log = logging.getLogger(__name__)

# Signals are those at this false discovery rate, so that a stricter `--fdr` only moves the line.
_USUAL_FDR = 0.05


@dataclass(frozen=True)
class Loci:
    """table:     one row a locus, strongest first; LOCUS numbers them from 1.
    members:      one row for each selected variant of a locus, and for each LD proxy, by position in the cohort.
    associations: NEG_LOG10_P of the calibrated genome-wide test, one row for each of the cohort's variants.
    assignment:   (p,) each variant's row in `table`, or -1.
    summary:      counts, inflation and method, ready for JSON.
    model:        the background of that test.
    plain:        the deviates of the plain test, of evenly spaced variants, if they span a genome.
    """

    table: pd.DataFrame
    members: pd.DataFrame
    associations: pd.DataFrame
    assignment: np.ndarray
    summary: dict[str, Any]
    model: MixedModel
    plain: np.ndarray | None


def find_loci(
    cohort: Cohort, choice: Choice, options: LociOptions, genes: Genes | None, seed: int = 0
) -> Loci:
    """Group the selected variants into loci, and control the false discovery rate over those."""
    genome, estimate = Genome.of(cohort.variants), choice.solution.estimate()
    models = [(each.variants, each.beta) for each in choice.step.estimates[:-1]]
    model = fit_background(cohort, genome, choice.validation, models, seed)
    beta, _, log_p = model.background.test(cohort.matrix, model.blocks)
    scan = Scan(model, beta, np.copysign(normal_deviate(log_p), beta))
    discoveries = _discover(choice.full, genome, scan, estimate.variants, options.fdr)
    table, members = loci_tables(cohort, genome, estimate, discoveries)
    if genes is not None:
        table = table.join(gene_columns(genes, table, cohort.variants["CHROM"], cohort.chromosome_set))
    tested = np.flatnonzero(~np.isnan(scan.z))
    plain = plain_deviates(cohort, tested) if spans_a_genome(genome, tested) else None
    return Loci(
        table,
        members,
        pd.DataFrame({"NEG_LOG10_P": np.abs(log_p) / np.log(10)}),
        assign_variants(genome, members.index.to_numpy(), members["LOCUS"].to_numpy() - 1),
        _summary(table, scan, discoveries) | _inflation(scan.z, plain) | model.summary(),
        model,
        plain,
    )


def _discover(
    training: Training, genome: Genome, scan: Scan, selected: np.ndarray, fdr: float
) -> Discoveries:
    n_tests, linkage = int(np.count_nonzero(~np.isnan(scan.z))), Linkage.of(training.matrix, genome)
    if not len(selected):
        return Discoveries(selected, selected, [], selected, linkage.reach, n_tests, fdr)
    shortlist = Shortlist.of(selected, genome, scan.model.blocks, scan.z)
    training.matrix.hold(np.concatenate(shortlist.candidates))
    # No locus can pass with less than what passes when each selected variant counts as one.
    least = passing_deviate(np.nan_to_num(scan.z[selected]), n_tests, max(fdr, _USUAL_FDR))
    found = find_signals(training, scan, shortlist.candidates, least)
    leads = choose_leads(training.matrix, genome, linkage, found, scan.z, least)
    return Discoveries(shortlist.selected, shortlist.deputies, found, leads, linkage.reach, n_tests, fdr)


def _summary(table: pd.DataFrame, scan: Scan, discoveries: Discoveries) -> dict[str, Any]:
    confident, background = table[table["CONFIDENT"] == 1], scan.model.background
    scores = "the other chromosomes' out-of-fold scores, " * (len(np.unique(scan.model.blocks)) > 1)
    kinship = "a linear mixed model of kinship, " * bool(len(background.kinship))
    return {
        "method": (
            f"each lead variant is tested given the covariates, {scores}{kinship}and the stronger signals on its "
            "chromosome, with saddlepoint tails; the false discovery rate is over loci"
        ),
        "fdr": discoveries.fdr,
        "n_loci": len(table),
        "n_confident": len(confident),
        "n_signals": int(confident["N_SIGNALS"].sum()),
        "variance_explained": float(confident["VARIANCE_EXPLAINED"].sum()),
        "reach": discoveries.reach,
        "n_tests": discoveries.n_tests,
        "neg_log10_p_threshold": float(normal_neg_log10_p(np.array(discoveries.threshold))),
    }


def _inflation(z: np.ndarray, plain_z: np.ndarray | None) -> dict[str, float | None]:
    """λ_GC of the calibrated test and of the plain one. It describes them, and corrects nothing."""
    if plain_z is None:
        return {"inflation": None, "plain_inflation": None}
    inflation, plain = median_inflation(z), median_inflation(plain_z)
    log.info("Genomic inflation: %.3f in the calibrated test, and %.3f in the plain one", inflation, plain)
    return {"inflation": inflation, "plain_inflation": plain}
