"""From a fitted model to its loci, and to which of them are real."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.genome import Genome
from gwsel.cohort.model import Cohort
from gwsel.io.genes import Genes
from gwsel.loci import error_control
from gwsel.loci.background import Scan, scan_against_background
from gwsel.loci.genes import gene_columns
from gwsel.loci.grouping import Shortlist, choose_leads
from gwsel.loci.linkage import Linkage
from gwsel.loci.members import assign_variants
from gwsel.loci.signals import find_signals
from gwsel.loci.tables import Discoveries, loci_tables
from gwsel.options.loci import LociOptions
from gwsel.solvers.problem import Training
from gwsel.stats.significance import normal_log_p
from gwsel.tuning.choice import Choice

log = logging.getLogger(__name__)

# Signals are those at this false discovery rate, so that a stricter `--fdr` only moves the line.
_USUAL_FDR = 0.05
_HIGH_INFLATION = 2.0


@dataclass(frozen=True)
class Loci:
    """table:     one row a locus, strongest first; LOCUS numbers them from 1.
    members:      one row for each selected variant of a locus, and for each LD proxy.
    associations: NEG_LOG10_P of the calibrated genome-wide test, one row for each of the cohort's variants.
    assignment:   (p,) each variant's row in `table`, or -1.
    summary:      counts, inflation and method, ready for JSON.
    """

    table: pd.DataFrame
    members: pd.DataFrame
    associations: pd.DataFrame
    assignment: np.ndarray
    summary: dict[str, Any]


def find_loci(cohort: Cohort, choice: Choice, options: LociOptions, genes: Genes | None) -> Loci:
    """Group the selected variants into loci, and control the false discovery rate over those."""
    genome, estimate = Genome.of(cohort.variants), choice.solution.estimate()
    scan = scan_against_background(cohort, choice, genome.blocks)
    discoveries = _discover(choice.full, genome, scan, estimate.variants, options.fdr)
    table, members = loci_tables(cohort, genome, estimate, discoveries)
    if genes is not None:
        table = table.join(gene_columns(genes, table, cohort.variants["CHROM"], cohort.chromosome_set))
    log_p = normal_log_p(scan.z / np.sqrt(discoveries.correction))
    loci = Loci(
        table,
        members.reset_index(drop=True),
        pd.DataFrame({"NEG_LOG10_P": np.abs(log_p) / np.log(10)}),
        assign_variants(genome, members.index.to_numpy(), members["LOCUS"].to_numpy() - 1),
        _summary(table, scan, discoveries),
    )
    _log(loci.summary)
    return loci


def _discover(
    training: Training, genome: Genome, scan: Scan, selected: np.ndarray, fdr: float
) -> Discoveries:
    n_tests = int(np.count_nonzero(~np.isnan(scan.z)))
    measurable = error_control.can_measure_inflation(genome, scan.z)
    inflation = error_control.median_inflation(scan.z) if measurable else None
    linkage = Linkage.of(training.matrix, genome)
    if not len(selected):
        return Discoveries(selected, selected, [], selected, linkage.reach, inflation, n_tests, fdr)
    shortlist = Shortlist.of(selected, genome, scan.blocks, scan.z)
    training.matrix.hold(np.concatenate(shortlist.candidates))
    # No locus can pass with less than what passes when each selected variant counts as one.
    least = error_control.passing_deviate(np.nan_to_num(scan.z[selected]), n_tests, max(fdr, _USUAL_FDR))
    found = find_signals(training, scan, shortlist.candidates, least)
    leads = choose_leads(training.matrix, genome, linkage, found, scan.z, least)
    if inflation is not None and inflation > 1:
        strength = error_control.locus_strength(
            np.concatenate([signals.strength for signals in found]), leads
        )
        sure = error_control.passing_deviate(strength / np.sqrt(inflation), n_tests, _USUAL_FDR)
        inflation = error_control.inflation_beyond(training.matrix, scan, found, sure * np.sqrt(inflation))
    return Discoveries(
        shortlist.selected, shortlist.deputies, found, leads, linkage.reach, inflation, n_tests, fdr
    )


def _summary(table: pd.DataFrame, scan: Scan, discoveries: Discoveries) -> dict[str, Any]:
    confident = table[table["CONFIDENT"] == 1]
    background = "the other chromosomes' out-of-fold scores and " if len(scan.backgrounds) > 1 else ""
    corrected = "" if discoveries.inflation is None else ", with genomic control"
    return {
        "method": (
            f"each lead variant is tested given {background}the stronger signals on its chromosome{corrected}; "
            "the false discovery rate is over loci"
        ),
        "fdr": discoveries.fdr,
        "n_loci": len(table),
        "n_confident": len(confident),
        "n_signals": int(confident["N_SIGNALS"].sum()),
        "variance_explained": float(confident["VARIANCE_EXPLAINED"].sum()),
        "reach": discoveries.reach,
        "n_tests": discoveries.n_tests,
        "neg_log10_p_threshold": float(-normal_log_p(np.array(discoveries.threshold)) / np.log(10)),
        "inflation": discoveries.inflation,
        "inflation_with_signals": None
        if discoveries.inflation is None
        else error_control.median_inflation(scan.z),
        "correction": discoveries.correction,
    }


def _log(summary: dict[str, Any]) -> None:
    if summary["inflation"] is None:
        log.info("Too little of a genome to measure inflation: only the covariates correct for ancestry")
    elif summary["inflation"] < _HIGH_INFLATION:
        log.info("Inflation of the genome-wide test: %.3f", summary["inflation"])
    else:
        log.info(
            "Inflation of the genome-wide test: %.3f. It is corrected, which costs power; "
            "if ancestry is the cause, --pcs wins some back",
            summary["inflation"],
        )
