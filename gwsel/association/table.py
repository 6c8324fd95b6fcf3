"""The rows of a scan's table, with the samples that stand behind each test."""

import numpy as np
import pandas as pd

from gwsel.association.marginal import table_of
from gwsel.cohort.model import Trait
from gwsel.genotypes.counts import tally
from gwsel.genotypes.matrix import Matrix


def _groups(trait: Trait) -> dict[str, np.ndarray]:
    if trait.kind == "binary":
        return {"N_CASES": trait.values == 1, "N_CONTROLS": trait.values == 0}
    return {} if trait.event is None else {"N_EVENTS": trait.event == 1}


def trait_counts(trait: Trait) -> dict[str, int]:
    """For a summary: n_samples, and n_cases and n_controls or n_events."""
    groups = {name.lower(): int(mask.sum()) for name, mask in _groups(trait).items()}
    return {"n_samples": len(trait.values), **groups}


def _variant_counts(matrix: Matrix, trait: Trait) -> dict[str, np.ndarray]:
    """The columns N, and N_CASES and N_CONTROLS or N_EVENTS: the samples that have a call or a dosage."""
    sizes = {"N": matrix.n_samples} | {name: mask.sum() for name, mask in _groups(trait).items()}
    counts = {name: np.full(matrix.n_variants, size) for name, size in sizes.items()}
    if len(lacking := np.flatnonzero(matrix.n_missing)):
        rows, samples = matrix.take(lacking).packed()
        counts["N"] -= matrix.n_missing
        for name, mask in _groups(trait).items():
            counts[name][lacking] = tally(rows, samples[mask]).present
    return counts


def scan_rows(variants: pd.DataFrame, matrix: Matrix, trait: Trait, tests: np.ndarray) -> pd.DataFrame:
    """`variants` are as in a `Cohort`, and `tests` (3, p) as from `NullModel.test`. The index is the variants'."""
    beta, error = tests[:2] * (2 / variants.PLOIDY.to_numpy())
    columns = (
        {name: variants[name] for name in ("CHROM", "POS", "ID", "EFFECT_ALLELE")}
        | {name: column.to_numpy() for name, column in table_of(beta, error, tests[2]).items()}
        | {name: variants[name] for name in ("OTHER_ALLELE", "FREQ", "INFO")}
    )
    return pd.DataFrame(columns | _variant_counts(matrix, trait), copy=False)
