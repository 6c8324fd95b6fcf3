"""A model's scores in a cohort, and the cohort's place on the model's principal components."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, find_samples
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.account import account_of
from gwsel.scoring.matching import Matches, match_variants
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.sums import Addends
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)

# With less of a component's loadings than this share, its noise would be over twenty times the usual.
_LEAST_SHARE = 0.05
# The projection of training samples is this close to a multiple of their own components.
_MOST_GROWTH, _MOST_DISTANCE = 3, 0.3


@dataclass(frozen=True)
class Scored:
    """`scores` is FID IID SCORE, and SID if the cohort has it. `trained` marks its samples of the training set."""

    scores: pd.DataFrame
    matches: pd.DataFrame
    summary: dict[str, Any]
    trained: np.ndarray | None


def apply_model(model: ScoringModel, target: Target, options: MatchOptions) -> Scored:
    variants, trained = model.weights.variants, target.among(model.training)
    has_alleles = model.weights.has_alleles
    if not has_alleles:
        _require_same_columns(model, target)
    # The model's frequencies are those of its training samples.
    peers = np.flatnonzero(trained) if trained is not None and trained.any() else target.kept
    chromosome_set = target.source.chromosome_set
    frequencies_of = partial(target.frequencies, samples=peers)
    matches = match_variants(
        variants, target.variants, chromosome_set, frequencies_of, options, model.weights.is_own
    )
    table, summary = account_of(model.weights, matches, target, options.min_matched)
    found = matches.rows >= 0
    target.require_range(matches.rows[found], has_alleles)

    frequencies = variants.FREQ.to_numpy(copy=True)
    unknown = np.isnan(frequencies)
    if (unknown & found).any():
        observed = target.frequencies(matches.counts[unknown & found], target.kept)
        frequencies[unknown & found] = np.where(matches.swapped[unknown & found], 1 - observed, observed)
    if unknown.any():
        log.info(
            "The model has no frequency for %s variants: a missing call takes this cohort's mean, "
            "and an absent variant counts as no copies",
            f"{unknown.sum():,}",
        )
    chromosomes = np.where(found, np.asarray(target.variants.CHROM)[matches.rows], np.asarray(variants.CHROM))
    copies = chromosome_set.ploidies(chromosomes) / 2
    means, heterozygous = 2 * np.nan_to_num(frequencies), variants.HET_FREQ.to_numpy()
    terms = Addends(
        variants.BETA.to_numpy() * copies,
        variants.DOMINANCE.to_numpy(),
        means,
        np.where(np.isnan(heterozygous), means * (1 - means / 2), heterozygous),
        matches.swapped,
    )
    constant = variants.OFFSET.sum() + terms.take(~found).expected().sum()
    samples = target.source.samples.take(target.kept).reset_index(drop=True)
    scores = samples[["FID", "IID"]].assign(
        SCORE=target.sum(matches.counts[found], terms.take(found))
        + constant
        + _sum_pairs(model.weights.pairs, target, matches, replace(terms, beta=copies, dominance=0 * copies))
    )
    if "SID" in samples:
        scores["SID"] = samples.SID
    if (scores.FID == "").all():
        scores["FID"] = "0"
    return Scored(scores, table, summary, trained)


def _sum_pairs(
    pairs: list[tuple[int, int, float]], target: Target, matches: Matches, copies: Addends
) -> np.ndarray:
    """`copies` count each variant's effect allele. A variant that was not found is at its mean, and adds nothing."""

    def centred(variants: list[int], beta: list[float]) -> np.ndarray:
        terms = copies.take(np.array(variants))
        terms = replace(terms, beta=terms.beta * beta)
        return target.sum(matches.counts[variants], terms) - terms.expected().sum()

    total = np.zeros(len(target.kept))
    found = (pair for pair in pairs if min(matches.rows[pair[0]], matches.rows[pair[1]]) >= 0)
    for one, group in groupby(sorted(found), itemgetter(0)):
        _, others, beta = zip(*group, strict=True)
        total += centred([one], [1.0]) * centred(list(others), list(beta))
    return total


def _require_same_columns(model: ScoringModel, target: Target) -> None:
    """Columns that are named by their numbers are the same ones only in an array of the same width."""
    ids = target.variants.ID
    if model.n_columns in (None, len(ids)) or not model.weights.variants.ID.str.isdecimal().all():
        return
    if ids.tolist() == list(map(str, range(len(ids)))):
        raise InputError(
            f"{target.name} has {len(ids):,} columns, but the model was fitted on {model.n_columns:,}"
        )


class TooFewMarkers(InputError):
    """The cohort lacks the variants that tell its ancestry."""


def project(model: ScoringModel, target: Target, options: MatchOptions) -> pd.DataFrame:
    """A column for each component, and a row for each kept sample.

    Where markers are absent, the components are those that best explain the others, so they do not shrink.
    """
    names, table = model.pc_names, model.loadings
    if table is None:
        return pd.DataFrame(index=range(len(target.kept)))
    matches = target.match(table, options)
    loadings, means, found = table[names].to_numpy(), 2 * table.FREQ.to_numpy(), matches.rows >= 0
    # General predictors have no variance that their means would tell, and a model needs all of them.
    weighted = loadings * (np.abs(means * (1 - means / 2))[:, None] if not found.all() else 1)
    whole, present = weighted.T @ loadings, weighted[found].T @ loadings[found]
    if (present.diagonal() < _LEAST_SHARE * whole.diagonal()).any():
        raise TooFewMarkers(
            f"{target.name} has {found.sum():,} of the {len(table):,} variants from which the model tells "
            "ancestry, and that is too few; its table of loadings lists them"
        )
    log.info("Ancestry from %s of the model's %s markers", f"{found.sum():,}", f"{len(table):,}")
    target.require_range(matches.rows[found], model.weights.has_alleles)
    zeros = np.zeros(found.sum())
    terms = [
        Addends(column, zeros, means[found], zeros, matches.swapped[found]) for column in loadings[found].T
    ]
    sums = target.sums(matches.counts[found], terms) - (means[found] @ loadings[found])[:, None]
    pcs = (whole @ np.linalg.solve(present, sums)).T
    if model.pcs is not None and not target.source.samples.attrs.get("numbered"):
        _restore_trained(
            pcs,
            model.pcs[names].to_numpy(),
            find_samples(Ids.of(model.pcs), Ids.of(target.source.samples))[target.kept],
        )
    return pd.DataFrame(pcs, columns=names)


def _restore_trained(pcs: np.ndarray, saved: np.ndarray, rows: np.ndarray) -> None:
    """The loadings are for new samples, so those at `rows` of the training set get back their own components.

    Another cohort may use the same IDs, but then it does not have the same components.
    """
    trained = rows >= 0
    projected, own = pcs[trained, 0], saved[rows[trained], 0]
    growth = np.clip(projected @ own / (own @ own or 1), 1, _MOST_GROWTH)
    if np.linalg.norm(projected - growth * own) < _MOST_DISTANCE * np.linalg.norm(projected):
        pcs[trained] = saved[rows[trained]]
