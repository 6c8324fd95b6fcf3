"""`gwsel.scan`: a test of every variant alone."""

import logging
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gwsel import __version__
from gwsel.association.marginal import association
from gwsel.cluster.connect import connected
from gwsel.cohort.load import Study, open_study
from gwsel.errors import InputError
from gwsel.options.base import parse_options
from gwsel.options.scan import ScanOptions
from gwsel.report import page, scan_plots
from gwsel.report.figure import Figure
from gwsel.results.files import Prefix, check_writable, path_of, trait_prefix, write_files
from gwsel.results.fit import FORMAT_VERSION
from gwsel.results.scan_table import scan_table, scan_text
from gwsel.runtime.resources import granted
from gwsel.runtime.run import provenance, running
from gwsel.stats.significance import genomic_inflation

log = logging.getLogger(__name__)

GENOME_WIDE = 5e-8
LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class ScanResult:
    """The table and the summary of `gwsel.scan` for one trait, as in the files that `save` writes."""

    table: pd.DataFrame
    summary: dict[str, Any]
    log: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        template = "<ScanResult of {trait} ({family}): {n_genome_wide} of {n_tested} variants at P < 5e-8>"
        return template.format_map(self.summary)

    def _repr_html_(self) -> str:
        line = "{n_genome_wide:,} of {n_tested:,} variants have P < 5×10⁻⁸ in {n_samples:,} samples"
        title = page.heading(self.summary["trait"], line.format_map(self.summary))
        return page.fragment([title, page.gallery(self.plot_manhattan(), self.plot_qq())])

    def plot_manhattan(self) -> Figure:
        """All tests along the genome, with each chromosome's strongest named if it has P < 5e-8."""
        return scan_plots.manhattan_figure(self.table, self.summary["trait"], GENOME_WIDE)

    def plot_qq(self) -> Figure:
        """All tests against their expectation under no association."""
        return scan_plots.qq_figure(self.table, self.summary["genomic_inflation"])

    def save(self, prefix: Prefix) -> None:
        """Write PREFIX.scan.tsv, .scan.log and .scan.summary.json. A fit's files there stay as they are."""
        contents = {"tsv": scan_text(self.table), "log": self.log}
        write_files(path_of(prefix, "scan"), {**contents, "summary.json": self.summary})


def scan(
    genotypes: Any = None,
    pheno: Any = None,
    *,
    out: Prefix | None = None,
    verbose: bool = False,
    **keywords: Any,
) -> ScanResult | dict[str, ScanResult]:
    """Test each variant alone, adjusted for the covariates. Several traits give a dict by trait.

    A faulty trait among several is raised once the others are saved.
    """
    options = parse_options(ScanOptions, keywords | {"pheno": pheno})
    results, faults = {}, []
    with running(verbose, options) as lines, connected(options.resources):
        resources = granted()
        if out is not None:
            check_writable(out)
        log.info("gwsel %s, %d threads", __version__, resources.threads)
        study = open_study(genotypes, options.genotypes, options.trait, options.subsets, resources)
        opening = lines.copy()
        for trait, name in enumerate(study.traits):
            start = len(lines)
            try:
                table, summary = _scan_trait(study, trait)
            except InputError as error:
                faults.append(str(error))
                continue
            results[name] = ScanResult(table, summary, opening + lines[start:])
            if out is not None:
                prefix = trait_prefix(out, study.traits, trait)
                results[name].save(prefix)
                log.info("Wrote %s", path_of(prefix, "scan.tsv"))
    if faults:
        raise InputError("; ".join(dict.fromkeys(faults)))
    return results if len(study.traits) > 1 else results[study.traits[0]]


def _scan_trait(study: Study, trait: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    cohort = study.cohort(trait)
    table = scan_table(cohort, association(cohort))
    n_tested = int(table.P.count())
    if not n_tested:
        raise InputError(
            f"the covariates explain every variant, so none can be tested for {cohort.trait.name}"
        )
    summary = {
        "format_version": FORMAT_VERSION,
        "trait": cohort.trait.name,
        "family": cohort.trait.family,
        "n_samples": len(cohort.samples),
        "n_variants": len(table),
        "n_tested": n_tested,
        "genomic_inflation": genomic_inflation(table.NEG_LOG10_P.to_numpy()),
        "n_genome_wide": int(table.P.lt(GENOME_WIDE).sum()),
        "n_bonferroni": int(table.P_BONFERRONI.le(LEVEL).sum()),
        "n_bh": int(table.P_BH.le(LEVEL).sum()),
        "exclusions": cohort.exclusions,
        "provenance": provenance("scan", cohort.inputs),
    }
    _tell(table, summary)
    return table, summary


def _tell(table: pd.DataFrame, summary: dict[str, Any]) -> None:
    if untested := summary["n_variants"] - summary["n_tested"]:
        log.info("Variants that the covariates explain, whose tests are NA: %s", f"{untested:,}")
    log.info(
        "Of {n_tested:,} variants, {n_genome_wide:,} have P < 5e-8; at 5%, {n_bonferroni:,} pass Bonferroni "
        "and {n_bh:,} Benjamini-Hochberg. Genomic inflation: {genomic_inflation:.3f}".format_map(summary)
    )
    top = table.loc[table.NEG_LOG10_P.idxmax()]
    log.info("Strongest: %s at %s:%d, -log10 P = %.1f", top.ID, top.CHROM, top.POS, top.NEG_LOG10_P)
