"""`gwsel.scan`: a test of every variant."""

import logging
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel import __version__
from gwsel.association.background import Background, testing_bytes
from gwsel.association.marginal import plain_deviates
from gwsel.association.mixed.kinship import kinship_bytes
from gwsel.association.mixed.sampled import sample_background, sampled_bytes
from gwsel.association.table import trait_counts
from gwsel.cohort.load import Study, open_study
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.pcs import structure_bytes
from gwsel.cohort.structure.shared import Structure
from gwsel.errors import ConvergenceError, InputError
from gwsel.genotypes.cluster.connect import connected
from gwsel.pipeline.opening import study_shape
from gwsel.results.files import Prefix, check_writable, path_of, trait_prefix
from gwsel.results.fit import FORMAT_VERSION
from gwsel.results.plot_data import scan_plot_data
from gwsel.results.scan import GENOME_WIDE, ScanResult, scan_table
from gwsel.runtime.budget import Need, divide
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.resources import grant, granted
from gwsel.runtime.run import provenance, running
from gwsel.stats import genomic_inflation, median_inflation

log = logging.getLogger(__name__)

LEVEL = 0.05
# For each variant: what making a table takes, and what a finished one keeps.
_TABLE_BYTES, _KEPT_BYTES = 220, 120


def scan(
    genotypes: Any, options: ScanOptions, out: Prefix | None, verbose: bool
) -> ScanResult | dict[str, ScanResult]:
    results, faults, keeps_tables = {}, [], True
    with running(verbose, options) as lines, ExitStack() as stack:
        if out is not None:
            check_writable(out)
        log.info("gwsel %s, %d threads", __version__, granted().threads)
        study = open_study(genotypes, options.genotypes, options.trait, options.subsets)
        prefixes = [out and trait_prefix(out, study.traits, trait) for trait in range(len(study.traits))]
        for prefix in prefixes:
            with ScanResult.reserve(prefix):
                pass
        _grant_budget(study, options, len(prefixes) * keeps_tables)
        structure, opening = Structure(study, options.structure, options.association.seed), lines.copy()
        stack.enter_context(connected(options.resources))
        for trait, (name, prefix) in enumerate(zip(study.traits, prefixes, strict=True)):
            start = len(lines)
            try:
                with ScanResult.reserve(prefix):
                    result = _scan_trait(study.cohort(trait), structure, options)
                    result = replace(result, log=opening + lines[start:])
                    if prefix is not None:
                        result.save(prefix)
                        log.info("Wrote %s", path_of(prefix, "scan.tsv"))
            except (InputError, ConvergenceError) as error:
                if len(prefixes) == 1:
                    raise
                faults.append(str(error))
            else:
                results[name] = (
                    result if keeps_tables else replace(result, table=pd.DataFrame(), plot_data={})
                )
                del result
    if faults:
        raise InputError("; ".join(dict.fromkeys(faults)))
    return results if len(study.traits) > 1 else results[study.traits[0]]


def _grant_budget(study: Study, options: ScanOptions, n_kept: int) -> None:
    """The genotypes get what the scan leaves. Its stages follow each other, so only the largest counts."""
    n, p, n_pcs, n_covariates = (
        len(study.source.samples),
        len(study.variants.kept),
        options.structure.most_pcs,
        0,
    )
    for trait, phenotypes in enumerate(study.phenotypes):
        # A faulty trait is refused when its turn comes.
        with suppress(InputError):
            n_covariates = phenotypes.select(study.candidates(trait).kept)[1].shape[1]
            break
    shape = study_shape(study, n_covariates + n_pcs, n_pcs=n_pcs)
    stages = [testing_bytes(n, p, n_covariates + n_pcs, granted().threads) + _TABLE_BYTES * p]
    if n_pcs or not options.association.is_plain:
        stages.append(structure_bytes(shape))
    if not options.association.is_plain:
        stages.append(sampled_bytes(n, p, n_covariates + n_pcs) + kinship_bytes(n, p))
    grant(divide(shape, Need(max(stages) + n_kept * _KEPT_BYTES * p)))


def _scan_trait(cohort: Cohort, structure: Structure, options: ScanOptions) -> ScanResult:
    seed, figures = options.association.seed, dict[str, Any]()
    if options.association.is_plain:
        cohort = structure.with_pcs(cohort)
        background = Background.of_covariates(cohort)
        blocks = background.blocks_of(cohort.chromosome_set.names(cohort.variants.CHROM))
    else:
        cohort = structure.with_pcs(structure.with_relatives(cohort))
        model = sample_background(cohort, seed)
        background, blocks, figures = model.background, model.blocks, model.summary()
    table = scan_table(cohort, background.test(cohort.matrix, blocks))
    if not len(tested := np.flatnonzero(table.P.notna())):
        raise InputError(
            f"the covariates explain every variant, so none can be tested for {cohort.trait.name}"
        )
    inflation = genomic_inflation(table.NEG_LOG10_P.to_numpy())
    plain = None if background.is_plain else plain_deviates(cohort, tested)
    summary = {
        "format_version": FORMAT_VERSION,
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "genome_build": options.genotypes.genome_build,
        "test": options.association.test,
        **trait_counts(cohort.trait),
        "n_variants": len(table),
        "n_tested": len(tested),
        "dosages": cohort.matrix.holds_dosages,
        "covariates": list(cohort.covariates),
        "n_pcs": cohort.n_pcs,
        "genomic_inflation": inflation,
        "plain_inflation": inflation if plain is None else median_inflation(plain),
        **figures,
        "n_genome_wide": int(table.P.lt(GENOME_WIDE).sum()),
        "n_bonferroni": int(table.P_BONFERRONI.le(LEVEL).sum()),
        "n_bh": int(table.P_BH.le(LEVEL).sum()),
        "exclusions": cohort.exclusions,
        "provenance": provenance("scan", cohort.inputs) | {"seed": seed},
    }
    _tell(table, summary)
    return ScanResult(table, scan_plot_data(cohort, table, plain), summary=summary)


def _tell(table: pd.DataFrame, summary: dict[str, Any]) -> None:
    if untested := summary["n_variants"] - summary["n_tested"]:
        log.info("Variants that the covariates explain, whose tests are NA: %s", f"{untested:,}")
    plain = ", and {plain_inflation:.3f} in the plain test" * (summary["test"] != "plain")
    template = (
        "Of {n_tested:,} variants, {n_genome_wide:,} have P < 5e-8; at 5%, {n_bonferroni:,} pass Bonferroni "
        "and {n_bh:,} Benjamini-Hochberg. Genomic inflation: {genomic_inflation:.3f}"
    )
    log.info("%s", (template + plain).format_map(summary))
    top = table.loc[table.NEG_LOG10_P.idxmax()]
    log.info("Strongest: %s at %s:%d, -log10 P = %.1f", top.ID, top.CHROM, top.POS, top.NEG_LOG10_P)
