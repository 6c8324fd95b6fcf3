"""Principal components as covariates, with the loadings that give them for new samples."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from gwsel.cohort.covariates import require_full_rank
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.pcs import Axes
from gwsel.runtime.budget import require_pcs

log = logging.getLogger(__name__)

# Two estimates of one component differ by the noise of both.
_NOISES = 2


def component_names(numbers: np.ndarray, taken: list[str]) -> list[str]:
    """PC1, PC2, ..., or GWSEL_PC1, ... if any of those is taken."""
    names = [f"PC{number + 1}" for number in numbers]
    while {name.upper() for name in taken}.intersection(names):
        names = [f"GWSEL_{name}" for name in names]
    return names


def loadings_table(axes: Axes, columns: dict[str, int], variants: pd.DataFrame) -> pd.DataFrame:
    """OUT.loadings.tsv. `columns` names some components by their numbers, and `variants` are the files'."""
    order = np.argsort(axes.markers)
    table = variants.take(axes.markers[order])[["ID", "EFFECT_ALLELE", "OTHER_ALLELE", "CHROM", "POS"]]
    loadings = {name: axes.loadings[number, order] for name, number in columns.items()}
    return table.reset_index(drop=True).assign(FREQ=axes.means[order] / 2, **loadings)


def add_pcs(cohort: Cohort, axes: Axes, variants: pd.DataFrame, skip_held: bool) -> Cohort:
    """The cohort with the components as its last covariates. `skip_held` leaves out those that it already has."""
    scores = axes.scores[:, np.searchsorted(axes.samples, cohort.source_samples)]
    if not len(scores):
        return cohort
    require_pcs(len(scores))
    numbers = _not_held(scores, cohort.covariates.to_numpy(), axes) if skip_held else np.arange(len(scores))
    log.info(
        "Principal components of %s unlinked variants, with %s times the variance of an average direction",
        f"{len(axes.markers):,}",
        ", ".join(f"{variance:,.1f}" for variance in axes.variances),
    )
    names = component_names(numbers, list(cohort.covariates.columns))
    if skip_held:
        held = f"; the covariates already hold {len(scores) - len(names)}" * (len(names) < len(scores))
        log.info("Adjusting for ancestry by %s%s (--pcs 0 turns this off)", ", ".join(names) or "none", held)
    if not names:
        return cohort
    covariates = pd.concat([cohort.covariates, pd.DataFrame(scores[numbers].T, columns=names)], axis=1)
    require_full_rank(covariates, f"--pcs {len(scores)}", cohort.trait.name, cohort.trait.values)
    loadings = loadings_table(axes, dict(zip(names, numbers, strict=True)), variants)
    return replace(cohort, covariates=covariates, n_pcs=len(names), loadings=loadings)


def _not_held(scores: np.ndarray, covariates: np.ndarray, axes: Axes) -> np.ndarray:
    """The numbers of the components that add something to the covariates and to the components before them.

    A component adds nothing if those explain most of it, and leave no more than noise.
    """
    basis, numbers = np.linalg.qr(np.c_[np.ones(len(covariates)), covariates])[0], []
    for number, (score, variance) in enumerate(zip(scores, axes.variances, strict=True)):
        rest = score - basis @ (score @ basis)
        share = rest.var() / score.var()
        if share > min(0.5, _NOISES * axes.noise / variance) and basis.shape[1] + 2 <= len(basis):
            basis = np.c_[basis, rest / np.linalg.norm(rest)]
            numbers.append(number)
    return np.array(numbers, int)


def pcs_table(cohort: Cohort) -> pd.DataFrame | None:
    """FID IID PC1 ..., named as in OUT.fixed.tsv; None if no component was added."""
    if not cohort.n_pcs:
        return None
    return pd.concat([cohort.samples, cohort.covariates.iloc[:, -cohort.n_pcs :]], axis=1)
