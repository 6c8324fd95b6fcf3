"""A model's scores in a cohort."""

import logging
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np

from gwsel.errors import InputError
from gwsel.runtime.options.score import MatchOptions
from gwsel.scoring.account import account_of
from gwsel.scoring.matching import Matches, match_variants
from gwsel.scoring.model import ScoringModel
from gwsel.scoring.sums import Addends, Gaps, Sum
from gwsel.scoring.target import Target

log = logging.getLogger(__name__)


class Scorer:
    """A model that has been matched with a cohort. Its `scores` are ready once the target has added up its `sums`.

    trained: marks the source's samples of the training set; None if there is no telling.
    terms:   what each variant of the model adds.
    scores:  (models, kept samples), and NaN for a model of which too little was found.
    """

    def __init__(self, model: ScoringModel, target: Target, options: MatchOptions) -> None:
        weights, variants = model.weights, model.weights.variants
        if not weights.has_alleles:
            _require_same_columns(model, target)
        self.model, self.target, self.trained = model, target, target.among(model.training)
        # The model's frequencies are those of its training samples.
        peers = (
            np.flatnonzero(self.trained) if self.trained is not None and self.trained.any() else target.kept
        )
        chromosome_set = target.source.chromosome_set
        frequencies_of = partial(target.frequencies, samples=peers)
        self.matches = matches = match_variants(
            variants, target.variants, chromosome_set, frequencies_of, options, weights.is_own
        )
        self.account = account_of(weights, matches, target, options.min_matched)
        self.found = found = matches.rows >= 0
        target.require_range(matches.rows[found], weights.has_alleles)
        if n_unknown := variants.FREQ.isna().sum():
            log.info(
                "The model has no frequency for %s variants: a missing call takes this cohort's mean, "
                "and an absent variant counts as no copies",
                f"{n_unknown:,}",
            )
        chromosomes = np.where(
            found, np.asarray(target.variants.CHROM)[matches.rows], np.asarray(variants.CHROM)
        )
        copies = chromosome_set.ploidies(chromosomes) / 2
        beta, dominance, frequencies, heterozygous = (
            variants[name].to_numpy() for name in ("BETA", "DOMINANCE", "FREQ", "HET_FREQ")
        )
        self.terms = Addends(beta * copies, dominance, 2 * frequencies, heterozygous, matches.swapped)
        constants = variants.OFFSET.to_numpy() + self.terms.completed().expected() * ~found
        constants = np.bincount(variants.MODEL, constants, len(self.account.models))
        self.scores = np.where(self.account.is_enough, constants, np.nan)[:, None].repeat(len(target.kept), 1)
        counting = replace(self.terms, beta=copies, dominance=0 * copies).completed()
        self.scores[0] += _sum_pairs(weights.pairs, target, matches, counting)

    def sums(self) -> list[Sum]:
        owners = self.model.weights.variants.MODEL.to_numpy()
        used = np.flatnonzero(self.found & self.account.is_enough[owners])
        used = used[np.argsort(owners[used], kind="stable")]
        parts = np.split(used, np.searchsorted(owners[used], np.arange(1, len(self.scores))))
        return [
            Sum(self.matches.counts[own], self.terms.take(own), total)
            for own, total in zip(parts, self.scores, strict=True)
        ]

    def lacking(self, gaps: Gaps, variants: np.ndarray | slice = slice(None)) -> Sum:
        """A sum over those of some of the model's variants that each sample lacks."""
        return Sum.of_gaps(self.matches.counts[variants], self.found[variants], gaps, len(self.target.kept))


def apply_model(model: ScoringModel, target: Target, options: MatchOptions) -> np.ndarray:
    """The score of each kept sample."""
    scorer = Scorer(model, target, options)
    if scorer.account.shortfall:
        raise InputError(scorer.account.shortfall)
    target.add_up(scorer.sums())
    return scorer.scores[0]


def _sum_pairs(
    pairs: list[tuple[int, int, float]], target: Target, matches: Matches, copies: Addends
) -> np.ndarray:
    """`copies` count each variant's effect allele. A variant that was not found is at its mean, and adds nothing."""

    def centred(variants: list[int], beta: list[float]) -> np.ndarray:
        terms = copies.take(np.array(variants))
        terms = replace(terms, beta=terms.beta * beta)
        sums = np.full(len(target.kept), -terms.expected().sum())
        target.add_up([Sum(matches.counts[variants], terms, sums)])
        return sums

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
