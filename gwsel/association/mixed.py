"""The background of the mixed test, from the models of a cross-validation: a fit's own, or sampled ones.

Each block has its part of the samples' out-of-fold scores. No sample's own trait is in its score, so a test beside
the other blocks' parts is valid however they were fitted: a poor model costs only power.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwsel.association.background import FIRST_BLOCK, NO_BLOCK, X_BLOCK, Background
from gwsel.association.kinship import Kinship, among_relatives, marker_count
from gwsel.cohort.model import Cohort
from gwsel.cohort.relatives import Relatives
from gwsel.cohort.structure import king
from gwsel.cohort.structure.markers import common_autosomal, ranks_in_runs
from gwsel.errors import InputError
from gwsel.genotypes.matrix import Matrix
from gwsel.io.chromosomes import SEX_CHROMOSOMES
from gwsel.ld.blocks import BLOCK
from gwsel.ld.genome import Genome
from gwsel.ld.r2 import GATHERED, cross_r2, pair_r2, rough_r2
from gwsel.models.adjustment import Adjustment
from gwsel.models.families import family_of
from gwsel.models.fixed import FixedEffects
from gwsel.models.problem import Training, fit_null
from gwsel.models.sampling.sampler import posterior_means
from gwsel.runtime.options.structure import SECOND_DEGREE
from gwsel.runtime.resources import parallel
from gwsel.selection.choice import Validation
from gwsel.selection.folds import Folds, check_folds, random_folds

log = logging.getLogger(__name__)

# Markers for the score of marginal effects.
_MARKERS = 8192
# With fewer markers, or within one region of these base pairs, LD cannot be told from ancestry.
_LEAST_MARKERS, _LEAST_SPAN = 100, 10_000_000
_FOLDS, _SWEEPS = 8, 16
# The background has this many variants a sample, within these bounds. More would add time, and little else.
_VARIANTS_A_SAMPLE, _PANEL = 10, (50_000, 600_000)
FoldModel = tuple[np.ndarray, np.ndarray]
"""The variants and the effects of one fold's fit."""

# Copies are looked for among this many of the largest effects: roughly, and then over all samples.
_COMPARED = 256
_ROUGH_R2, _COPY_R2 = 0.6, 0.8
_GAP = (0.4, 0.6)
# Of independent samples, two unlinked markers have a mean r² of 1/n. This many show an excess of this share.
_GLANCED, _SUSPECT = 256, 0.02
# The halves of the genome must agree by this many standard errors, and by this share of the trait's variance.
_ERRORS, _LEAST_AGREEMENT = 4.0, 0.1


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
    homes = np.where(cohort.on(*SEX_CHROMOSOMES), X_BLOCK, FIRST_BLOCK + genome.blocks)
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


def _panel_size(n_samples: int, n_variants: int) -> int:
    return min(n_variants, int(np.clip(_VARIANTS_A_SAMPLE * n_samples, *_PANEL)))


def sampled_bytes(n_samples: int, n_variants: int, n_covariates: int) -> int:
    """The most that `sample_background` holds: the LD and the chains, or a decoded block and the scores."""
    by_sample = 2500 + 24 * (_FOLDS + 1) * n_covariates
    return (2 * BLOCK + 200 + 48 * _FOLDS) * _panel_size(n_samples, n_variants) + by_sample * n_samples


def sample_background(cohort: Cohort, seed: int) -> MixedModel:
    """A background without a fit, from a short run of the Gibbs sampler in each fold.

    Its learnt prior suits sparse and polygenic traits alike, and the run need not converge. The model's `blocks` are
    those of all the cohort's variants.
    """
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


def unlinked_halves(homes: np.ndarray) -> np.ndarray:
    """The half, 0 or 1, of markers that lie in the blocks `homes` in the order of the genome. No LD joins the two.

    They are every other block. A single block is cut in two, and a gap between them is in neither: that is 2.
    """
    ranks = np.unique(homes, return_inverse=True)[1]
    return ranks % 2 if ranks.any() else np.array([0, 2, 1])[np.digitize(np.linspace(0, 1, len(homes)), _GAP)]


def marginal_scores(
    validation: Validation, markers: np.ndarray, blocks: np.ndarray, n_blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of the other folds, weighted by their likeness to each sample at the markers.

    A sparse model may tell populations apart by one marker, which would then look causal. This score uses
    thousands. It comes in parts by block (n_blocks, n), and from each of the `unlinked_halves` alone (2, n).
    """
    full, residuals = validation.full, [each.null.residual for each in validation.trainings[:-1]]
    matrix, halves = full.matrix.take(markers), unlinked_halves(blocks[markers])
    effects = matrix.tdot(np.array(residuals)) / full.deviations[markers] ** 2
    models, parts = [(np.arange(len(markers)), row) for row in effects], 3 * blocks[markers] + halves
    used, places = np.unique(parts, return_inverse=True)
    scores = held_out_scores(matrix, models, validation.folds.held_out, places, len(used))
    means = (used % 3 == np.arange(2)[:, None]) / np.maximum(np.bincount(halves, minlength=2)[:2, None], 1)
    return (used // 3 == np.arange(n_blocks)[:, None]) @ scores, means @ scores


def keep_copies_together(training: Training, models: list[FoldModel], blocks: np.ndarray) -> np.ndarray:
    """A variant mapped to the wrong chromosome would hide a signal or repeat it, so it joins its copy's block.

    A variant with copies on several other chromosomes marks ancestry instead, and stays.
    """
    sizes = np.zeros(len(blocks))
    for variants, effects in models:
        sizes[variants] += np.abs(effects) * training.deviations[variants]
    used = np.flatnonzero(sizes)
    if not len(used):
        return blocks
    largest = used[np.argsort(-sizes[used], kind="stable")[:_COMPARED]]
    homes, moved = blocks[largest], blocks.copy()
    copies = (rough_r2(training.matrix, largest) >= _ROUGH_R2) & (homes != homes[:, None])
    ones, others = np.nonzero(copies)
    copies[ones, others] = pair_r2(training.matrix, largest[ones], largest[others]) >= _COPY_R2
    for index in np.flatnonzero(np.tril(copies).any(axis=1)):
        if len(set(homes[copies[index]])) == 1:
            moved[largest[index]] = moved[largest[copies[index].argmax()]]
    return moved


def close_relatives(cohort: Cohort, markers: np.ndarray, halves: np.ndarray, seed: int) -> Relatives:
    """The cohort's own. If the folds did not need them, they are looked for unless a glance rules them out.

    `halves` are the `unlinked_halves` of the `markers`.
    """
    matrix, n_samples = cohort.matrix, cohort.matrix.n_samples
    if cohort.relatives is not None:
        return cohort.relatives
    if len(markers) >= king.LEAST_MARKERS:
        ones, others = (
            own[:: 1 + len(own) // _GLANCED] for own in (markers[halves == 0], markers[halves == 1])
        )
        if cross_r2(matrix, ones, others).mean() * n_samples > 1 + _SUSPECT:
            with suppress(king.Undecidable):
                return king.search(cohort, SECOND_DEGREE, seed)
    return Relatives(n_samples, np.zeros((0, 2), np.int64), np.zeros(0), SECOND_DEGREE)


def excess_among(relatives: Relatives, residual: np.ndarray) -> float:
    """The variance of a null variant's score, over what it would be if the samples were unrelated."""
    shared = residual @ among_relatives(relatives, residual[None])[0]
    return 1 + float(shared / (residual @ residual)) if shared > 0 else 1.0


def is_structured(halves: np.ndarray, held_out: list[np.ndarray], adjustment: Adjustment) -> bool:
    """Whether samples in different folds share the trait by their ancestry, beyond the covariates.

    Then the `marginal_scores` of the two `halves` (2, n) of the genome agree. Otherwise they are independent,
    however heritable the trait is: causal variants inflate their own region alone, and ancestry and family all.
    """
    products = np.empty(halves.shape[1])
    for samples in held_out:
        basis, scores = adjustment.basis[:, samples].T, halves[:, samples].T
        products[samples] = (scores - basis @ np.linalg.lstsq(basis, scores)[0]).prod(axis=1)
    least = _LEAST_AGREEMENT * adjustment.residual @ adjustment.residual
    return bool(products.sum() > max(least, _ERRORS * np.linalg.norm(products)))
