"""`gwsel.fit` of summary statistics alone: a model for each table."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.load import describe_inputs
from gwsel.cohort.model import Genotyped
from gwsel.io.genes import read_genes
from gwsel.ld.panel import Panel
from gwsel.loci.from_gwas import gwas_loci
from gwsel.pipeline.analysis import deliver
from gwsel.pipeline.job import with_files
from gwsel.pipeline.overview import overview_paths, save_overview
from gwsel.pipeline.panels import NOT_IN_GWAS, open_references
from gwsel.results.files import Prefix, check_writable, trait_prefixes
from gwsel.results.fit import SUFFIXES, FitResult, SavedFit
from gwsel.results.loci import loci_summary, with_model
from gwsel.results.plot_data import loci_plots
from gwsel.results.saved import FORMAT_VERSION
from gwsel.results.tables import weights_of
from gwsel.results.traits import FitResults, Shelved
from gwsel.runtime.ledger import keeping_ledger, will_write
from gwsel.runtime.log import Stopwatch, transcribing, transcript_lines
from gwsel.runtime.options.fit import FitOptions
from gwsel.runtime.run import provenance
from gwsel.scoring.gwas import MatchedGwas
from gwsel.selection.from_gwas import fit_gwas
from gwsel.selection.method import Recipe
from gwsel.selection.tune import check_family, check_options
from gwsel.stats import median_inflation, normal_log_p

log = logging.getLogger(__name__)

_TEST = "each lead variant is tested given the stronger signals near it, by the LD of the panel"


def fit_statistics(options: FitOptions, out: Prefix | None) -> FitResult | FitResults:
    options.check_without_cohort()
    check_options(options)
    genes = None if options.loci.genes is None else read_genes(options.loci.genes)
    references = open_references(options, options.subsets, options.trait.family)
    recipes = [with_files(Recipe(options, genes=genes), each.study) for each in references]
    tables = [table for each in references for table in each.tables]
    names, results = [table.name for table in tables], FitResults()
    prefixes = dict(zip(names, trait_prefixes(out, names), strict=True)) if out is not None else {}
    for table in tables:
        check_family(options, table.family)
    for each in prefixes.values():
        check_writable(each, SUFFIXES)
    if len(names) > 1:
        log.info(
            "Each of the %d tables is a trait of its own; a cohort would let one model use them all",
            len(names),
        )
        will_write([] if out is None else overview_paths(out, options.batch))
    for reference, recipe in zip(references, recipes, strict=True):
        genotyped, panel = reference.read()
        for table in reference.tables:
            prefix = prefixes.get(table.name)
            with transcribing(f"[{table.name}] ") if len(names) > 1 else nullcontext():
                result = deliver(_fitted(table, genotyped, panel, recipe), prefix)
            if len(names) == 1:
                return result
            results.update({table.name: result if prefix is None else _shelved(result, prefix)})
            results.prefixes[table.name] = Path(prefix or table.name).name
    if out is not None:
        save_overview(results, out, options.batch, names)
    return results


def _shelved(result: FitResult, prefix: str) -> Any:
    with keeping_ledger():
        saved = SavedFit(Path(prefix).absolute())
    return Shelved(keeping_ledger()(saved.result), saved.summary, result.loci[result.loci.CONFIDENT == 1])


def _fitted(table: MatchedGwas, genotyped: Genotyped, panel: Panel, recipe: Recipe) -> FitResult:
    options, variants, stopwatch = recipe.options, genotyped.variants, Stopwatch()
    gwas = table.on(genotyped)
    features = None if recipe.features is None else recipe.features.take(genotyped.source_variants)
    factors = None if recipe.factors is None else recipe.factors[genotyped.source_variants]
    fit = fit_gwas(panel, gwas, options, factors, recipe.lambdas, features, stopwatch)
    if not fit.beta.any():
        log.warning(
            "The model is empty: no variant predicts the trait in the simulated splits of the statistics"
        )
    loci = gwas_loci(fit.likelihood, fit.beta, options.loci.fdr, options.fine_mapping.level, stopwatch)
    with stopwatch("tables"):
        has, used, z = ~np.isnan(gwas.se), np.flatnonzero(fit.beta), gwas.beta / gwas.se
        beta = pd.Series(fit.beta[used] * genotyped.per_copy(used), used)
        loci = with_model(loci, normal_log_p(z[loci.leads]), beta, genotyped.chromosome_set, recipe.genes)
        suspects = fit.suspects.sort_index()
        tables = {"suspect": variants.take(suspects.index)[["CHROM", "POS", "ID"]].assign(REASON=suspects)}
        if fit.by_variant:
            columns = variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]]
            tables["variants"] = columns.assign(**fit.by_variant)[has]
        plots = loci_plots(loci, genotyped.chromosome_set, None, recipe.genes)
    excluded = genotyped.exclusions["variants"].copy()
    if not has.all():
        excluded[NOT_IN_GWAS] = excluded.get(NOT_IN_GWAS, 0) + int((~has).sum())
    inputs = describe_inputs(None, options.genotypes, [options.gwas, options.subsets])
    summary = {
        "format_version": FORMAT_VERSION,
        "trait": table.name,
        "family": table.family,
        "genome_build": options.genotypes.genome_build,
        "settings": {},
        **fit.summary,
        "agreement": fit.summary["agreement"] | {"n_suspects": len(suspects)},
        "n_variants": int(has.sum()),
        "n_rows": len(table.numbers),
        "n_pcs": 0,
        "penalty_factors": recipe.factors is not None,
        "screen_top": None,
        # No sample has been held out.
        "out_of_fold": dict.fromkeys(("metric", "model", "covariates", "gain")),
        "exclusions": {"rows": table.excluded, "variants": excluded},
        **loci_summary(loci, options.loci.fdr, _TEST, inflation=median_inflation(z)),
        "seconds": {phase: round(seconds, 3) for phase, seconds in stopwatch.seconds.items()},
        "provenance": provenance("fit", inputs) | {"seed": options.tuning.seed},
    }
    return FitResult(
        weights=weights_of(variants, used, beta.to_numpy()),
        # The score of the panel's average person is then 0.
        fixed=pd.DataFrame({"TERM": ["INTERCEPT"], "BETA": [-float(fit.beta @ genotyped.matrix.means)]}),
        cv=fit.cv,
        loci=loci.table,
        members=loci.members.reset_index(drop=True),
        oof=pd.DataFrame(columns=["FID", "IID", "FOLD", "SCORE"]),
        summary=summary,
        credible=loci.credible,
        pip=loci.pip,
        tables={name: each.reset_index(drop=True) for name, each in tables.items()},
        plot_data=plots,
        log=transcript_lines(),
    )
