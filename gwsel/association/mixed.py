"""The background of the mixed test, from the models of a cross-validation: a fit's own, or sampled ones.

Each block has its part of the samples' out-of-fold scores. No sample's own trait is in its score, so a test beside
the other blocks' parts is valid however they were fitted: a poor model costs only power.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from gwsel.association.ascertainment import share_to_take
from gwsel.association.background import FIRST_BLOCK, NO_BLOCK, X_BLOCK, Background
from gwsel.association.covariance import PARTS
from gwsel.association.kinship import Kinship, spread_markers
from gwsel.cohort.model import Cohort
from gwsel.cohort.structure.markers import best_in_runs
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.io.chromosomes import SEX_CHROMOSOMES
from gwsel.ld.blocks import BLOCK
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import GATHERED, pair_r2, rough_r2
from gwsel.ld.scaffolds import linked_blocks
from gwsel.models.families import family_of
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import fit_null
from gwsel.models.sampling.sampler import posterior_means, weighty
from gwsel.runtime.resources import parallel
from gwsel.selection.choice import Validation
from gwsel.selection.folds import Folds, check_folds, random_folds

log = logging.getLogger(__name__)

# Markers for the score of marginal effects.
_MARKERS = 8192
_FOLDS, _SWEEPS = 8, 16
# The share of a background's squared effects that is not worth the time to add up.
_LEFT_OUT = 2e-3
# The background has this many variants a sample, within these bounds. More would add time, and little else.
_VARIANTS_A_SAMPLE, _PANEL = 10, (50_000, 600_000)
FoldModel = tuple[np.ndarray, np.ndarray]
"""The variants and the effects of one fold's fit."""

# Copies are looked for among this many of the largest effects: roughly, and then over all samples.
_COMPARED = 256
_ROUGH_R2, _COPY_R2 = 0.6, 0.8


@dataclass(frozen=True)
class MixedModel:
    """The `background`, the `blocks` (p,) of the variants that it was fitted to, and the samples' `kinship`."""

    background: Background
    blocks: np.ndarray
    kinship: Kinship | None = None

    @classmethod
    def of_covariates(cls, cohort: Cohort, is_plain: bool) -> "MixedModel":
        """With no background at all."""
        background = Background.of_covariates(cohort, is_plain)
        return cls(background, background.blocks_of(cohort.chromosome_set.names(cohort.variants.CHROM)))


def fit_background(
    cohort: Cohort, genome: Genome, validation: Validation, models: list[FoldModel], seed: int
) -> MixedModel:
    """`models` has one for each fold of the `validation`, whose full fit is on the cohort's own variants."""
    matrix, held_out, full = cohort.matrix, validation.folds.held_out, validation.full
    sizes = np.zeros(matrix.n_variants)
    for variants, effects in models:
        sizes[variants] += np.abs(effects) * full.deviations[variants]
    homes = np.where(cohort.on(*SEX_CHROMOSOMES), X_BLOCK, FIRST_BLOCK + linked_blocks(matrix, genome, sizes))
    blocks, n_blocks = keep_copies_together(matrix, sizes, homes), max(FIRST_BLOCK, homes.max() + 1)
    background = Background.of_covariates(cohort, is_plain=False)
    kinship = Kinship.of(cohort, cohort.relatives, blocks, background.adjustment, seed)
    parts = [held_out_scores(matrix, models, held_out, blocks, n_blocks)]
    # The markers of a covariance do the same, and better.
    if kinship.markers is None:
        parts.append(marginal_scores(validation, spread_markers(cohort, _MARKERS), blocks, n_blocks))
    firsts = np.unique(genome.chromosomes, return_index=True)[1]
    names = cohort.chromosome_set.names(cohort.variants.CHROM.take(firsts))
    background = background.altered(
        blocks=background.blocks | dict(zip(names, homes[firsts].tolist(), strict=True)),
        scores=_blended(full.fixed, np.array(parts)),
    )
    if cohort.trait.kind == "binary" and kinship.markers is None:
        background = background.altered(taken=share_to_take(np.array(parts), background.adjustment))
    # With one block, nothing can be left out: there is no score, and the covariance keeps its markers.
    if not np.ptp(blocks):
        background.scores[NO_BLOCK] = background.scores[blocks[0]]
    background = background.among(kinship)
    if background.covariance is not None:
        shares = zip(PARTS, background.covariance.shares, strict=True)
        told = ", ".join(f"{part.replace('_', ' ')} {share:.2f}" for part, share in shares if share >= 0.005)
        log.info("Shares of the variance beyond the background: %s", told)
    return MixedModel(background, blocks, kinship)


def _blended(fixed: FixedEffects, parts: np.ndarray) -> np.ndarray:
    """(blocks, n): the sum of the other blocks' `parts` (kinds, blocks, n), with a slope fitted to each kind.

    A penalty shrinks a score, and what that leaves of ancestry would be confounding.
    """

    def blend(block: int) -> np.ndarray:
        others = (np.arange(parts.shape[1]) != block) @ parts
        both = fixed.beside(others.T)
        return both.coefficients(fit_null(both).gamma)[1][-len(others) :] @ others

    return np.array(parallel(blend, range(parts.shape[1])))


def _panel_size(n_samples: int, n_variants: int) -> int:
    return min(n_variants, int(np.clip(_VARIANTS_A_SAMPLE * n_samples, *_PANEL)))


def sampled_bytes(n_samples: int, n_variants: int, n_covariates: int) -> int:
    """The most that `sample_background` holds: the LD and the chains, or a decoded block and the scores."""
    by_sample = 2500 + 24 * (_FOLDS + 1) * n_covariates
    return (2 * BLOCK + 200 + 48 * _FOLDS) * _panel_size(n_samples, n_variants) + by_sample * n_samples


def sample_background(cohort: Cohort, seed: int, tested: Cohort | None = None) -> MixedModel:
    """A background without a fit, from a short run of the Gibbs sampler in each fold.

    Its learnt prior suits sparse and polygenic traits alike, and the run need not converge. The model's `blocks` are
    those of all the cohort's variants, or of the region of it that is `tested`.
    """
    tested = tested or cohort
    if (folds := _folds(cohort, seed)) is None:
        log.warning("Too few samples differ in the trait to fit a background: relatives are not allowed for")
        return MixedModel.of_covariates(tested, is_plain=False)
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
        used = [weighty(row * validation.full.deviations, _LEFT_OUT) for row in effects]
        models = [(own, row[own]) for own, row in zip(used, effects, strict=True)]
    else:
        log.info("With one chromosome there is no background of others, which costs power")
        models = [(kept[:0], np.zeros(0))] * len(folds)
    model = fit_background(panel, genome, validation, models, seed)
    blocks = model.background.blocks_of(cohort.chromosome_set.names(cohort.variants.CHROM))
    blocks[kept] = model.blocks
    kinship = model.kinship and replace(model.kinship, places=kept[model.kinship.places])
    return MixedModel(
        model.background, blocks[np.searchsorted(cohort.source_variants, tested.source_variants)], kinship
    )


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
    return np.sort(order[best_in_runs(-np.abs(cohort.matrix.means[order] - 1), size)])


def held_out_scores(
    matrix: Matrix, models: list[FoldModel], held_out: list[np.ndarray], blocks: np.ndarray, n_blocks: int
) -> np.ndarray:
    """(n_blocks, n): each block's part of each sample's score, by the model that held it out."""
    scores = np.zeros((n_blocks, matrix.n_samples))

    def score(fold: int) -> None:
        (variants, effects), samples = models[fold], held_out[fold]
        homes = blocks[variants]
        for block in np.unique(homes):
            own = np.flatnonzero(homes == block)
            for part in np.array_split(own, 1 + len(own) // GATHERED):
                scores[block, samples] += matrix.gather(variants[part]).dot(effects[part])[samples]

    matrix.hold(np.unique(np.concatenate([variants for variants, _ in models])))
    parallel(score, range(len(held_out)))
    return scores


def marginal_scores(
    validation: Validation, markers: np.ndarray, blocks: np.ndarray, n_blocks: int
) -> np.ndarray:
    """(n_blocks, n): the residuals of the other folds, weighted by their likeness to each sample at the markers.

    A sparse model may tell populations apart by one marker, which would then look causal. This score uses thousands.
    """
    full, residuals = validation.full, [each.null.residual for each in validation.trainings[:-1]]
    matrix = full.matrix.take(markers)
    effects = matrix.tdot(np.array(residuals)) / full.deviations[markers] ** 2
    models = [(np.arange(len(markers)), row) for row in effects]
    return held_out_scores(matrix, models, validation.folds.held_out, blocks[markers], n_blocks)


def keep_copies_together(matrix: Matrix, sizes: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """A variant mapped to the wrong chromosome would hide a signal or repeat it, so it joins its copy's block.

    A variant with copies on several other chromosomes marks ancestry instead, and stays. Only those with the
    largest `sizes` (p,) of effects are compared.
    """
    used = np.flatnonzero(sizes)
    if not len(used):
        return blocks
    largest = used[np.argsort(-sizes[used], kind="stable")[:_COMPARED]]
    homes, moved = blocks[largest], blocks.copy()
    copies = (rough_r2(matrix, largest) >= _ROUGH_R2) & (homes != homes[:, None])
    ones, others = np.nonzero(copies)
    copies[ones, others] = pair_r2(matrix, largest[ones], largest[others]) >= _COPY_R2
    for index in np.flatnonzero(np.tril(copies).any(axis=1)):
        if len(set(homes[copies[index]])) == 1:
            moved[largest[index]] = moved[largest[copies[index].argmax()]]
    return moved
