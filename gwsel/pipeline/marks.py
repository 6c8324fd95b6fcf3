"""The identity of one trait's fit: by what a checkpoint, a second look and a scan know its inputs again."""

from dataclasses import fields

import numpy as np
import pandas as pd

from gwsel import __version__
from gwsel.cohort.model import Cohort, Trait
from gwsel.pipeline.calls import part_of
from gwsel.pipeline.job import Job, given_folds
from gwsel.runtime.identity import Identity, Mark, fingerprint, probe, signature
from gwsel.runtime.options.base import flag, groups_of
from gwsel.runtime.options.fit import ModelOptions
from gwsel.selection.folds import Folds

_FEWEST_PROBED, _LONGEST_STRIDE = 4096, 16


def observed_marks(trait: Trait, covariates: pd.DataFrame, weights: np.ndarray) -> Identity:
    units = covariates.abs().max()
    return {
        "values of the trait": signature(trait.values, *([] if trait.event is None else [trait.event])),
        "covariates": signature((covariates / units).to_numpy(float), np.log(units.to_numpy(float))),
        "sample weights": signature(weights),
    }


def marks_of(job: Job, cohort: Cohort) -> Identity:
    """Of the analysed data, whatever the files' format and whichever other samples they hold.

    Every variant's mean shows a call that has changed. Samples that have changed places show in any stretch of
    variants, so a part of a pass is enough for those. Saved paths have these marks, so none may change its meaning.
    """
    matrix, recipe = cohort.matrix, job.recipe
    stride = int(np.clip(matrix.n_variants // _FEWEST_PROBED, 1, _LONGEST_STRIDE))
    probed = matrix.take(np.arange(0, matrix.n_variants, stride))
    products = probed.tdot(probe(matrix.n_samples)[None], dtype=np.float64)
    penalties = (recipe.factors, recipe.lambdas, recipe.groups, recipe.features)
    return {
        "samples": fingerprint([cohort.samples, cohort.sex.tolist()]),
        "variants": fingerprint(
            cohort.variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE", "PLOIDY"]]
        ),
        "genotypes' frequencies": signature(matrix.means),
        "genotypes": signature(products),
        "names of the covariates": fingerprint(list(cohort.covariates)),
        **observed_marks(cohort.trait, cohort.covariates, cohort.weights),
        "pairs of --kinship": fingerprint(job.structure.listed),
        "penalty factors, groups or features": fingerprint([each for each in penalties if each is not None]),
    }


def checkpoint_marks(job: Job, trait: int, cohort: Cohort) -> Identity:
    """All else that the results depend on. A second look has it from the fit, or is free to change it."""
    study, fold_file = job.study, job.options.tuning.fold_file
    names = [each.name for group in groups_of(ModelOptions) for each in fields(group)]
    values = part_of(job.call, names)["values"]
    return {
        "version": __version__,
        **{flag(name): fingerprint(np.ravel(value).tolist()) for name, value in values.items()},
        "calls": fingerprint(cohort.matrix.checksums() if study.checksums is None else study.checksums),
        "trait and covariates": fingerprint([cohort.trait, cohort.covariates, cohort.weights]),
        "exclusions": fingerprint([cohort.exclusions, cohort.source_samples, cohort.source_variants]),
        "chromosomes": fingerprint(cohort.chromosome_set),
        "samples of the relatives and components": fingerprint(study.pool(trait).kept),
        "folds": fingerprint(
            None if fold_file is None else given_folds(study, fold_file, cohort.source_samples)
        ),
        "genes": fingerprint(job.recipe.genes),
    }


def prepared_mark(cohort: Cohort, folds: Folds) -> Mark:
    """Of the folds and the components, which a second look reads from the fit's tables."""
    components = cohort.covariates.to_numpy()[:, cohort.covariates.shape[1] - cohort.n_pcs :]
    return signature(components, *(samples / len(components) for samples in folds.held_out))
