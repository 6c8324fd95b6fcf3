"""From the models of a cross-validation to the background of the mixed test."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwsel.association.background import FIRST_BLOCK, NO_BLOCK, X_BLOCK, Background
from gwsel.association.mixed.kinship import Kinship, marker_count
from gwsel.association.mixed.relatedness import close_relatives, excess_among, is_structured
from gwsel.association.mixed.scores import (
    FoldModel,
    held_out_scores,
    keep_copies_together,
    marginal_scores,
    unlinked_halves,
)
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.markers import common_autosomal
from gwsel.ld.genome import Genome
from gwsel.models.adjustment import Adjustment
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import fit_null
from gwsel.runtime.resources import parallel
from gwsel.selection.curve import Validation

log = logging.getLogger(__name__)

# Markers for the score of marginal effects.
_MARKERS = 8192
# With fewer markers, or within one region of these base pairs, LD cannot be told from ancestry.
_LEAST_MARKERS, _LEAST_SPAN = 100, 10_000_000


@dataclass(frozen=True)
class MixedModel:
    """The `background`, the `blocks` (p,) of the variants that it was fitted to, and its `kinship` model, if any.

    What close relatives share divides every χ² by `correction`.
    """

    background: Background
    blocks: np.ndarray
    kinship: Kinship | None = None
    correction: float = 1.0

    @classmethod
    def of_covariates(cls, cohort: Cohort, is_plain: bool) -> "MixedModel":
        """With no background at all."""
        background = Background.of_covariates(cohort, is_plain)
        return cls(background, background.blocks_of(cohort.chromosome_set.names(cohort.variants.CHROM)))

    def summary(self) -> dict[str, Any]:
        return {"correction": self.correction, "kinship_model": self.kinship is not None}


def fit_background(
    cohort: Cohort, genome: Genome, validation: Validation, models: list[FoldModel], seed: int
) -> MixedModel:
    """`models` has one for each fold of the `validation`, whose full fit is on the cohort's own variants."""
    matrix, held_out, full = cohort.matrix, validation.folds.held_out, validation.full
    homes = np.where(cohort.on("X"), X_BLOCK, FIRST_BLOCK + genome.blocks)
    blocks, n_blocks = keep_copies_together(full, models, homes), max(FIRST_BLOCK, homes.max() + 1)
    markers, covariates = _markers(cohort, full.deviations, _MARKERS), Adjustment.at(full.fixed, full.null)
    by_marginal, halves = marginal_scores(validation, markers, blocks, n_blocks)
    parts = np.stack([held_out_scores(matrix, models, held_out, blocks, n_blocks), by_marginal])

    background = Background.of_covariates(cohort, is_plain=False)
    firsts = np.unique(genome.chromosomes, return_index=True)[1]
    names = cohort.chromosome_set.names(cohort.variants.CHROM.take(firsts))
    background = replace(
        background,
        blocks=background.blocks | dict(zip(names, homes[firsts].tolist(), strict=True)),
        scores=_blended(full.fixed, parts),
        excess=np.ones(n_blocks),
    )
    relatives = close_relatives(cohort, markers, unlinked_halves(blocks[markers]), seed)
    # With one block, nothing can be left out: there is no score, and the linear mixed model keeps its markers.
    is_whole = len(np.unique(blocks[markers])) < 2
    if is_whole:
        background.scores[NO_BLOCK] = background.scores[blocks[0]]
    null = background.null(NO_BLOCK)
    if not (spans_a_genome(genome, markers) and is_structured(halves, held_out, covariates)):
        excess = excess_among(relatives, null.predictor.residual)
        return _told(MixedModel(replace(background, excess=excess * background.excess), blocks, None, excess))

    markers = _markers(cohort, full.deviations, marker_count(matrix.n_samples))
    matrix.hold(markers)
    kinship = Kinship(
        matrix.take(markers), np.where(is_whole, -1, blocks[markers]), relatives, null, background.scores
    )
    background, correction = kinship.added_to(background, matrix, blocks)
    return _told(MixedModel(background, blocks, kinship, correction))


def _markers(cohort: Cohort, deviations: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` that vary, evenly spread and in the order of the genome."""
    count = cohort.matrix.n_variants
    evenly = np.arange(0, count, -(-count // most))
    markers = common_autosomal(cohort, most) if cohort.matrix.holds_genotypes else evenly
    return markers[deviations[markers] > 0]


def spans_a_genome(genome: Genome, markers: np.ndarray) -> bool:
    """Whether these variants are many, and more than one region."""
    places = genome.coordinates[markers[genome.placed[markers]]]
    is_region = 2 * len(places) > len(markers) and np.ptp(places) < _LEAST_SPAN
    return len(markers) >= _LEAST_MARKERS and not is_region


def _blended(fixed: FixedEffects, parts: np.ndarray) -> np.ndarray:
    """(blocks, n): the sum of the other blocks' `parts` (kinds, blocks, n), with a slope fitted to each kind.

    A penalty shrinks a score, and what that leaves of ancestry would be confounding.
    """

    def blend(block: int) -> np.ndarray:
        others = parts.sum(axis=1, where=(np.arange(parts.shape[1]) != block)[:, None])
        both = fixed.beside(others.T)
        return both.coefficients(fit_null(both).gamma)[1][-len(others) :] @ others

    return np.array(parallel(blend, range(parts.shape[1])))


def _told(model: MixedModel) -> MixedModel:
    if model.kinship is not None:
        log.info(
            "The trait follows ancestry or family beyond the covariates, so the test has a kinship model"
        )
    if model.correction >= 1.0005:
        log.info("What close relatives share divides each χ² by %.3f", model.correction)
    return model
