"""The ancestry of a scored cohort that neither the covariates nor the model's components hold."""

import logging

import numpy as np

from gwsel.association.pedigree import Pedigree
from gwsel.cohort.model import Genotyped
from gwsel.cohort.structure.king import find_relatives
from gwsel.cohort.structure.pcs import ancestry_axes, first_axes, not_held, structure_bytes
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.runtime.budget import Shape
from gwsel.runtime.options.structure import AUTO, StructureOptions
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

_MOST_CANDIDATES = 50_000


def search_bytes(target: Target, options: StructureOptions) -> int:
    shape = Shape(len(target.kept), min(len(target.variants), _MOST_CANDIDATES))
    return structure_bytes(shape, options.most_pcs) if options.pcs else 0


def own_components(target: Target, known: np.ndarray, options: StructureOptions) -> np.ndarray:
    """(n, k) for the kept samples, as a fit would choose them beside the covariates `known` (n, c)."""
    if not options.pcs or not target.holds_genotypes:
        return known[:, :0]
    source = target.source
    some = np.arange(0, len(target.variants), 1 + len(target.variants) // _MOST_CANDIDATES)
    cohort = Genotyped(
        target.ids(),
        target.variants.take(some).reset_index(drop=True),
        EncodedMatrix.of(target.read(some)),
        exclusions={},
        inputs={},
        source_samples=target.kept,
        source_variants=some,
        sex=source.samples.SEX.to_numpy()[target.kept],
        chromosome_set=source.chromosome_set,
    )
    if options.pcs == AUTO:
        axes = ancestry_axes(cohort, known.T, lambda: find_relatives(cohort, options.kinship_cutoff, 1), 1)
        scores = axes.scores[not_held(axes.scores, known, axes)]
        if len(scores) and Pedigree(cohort, np.c_[known, scores.T]).is_bred:
            return known[:, :0]
    else:
        scores = first_axes(cohort, int(options.pcs), 1).scores
    if len(scores):
        log.info("Evaluating beyond %d of this cohort's own components (--pcs 0 turns this off)", len(scores))
    return scores.T
