"""Who in a cohort is related to the samples that a model was trained on."""

import logging

import numpy as np
import pandas as pd

from gwsel.cohort.model import Genotyped
from gwsel.cohort.structure import king
from gwsel.cohort.structure.markers import best_in_runs
from gwsel.genotypes.encode import decode_rows
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.runtime.options.score import MatchOptions
from gwsel.runtime.options.structure import SECOND_DEGREE
from gwsel.scoring.sums import copies_in
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

_MOST_CANDIDATES = 40_000


def search_bytes(target: Target, trained: np.ndarray | None, training: Target) -> int:
    """`closest_kinship` holds both cohorts' markers four times over, and a second list of variants."""
    if not (n_new := len(_untrained(target, trained))):
        return 0
    n_markers = min(king.MOST_MARKERS, len(target.variants), len(training.variants))
    return (500 + n_markers) * (n_new + len(training.kept)) + 400 * len(training.variants)


def _untrained(target: Target, trained: np.ndarray | None) -> np.ndarray:
    return target.kept if trained is None else target.kept[~trained[target.kept]]


def closest_kinship(
    target: Target, trained: np.ndarray | None, training: Target, options: MatchOptions
) -> np.ndarray | None:
    """For each sample of the target's files, its kinship with its closest relative in `training`, or 0.

    It is NaN for those that are not kept or were `trained` on, and None if there is no telling.
    """
    if not len(new := _untrained(target, trained)):
        return None
    log.info("Looking for relatives of the training samples in %s", training.name)
    try:
        both = _side_by_side(target.only(new), training, options)
        found = king.search(both, SECOND_DEGREE, 1, len(new))
    except king.Undecidable as reason:
        log.info("No search for relatives of the training samples: %s", reason)
        return None
    across = (found.pairs[:, 0] < len(new)) & (found.pairs[:, 1] >= len(new))
    closest = np.full(len(target.source.samples), np.nan)
    closest[new] = 0
    np.maximum.at(closest, new[found.pairs[across, 0]], found.kinship[across])
    return closest


def _side_by_side(target: Target, training: Target, options: MatchOptions) -> Genotyped:
    """Common variants that both have, over the target's samples and then the training samples."""
    if not (target.holds_genotypes and training.holds_genotypes):
        raise king.Undecidable("the predictors are not genotypes")
    ours, theirs, swapped = _shared(target, training, options)
    if len(ours) < king.LEAST_MARKERS:
        raise king.Undecidable(f"the two cohorts share {len(ours)} variants")
    maf = np.nan_to_num(0.5 - np.abs(0.5 - training.frequencies(theirs, training.kept)))
    chosen = best_in_runs(maf, king.MOST_MARKERS)
    new, old, swapped = target.read(ours[chosen]), training.read(theirs[chosen]), swapped[chosen]

    def copies(span: slice) -> np.ndarray:
        counted = copies_in(new.take(span))
        return np.hstack([np.where(swapped[span, None], 2 - counted, counted), copies_in(old.take(span))])

    rows = decode_rows(copies, (len(new), new.n_samples + old.n_samples))
    samples = pd.concat(
        [each.source.samples.take(each.kept) for each in (target, training)], ignore_index=True
    )
    return Genotyped(
        samples,
        training.variants.take(theirs[chosen]).reset_index(drop=True),
        EncodedMatrix.of(rows),
        exclusions={},
        inputs={},
        source_samples=np.r_[target.kept, training.kept],
        source_variants=theirs[chosen],
        sex=samples.SEX.to_numpy(),
        chromosome_set=training.source.chromosome_set,
    )


def _shared(
    target: Target, training: Target, options: MatchOptions
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions in both cohorts of variants spread over the shorter list, and which count the other allele."""
    fewer, more = sorted((target, training), key=lambda cohort: len(cohort.variants))
    some = np.arange(0, len(fewer.variants), 1 + len(fewer.variants) // _MOST_CANDIDATES)
    matches = more.match(fewer.variants.take(some), options)
    found = (matches.rows >= 0) & (matches.counts >= 0)
    listed, rows, swapped = some[found], matches.rows[found], matches.swapped[found]
    return (listed, rows, swapped) if fewer is target else (rows, listed, swapped)
