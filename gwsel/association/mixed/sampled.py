"""A background without a fit: a short run of the Gibbs sampler in each fold.

Its learnt prior suits sparse and polygenic traits alike. The run need not converge, since the scores are out of
fold: a poor one costs power, and never validity.
"""

import logging
from dataclasses import replace

import numpy as np

from gwsel.association.mixed.model import MixedModel, fit_background
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.markers import ranks_in_runs
from gwsel.errors import InputError
from gwsel.ld.blocks import BLOCK
from gwsel.ld.genome import Genome
from gwsel.models.families.base import family_of
from gwsel.models.sampling.sampler import posterior_means
from gwsel.selection.curve import Validation
from gwsel.selection.folds import Folds, check_folds, random_folds

log = logging.getLogger(__name__)

_FOLDS, _SWEEPS = 8, 16
# The background has this many variants a sample, within these bounds. More would add time, and little else.
_VARIANTS_A_SAMPLE, _PANEL = 10, (50_000, 600_000)


def _panel_size(n_samples: int, n_variants: int) -> int:
    return min(n_variants, int(np.clip(_VARIANTS_A_SAMPLE * n_samples, *_PANEL)))


def sampled_bytes(n_samples: int, n_variants: int, n_covariates: int) -> int:
    """The most that `sample_background` holds: the LD and the chains, or a decoded block and the scores."""
    by_sample = 2500 + 24 * (_FOLDS + 1) * n_covariates
    return (2 * BLOCK + 200 + 48 * _FOLDS) * _panel_size(n_samples, n_variants) + by_sample * n_samples


def sample_background(cohort: Cohort, seed: int) -> MixedModel:
    """The model's `blocks` are those of all the cohort's variants."""
    if (folds := _folds(cohort, seed)) is None:
        log.warning("Too few samples differ in the trait to fit a background: relatives are not allowed for")
        return MixedModel.of_covariates(cohort, is_plain=False)
    kept, family = _commonest(cohort), family_of(cohort.trait, cohort.weights).likelihood()
    panel = replace(
        cohort,
        variants=cohort.variants.take(kept).reset_index(drop=True),
        matrix=cohort.matrix.take(kept),
        source_variants=cohort.source_variants[kept],
        trait=replace(cohort.trait, family=family.name),
    )
    genome, validation = Genome.of(panel.variants), Validation.of(panel, folds)
    if genome.blocks.any():
        log.info("Fitting the background on %s variants, in %d folds", f"{len(kept):,}", len(folds))
        effects = posterior_means(validation.trainings[:-1], _SWEEPS, seed, genome.order)
    else:
        log.info("With one chromosome there is no background of others, which costs power")
        effects = np.zeros((len(folds), 0))
    model = fit_background(panel, genome, validation, [(np.arange(len(row)), row) for row in effects], seed)
    blocks = model.background.blocks_of(cohort.chromosome_set.names(cohort.variants.CHROM))
    blocks[kept] = model.blocks
    return replace(model, blocks=blocks)


def _folds(cohort: Cohort, seed: int) -> Folds | None:
    """As many as the trait allows."""
    for count in (_FOLDS, 2):
        try:
            folds = random_folds(cohort.trait, count, seed, cohort.relatives)
            check_folds(folds, cohort.trait)
        except InputError:
            continue
        return folds
    return None


def _commonest(cohort: Cohort) -> np.ndarray:
    """The increasing variants of the panel: the one of the most even frequency in each run along the genome."""
    order, size = Genome.of(cohort.variants).order, _panel_size(cohort.matrix.n_samples, len(cohort.variants))
    return np.sort(order[ranks_in_runs(-np.abs(cohort.matrix.means[order] - 1), size) == 0])
