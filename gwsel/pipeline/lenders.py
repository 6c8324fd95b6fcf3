"""--sumstats beside a cohort: a model of each GWAS, on the cohort's variants."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from gwsel.cohort.load import Study
from gwsel.errors import InputError
from gwsel.pipeline.loans import Lender
from gwsel.pipeline.panels import Reference, open_references
from gwsel.runtime.log import hushed
from gwsel.runtime.options.genotypes import SubsetOptions
from gwsel.runtime.options.model import GridOptions
from gwsel.runtime.options.score import AlleleOptions
from gwsel.runtime.resources import granted, using
from gwsel.scoring.target import Target
from gwsel.selection.from_gwas import fit_gwas
from gwsel.selection.method import Recipe

log = logging.getLogger(__name__)


def lenders_of(recipe: Recipe, study: Study) -> list[Lender]:
    """Each GWAS is fitted by the cohort's method. That comes before the cohort is read, so it has all the memory."""
    with using(replace(granted(), room=-1, divided=None, is_remote=False)):
        references = open_references(recipe.options, SubsetOptions())
        return [lender for reference in references for lender in _lenders(reference, recipe, study)]


def _lenders(reference: Reference, recipe: Recipe, study: Study) -> list[Lender]:
    options, cohort = recipe.options, Target(study.source, study.listed.kept, {})
    options = replace(options, grid=GridOptions(), bayes=replace(options.bayes, prevalence=None))
    matches = cohort.match(reference.study.source.variants, AlleleOptions())
    shared = np.isin(matches.rows, study.variants.kept) & (matches.counts >= 0)
    if not shared.any():
        panel = reference.study.source.variants.attrs["source"]
        raise InputError(
            f"{cohort.name} has no variant of {panel}; the two need the same genome build, or the same IDs"
        )
    genotyped, panel = reference.among("not in the cohort", shared).read()
    rows, signs = matches.rows[genotyped.source_variants], 1 - 2 * matches.swapped[genotyped.source_variants]
    factors = None if recipe.factors is None else recipe.factors[rows]
    features = None if recipe.features is None else recipe.features.take(rows)
    lenders = []
    for table in reference.tables:
        log.info("Fitting %s", table.source)
        gwas = table.on(genotyped)
        with hushed(but=log):
            fit = fit_gwas(panel, gwas, options, factors, None, features)
        numbers = pd.DataFrame({"Z": signs * gwas.beta / gwas.se, "BETA": signs * fit.beta}, rows)
        numbers = numbers.groupby(level=0).agg({"Z": "first", "BETA": "sum"})
        lenders.append(Lender(table.name, table.source, fit.summary["n_samples"], numbers))
    return lenders
