"""OUT.weights.tsv, also of a fit that was offered non-additive terms."""

import numpy as np
import pandas as pd

from gwsel.cohort.model import Cohort
from gwsel.genotypes.matrix import ADDITIVE, DOMINANCE, PAIR, Matrix
from gwsel.models.problem import Estimate


def weights_of(variants: pd.DataFrame, chosen: np.ndarray, beta: np.ndarray) -> pd.DataFrame:
    """The column REF is there only if the genotype files say which allele that is."""
    table = variants.take(chosen).reset_index(drop=True).assign(BETA=beta)
    weights = table[["ID", "EFFECT_ALLELE", "BETA", "OTHER_ALLELE", "CHROM", "POS", "FREQ"]]
    return weights.assign(REF=table.REF.replace("", ".")) if (table.REF != "").any() else weights


def terms_table(cohort: Cohort, matrix: Matrix, estimate: Estimate) -> pd.DataFrame:
    """A pair has a row for each of its variants. TERM comes first, where PLINK looks for IDs and then finds none."""
    assert matrix.terms is not None
    kinds, parents = matrix.terms.kinds[estimate.variants], matrix.terms.parents[estimate.variants]
    per_copy, is_pair = cohort.per_copy(parents), kinds == PAIR
    terms, sides = np.nonzero(np.c_[np.ones_like(is_pair), is_pair])
    beta = estimate.beta * np.select([kinds == ADDITIVE, is_pair], [per_copy[:, 0], per_copy.prod(axis=1)], 1)
    table = weights_of(cohort.variants, parents[terms, sides], beta[terms])
    if (kinds == ADDITIVE).all():
        return table
    names = [
        f"PAIR{number}" if kind == PAIR else ("ADD", "DOM")[kind]
        for kind, number in zip(kinds, is_pair.cumsum(), strict=True)
    ]
    table.insert(0, "TERM", np.take(names, terms))
    heterozygous = np.where(kinds == DOMINANCE, matrix.means[estimate.variants], np.nan)
    table.insert(table.columns.get_loc("FREQ") + 1, "HET_FREQ", heterozygous[terms])
    return table
