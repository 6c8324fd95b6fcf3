"""Principal components of ancestry, as covariates."""

import logging
from dataclasses import replace

import pandas as pd

from gwsel.cohort.covariates import require_full_rank
from gwsel.cohort.model import Cohort
from gwsel.errors import InputError
from gwsel.structure.markers import LEAST_MAF
from gwsel.structure.pruning import pruned_markers
from gwsel.structure.svd import principal_components

log = logging.getLogger(__name__)


def add_pcs(cohort: Cohort, count: int, seed: int) -> Cohort:
    """The cohort with `count` more covariates, PC1, PC2, ..., or GWSEL_PC1, ... if any of those is taken."""
    if not count:
        return cohort
    n_samples, n_terms = cohort.covariates.shape
    if n_samples < n_terms + count + 2:
        raise InputError(
            f"--pcs {count} is too many for {n_samples} analysed samples and {n_terms} covariate terms"
        )
    markers = pruned_markers(cohort, seed)
    # As many components as variants would leave none of them an effect of its own.
    if len(markers) <= count:
        raise InputError(
            f"--pcs {count} needs more than {count} unlinked autosomal variants with a MAF "
            f"of {LEAST_MAF} or more, and there are {len(markers)}"
        )
    matrix = cohort.matrix.take(markers)
    # Genotypes are scaled by their variance in Hardy–Weinberg equilibrium, as in PLINK.
    variances = matrix.means * (1 - matrix.means / 2) if matrix.holds_genotypes else None
    components = principal_components(matrix, count, seed, variances=variances)
    if len(components.scores) < count:
        raise InputError(f"--pcs {count} is too many: the genotypes have {len(components.scores)} components")
    log.info(
        "Principal components of %s unlinked variants, with shares of their variance of %s",
        f"{len(markers):,}",
        ", ".join(f"{share:.2%}" for share in components.variances / len(markers)),
    )
    names = [f"PC{number + 1}" for number in range(count)]
    taken = {name.upper() for name in cohort.covariates.columns}
    while taken.intersection(names):
        names = [f"GWSEL_{name}" for name in names]
    covariates = pd.concat([cohort.covariates, pd.DataFrame(components.scores.T, columns=names)], axis=1)
    require_full_rank(covariates, f"--pcs {count}", cohort.trait.name, cohort.trait.values)
    return replace(cohort, covariates=covariates)


def pcs_table(cohort: Cohort, count: int) -> pd.DataFrame | None:
    """FID IID PC1 ... of a cohort from `add_pcs`, named as in OUT.fixed.tsv; None if `count` is 0."""
    return pd.concat([cohort.samples, cohort.covariates.iloc[:, -count:]], axis=1) if count else None
