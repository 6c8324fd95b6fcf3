"""Marks by which the inputs of a fit are known again, and from which no sample's values can be had."""

from dataclasses import fields

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort, Trait
from gwsel.pipeline.job import Job
from gwsel.runtime.checkpoint import fingerprint
from gwsel.runtime.options.reselect import AFTER_SEARCH
from gwsel.selection.folds import Folds

# A digest of what must be equal, or a `_signature` of numbers that another machine may round otherwise.
Mark = str | list[float]

_GOLDEN, _ROUNDING = (5**0.5 - 1) / 2, 1e-10
_FEWEST_PROBED, _LONGEST_STRIDE = 4096, 16
_NOT_READ = ("options", "genes", "lookahead", "knots", "spare", "surplus")


def _probe(length: int) -> np.ndarray:
    """Irregular numbers from 1 to 2, which are the same on every machine."""
    return 1 + np.arange(1, length + 1) ** 2 * _GOLDEN % 1


def _signature(*parts: np.ndarray) -> Mark:
    """A weighted sum, which moves if a value does or if two change places, and the size that it is rounded at."""
    values = np.concatenate([np.ravel(part) for part in parts])
    terms = (values - values.mean() if len(values) else values) * _probe(len(values))
    return [float(terms.sum() + values.sum()), float(np.linalg.norm(values))]


def observed_marks(trait: Trait, covariates: pd.DataFrame, weights: np.ndarray) -> dict[str, Mark]:
    units = covariates.abs().max()
    return {
        "values of the trait": _signature(trait.values, *([] if trait.event is None else [trait.event])),
        "covariates": _signature((covariates / units).to_numpy(float), np.log(units.to_numpy(float))),
        "sample weights": _signature(weights),
    }


def marks_of(job: Job, cohort: Cohort) -> dict[str, Mark]:
    """Of the analysed data, whatever the files' format and whichever other samples they hold.

    Every variant's mean shows a call that has changed. Samples that have changed places show in any stretch of
    variants, so a part of a pass is enough for those.
    """
    matrix, options = cohort.matrix, job.options
    stride = int(np.clip(matrix.n_variants // _FEWEST_PROBED, 1, _LONGEST_STRIDE))
    probed = matrix.take(np.arange(0, matrix.n_variants, stride))
    products = probed.tdot(_probe(matrix.n_samples)[None], dtype=np.float64)
    free = {
        "select",
        "folds",
        *(each.name for group in (*AFTER_SEARCH, options.genotypes) for each in fields(group)),
    }
    return {
        "samples": fingerprint([cohort.samples, cohort.sex.tolist()]),
        "variants": fingerprint(
            cohort.variants[["CHROM", "POS", "ID", "EFFECT_ALLELE", "OTHER_ALLELE", "PLOIDY"]]
        ),
        "genotypes' frequencies": _signature(matrix.means),
        "genotypes": _signature(products),
        "names of the covariates": fingerprint(list(cohort.covariates)),
        **observed_marks(cohort.trait, cohort.covariates, cohort.weights),
        "pairs of --kinship": fingerprint(job.structure.listed),
        "penalty factors, groups or features": fingerprint(
            [value for name, value in vars(job.recipe).items() if name not in _NOT_READ and value is not None]
        ),
        "options": fingerprint([item for item in job.call["values"].items() if item[0] not in free]),
    }


def prepared_mark(cohort: Cohort, folds: Folds) -> Mark:
    """Of the folds and the components, which a second look reads from the fit's tables."""
    components = cohort.covariates.to_numpy()[:, cohort.covariates.shape[1] - cohort.n_pcs :]
    return _signature(components, *(samples / len(components) for samples in folds.held_out))


def differs(mark: Mark, noted: Mark) -> bool:
    if isinstance(mark, str) or isinstance(noted, str):
        return mark != noted
    return not abs(mark[0] - noted[0]) <= _ROUNDING * noted[1]
