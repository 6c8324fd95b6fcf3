"""The memory that a score needs."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from gwsel.io.formats import ArraySource
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import FEW_KERNELS, Need, Shape, divide
from gwsel.runtime.resources import grant, granted
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.target import Target

# The values that one step of a sum holds on each thread, whatever the cohort.
_WORKING = 6 * MIB
_TEXTS = ["FID", "IID", "ID", "EFFECT_ALLELE", "OTHER_ALLELE"]


def grant_for_score(
    target: Target, models: Sequence[ScoringModel], n_covariates: int | None, further: int = 0
) -> None:
    """Refuse a budget that is too small for the scores and `further` bytes, or else give its rest to the genotypes.

    `n_covariates` counts the terms of an evaluation or a prediction; None if there is neither.
    """
    n, p = len(target.source.samples), len(target.variants)
    # While a table is read, its text is held three times.
    work = 3 * (_letters(target.source.samples) + _letters(target.variants))
    work += granted().threads * (_WORKING + 50 * n) + sum(_model_bytes(model, target) for model in models)
    if n_covariates is not None:
        work += (300 + 60 * (n_covariates + max(len(model.pc_names) for model in models))) * n
    budget = divide(Shape(n, p, n_covariates=n_covariates or 0), Need(work + further, program=FEW_KERNELS))
    # A slab is held while the next is read, and each may be recoded on its way.
    grant(replace(budget, room=budget.room // 4))


def _model_bytes(model: ScoringModel, target: Target) -> int:
    weights, n, n_pcs = model.weights, len(target.source.samples), len(model.pc_names)
    tables = [weights.variants, model.training, model.loadings]
    work = 3 * sum(_letters(table) for table in tables if table is not None)
    work += 300 * len(weights.variants) + (1000 + 10 * n) * len(weights.names) + 40 * n
    # The training samples with their components, the components' markers, and the samples that get components.
    n_trained, n_markers = (0 if table is None else len(table) for table in (model.training, model.loadings))
    work += (200 + 100 * n_pcs) * (n_trained + n_markers + n * bool(n_markers))
    if model.distribution is not None:
        # What each sample lacks: by chromosome, and by pair of components.
        n_chromosomes = min(weights.variants.CHROM.nunique(), 64)
        work += (32 * n_chromosomes + 24 * (n_pcs + 1) ** 2) * n + (200 + 80 * n_pcs) * len(weights.variants)
    if isinstance(target.source, ArraySource) and not weights.has_alleles:
        # Its columns are searched at once for codes of missing values.
        work += 12 * n * len(weights.variants)
    return work


def _letters(table: pd.DataFrame) -> int:
    """About how many its IDs and alleles have."""
    some = table.iloc[:: max(1, len(table) // 1000)].filter(_TEXTS)
    return sum(map(len, some.to_numpy().ravel())) * len(table) // max(1, len(some))
