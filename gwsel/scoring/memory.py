"""The memory that a score needs. The sizes are fitted to measured peaks; benchmarks/scoring.py checks them."""

from dataclasses import replace

import pandas as pd

from gwsel.io.formats import ArraySource
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import FEW_KERNELS, Need, Shape, divide
from gwsel.runtime.resources import grant, granted
from gwsel.scoring.model import Model
from gwsel.scoring.target import Target

_THREAD = 6 * MIB
# The values that one step of a sum holds, whatever the cohort.
_WORKING = 16 * MIB


def _table_bytes(table: pd.DataFrame, by_row: int, *texts: str) -> int:
    """While a table is read, its text is held three times."""
    some = table.iloc[:: max(1, len(table) // 1000)]
    letters = sum(len(cell) for name in texts for cell in some[name])
    return by_row * len(table) + 3 * letters * len(table) // max(1, len(some))


def grant_for_score(target: Target, model: Model, n_covariates: int | None, further: int = 0) -> None:
    """Refuse a budget that is too small for a score and `further` bytes, or else give its rest to the genotypes.

    `n_covariates` counts the terms of an evaluation or a prediction; None if there is neither.
    """
    samples, texts = target.source.samples, ("ID", "EFFECT_ALLELE", "OTHER_ALLELE")
    weights, training, n_pcs = model.weights, model.training, len(model.pc_names)
    n, p, k = len(samples), len(target.variants), len(weights.variants)
    tables = _table_bytes(samples, 0, "FID", "IID") + _table_bytes(target.variants, 0, *texts)
    tables += _table_bytes(weights.variants, 150, *texts)
    work = _WORKING + 50 * p + 200 * k + 50 * n + granted().threads * (_THREAD + 50 * n)
    if training is not None:
        tables += _table_bytes(training, 200, "FID", "IID")
        work += 150 * (n + len(training))
    if model.loadings is not None:
        tables += _table_bytes(model.loadings, 350 + 100 * n_pcs, *texts)
        work += (200 + 100 * n_pcs) * (n + (0 if model.pcs is None else len(model.pcs)))
    if n_covariates is not None:
        work += (300 + 60 * (n_covariates + n_pcs)) * n
    if isinstance(target.source, ArraySource) and not weights.has_alleles:
        # Its columns are searched at once for codes of missing values.
        work += 12 * n * k
    budget = divide(Shape(n, p), Need(tables + work + further, program=FEW_KERNELS))
    # A slab is held while the next is read, and each may be recoded on its way.
    grant(replace(budget, room=budget.room // 4))


def kinship_bytes(target: Target, training: Target) -> int:
    """The search for relatives holds both cohorts' markers three times over, and a second list of variants."""
    return 7000 * (len(target.kept) + len(training.kept)) + 400 * len(training.variants)
